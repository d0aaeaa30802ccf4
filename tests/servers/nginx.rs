//! nginx, showing one folder in each of the ways that people serve one.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::{Process, agent, free_ports};

/// The password of the user `fleet` at `/private`.
pub const PASSWORD: &str = "hunter2/@#";

const CONFIG: &str = r#"
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    log_format brief "$request_method $uri $status $request_length $bytes_sent";
    access_log access.log brief;
    client_body_temp_path temp;
    fastcgi_temp_path temp;
    proxy_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    client_max_body_size 256m;
    split_clients $request_id $fails { 5% 1; * ""; }
    server {
        LISTEN
        location /dav/ { alias objects/; dav_methods PUT; }
        location /flaky/ { if ($fails) { return 503; } alias objects/; dav_methods PUT; }
        location /listed/ { alias objects/; dav_methods PUT; autoindex on; }
        location /static/ { alias objects/; }
        location /small/ { alias objects/; dav_methods PUT; client_max_body_size 100; }
        location /moved/ { rewrite ^/moved/(.*) /dav/$1 redirect; }
        location /private/ {
            alias objects/;
            dav_methods PUT;
            auth_basic fleet;
            auth_basic_user_file passwords;
        }
    }
}
"#;

pub struct Nginx {
    _process: Process,
    origin: String,
    plain_origin: String,
    folder: TempDir,
}

impl Nginx {
    pub fn start() -> Self {
        Self::start_in(tempfile::tempdir().unwrap(), false)
    }

    /// Serves HTTPS, with a certificate from [`authority`](Self::authority).
    pub fn start_with_tls() -> Self {
        let folder = tempfile::tempdir().unwrap();
        make_certificates(
            folder.path(),
            &[
                "-subj /CN=authority -keyout authority.key -out authority.pem",
                "-subj /CN=server -keyout server.key -out server.pem -CA authority.pem -CAkey authority.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
            ],
        );
        Self::start_in(folder, true)
    }

    /// Serves HTTPS, with a certificate that is its own authority. `names` are flags of `openssl req`.
    pub fn start_self_signed(names: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name);
        make_certificates(
            folder.path(),
            &[&format!("{names} -keyout server.key -out server.pem")],
        );
        fs::copy(path("server.pem"), path("authority.pem")).unwrap();
        Self::start_in(folder, true)
    }

    fn start_in(folder: TempDir, has_tls: bool) -> Self {
        let path = |name| folder.path().join(name);
        fs::create_dir(path("objects")).unwrap();
        fs::write(path("passwords"), format!("fleet:{{PLAIN}}{PASSWORD}\n")).unwrap();
        // Another test can take a port before nginx does.
        for _ in 0..3 {
            let [port, tls_port] = free_ports();
            let plain_origin = format!("http://127.0.0.1:{port}");
            let mut origin = plain_origin.clone();
            let mut listen = format!("listen 127.0.0.1:{port};");
            if has_tls {
                origin = format!("https://127.0.0.1:{tls_port}");
                listen += &format!("listen 127.0.0.1:{tls_port} ssl;");
                listen += "ssl_certificate server.pem; ssl_certificate_key server.key;";
            }
            fs::write(path("nginx.conf"), CONFIG.replace("LISTEN", &listen)).unwrap();
            let mut process = Process::start(
                Command::new("nginx")
                    .args(["-e", "error.log", "-c", "nginx.conf", "-p"])
                    .arg(folder.path()),
                "these tests need nginx; on Debian, install nginx-light",
            );
            if process.wait_until(|| path("nginx.pid").exists()) {
                return Self {
                    _process: process,
                    origin,
                    plain_origin,
                    folder,
                };
            }
        }
        panic!(
            "nginx did not start: {:?}",
            fs::read_to_string(path("error.log"))
        );
    }

    /// The address of `dav`, `flaky`, `listed`, `static`, `small`, `moved` or `private`.
    pub fn url(&self, location: &str) -> String {
        format!("{}/{location}", self.origin)
    }

    /// The folder that every location serves.
    pub fn objects(&self) -> PathBuf {
        self.folder.path().join("objects")
    }

    pub fn object(&self, key: &str) -> PathBuf {
        self.objects().join(format!("v1-{key}"))
    }

    pub fn authority(&self) -> PathBuf {
        self.folder.path().join("authority.pem")
    }

    /// The requests since the last call, as `GET /dav/v1-… 200 BYTES_IN BYTES_OUT`.
    pub fn take_requests(&self) -> Vec<String> {
        // nginx logs after it answers. One more answer shows that it has logged those before.
        agent()
            .get(format!("{}/flush", self.plain_origin))
            .call()
            .unwrap();
        let path = self.folder.path().join("access.log");
        let log = fs::read_to_string(&path).unwrap();
        fs::write(path, "").unwrap();
        let requests = log.lines().filter(|line| !line.contains(" /flush "));
        requests.map(str::to_owned).collect()
    }
}

fn make_certificates(folder: &Path, certificates: &[&str]) {
    for particulars in certificates {
        let output = Command::new("openssl")
            .args("req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256".split(' '))
            .args(particulars.split_whitespace())
            .current_dir(folder)
            .output()
            .expect("these tests need the openssl command");
        assert!(output.status.success(), "{output:?}");
    }
}
