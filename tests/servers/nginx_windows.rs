//! A mock that answers as `nginx.rs` sets nginx up, which no test under Wine can start.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use tempfile::TempDir;

use super::mock::{Mock, Request, read_request, reply};

pub const PASSWORD: &str = "hunter2/@#";

type Log = Arc<Mutex<Vec<String>>>;

pub struct Nginx {
    _plain: Option<Mock>,
    origin: String,
    log: Log,
    folder: TempDir,
}

impl Nginx {
    pub fn start() -> Self {
        Self::start_with(|objects, log| {
            let mock =
                Mock::streaming(move |request, stream| serve(request, stream, &objects, &log));
            (mock.url(), Some(mock))
        })
    }

    /// `scripts/test-windows` has made the certificates. The listener lasts until the tests end.
    pub fn start_with_tls() -> Self {
        let certificate = CertificateDer::from_pem_file(r"C:\built\server.pem").unwrap();
        let key = PrivateKeyDer::from_pem_file(r"C:\built\server.key").unwrap();
        #[allow(deprecated, reason = "it is the one that the library has")]
        let provider = rustls::crypto::ring::default_provider().into();
        let config =
            ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let config = config.unwrap().with_no_client_auth();
        let config = Arc::new(config.with_single_cert(vec![certificate], key).unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let origin = format!("https://{}", listener.local_addr().unwrap());
        Self::start_with(|objects, log| {
            let talk = move |stream: TcpStream| {
                let connection = ServerConnection::new(config.clone()).unwrap();
                let mut stream = StreamOwned::new(connection, stream);
                serve(&read_request(&mut stream)?, stream, &objects, &log)
            };
            std::thread::spawn(move || {
                for stream in listener.incoming().flatten() {
                    let talk = talk.clone();
                    std::thread::spawn(move || talk(stream));
                }
            });
            (origin, None)
        })
    }

    fn start_with(listen: impl FnOnce(PathBuf, Log) -> (String, Option<Mock>)) -> Self {
        let (folder, log) = (tempfile::tempdir().unwrap(), Log::default());
        let (origin, _plain) = listen(folder.path().into(), log.clone());
        Self {
            _plain,
            origin,
            log,
            folder,
        }
    }

    pub fn url(&self, location: &str) -> String {
        format!("{}/{location}", self.origin)
    }

    pub fn objects(&self) -> PathBuf {
        self.folder.path().into()
    }

    pub fn object(&self, key: &str) -> PathBuf {
        self.objects().join(format!("v1-{key}"))
    }

    pub fn authority(&self) -> PathBuf {
        r"C:\built\authority.pem".into()
    }

    /// The requests since the last call, as `GET /dav/v1-… 200 - -`: the sizes are not known.
    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.log.lock().unwrap())
    }
}

fn serve(request: &Request, mut client: impl Write, objects: &Path, log: &Log) -> io::Result<()> {
    let (method, path) = (request.method(), request.path());
    let (location, name) = path[1..].split_once('/').unwrap();
    let note = |status| {
        log.lock()
            .unwrap()
            .push(format!("{method} {path} {status} - -"))
    };
    let is_known = request.header("authorization") == Some("Basic ZmxlZXQ6aHVudGVyMi9AIw==");
    let mut page = String::new();
    let status = match (method, location, name) {
        (_, "moved", _) => 302,
        (_, "private", _) if !is_known => 401,
        ("PUT", "static", _) => 405,
        ("PUT", "small", _) => 413,
        ("PUT", ..) => {
            let mut file = tempfile::NamedTempFile::new()?;
            file.write_all(&request.body)?;
            fs::rename(file.into_temp_path(), objects.join(name))?;
            201
        }
        (_, "listed", "") => {
            for file in fs::read_dir(objects)? {
                page += &format!("<a href=\"{0}\">{0}</a>\n", file?.file_name().display());
            }
            200
        }
        (_, _, "") => 403,
        _ => match File::open(objects.join(name)) {
            Ok(file) => {
                note(200);
                let length = file.metadata()?.len();
                let head = format!(
                    "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n"
                );
                return io::copy(&mut head.as_bytes().chain(file), &mut client).map(drop);
            }
            Err(_) => 404,
        },
    };
    note(status);
    client.write_all(&reply(status, &[&format!("location: /dav/{name}")], page))
}
