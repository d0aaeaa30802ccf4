//! A server that answers as its test says, one request to a connection.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

#[derive(Clone, Debug)]
pub struct Request {
    /// How many came before it.
    pub number: usize,
    pub head: String,
    pub body: Vec<u8>,
}

impl Request {
    pub fn method(&self) -> &str {
        self.head.split(' ').next().unwrap_or_default()
    }

    pub fn target(&self) -> &str {
        self.head.split(' ').nth(1).unwrap_or_default()
    }

    pub fn path(&self) -> &str {
        self.target().split('?').next().unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.head.lines().filter_map(|line| line.split_once(": "));
        Some(
            headers
                .find(|header| header.0.eq_ignore_ascii_case(name))?
                .1,
        )
    }

    /// A field of the query, or of the form in the body.
    pub fn field(&self, name: &str) -> Option<String> {
        let query = self.target().split_once('?');
        let text = query.map_or(&self.body[..], |(_, query)| query.as_bytes());
        let mut fields = url::form_urlencoded::parse(text);
        Some(fields.find(|field| field.0 == name)?.1.into_owned())
    }
}

/// A whole answer. Each of `headers` is one line, without its end.
pub fn reply(status: u16, headers: &[&str], body: impl AsRef<[u8]>) -> Vec<u8> {
    let headers: String = headers.iter().map(|line| format!("{line}\r\n")).collect();
    let length = body.as_ref().len();
    let head = format!(
        "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {length}\r\n{headers}\r\n"
    );
    [head.as_bytes(), body.as_ref()].concat()
}

pub struct Mock {
    address: SocketAddr,
    requests: Arc<Mutex<Vec<Request>>>,
    is_stopping: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Mock {
    /// Answers each request with a [`reply`].
    pub fn start(answer: impl Fn(&Request) -> Vec<u8> + Send + Sync + 'static) -> Self {
        Self::streaming(move |request, mut stream| stream.write_all(&answer(request)))
    }

    /// Hands `serve` each request with its connection, on a thread of its own.
    pub fn streaming(
        serve: impl Fn(&Request, TcpStream) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut server = Self {
            address: listener.local_addr().unwrap(),
            requests: Arc::default(),
            is_stopping: Arc::default(),
            thread: None,
        };
        let (serve, requests, is_stopping) = (
            Arc::new(serve),
            server.requests.clone(),
            server.is_stopping.clone(),
        );
        server.thread = Some(thread::spawn(move || {
            for stream in listener
                .incoming()
                .take_while(|_| !is_stopping.load(SeqCst))
            {
                let (serve, requests) = (serve.clone(), requests.clone());
                thread::spawn(move || {
                    let stream = stream?;
                    let mut request = read_request(&stream)?;
                    let mut requests = requests.lock().unwrap();
                    request.number = requests.len();
                    requests.push(request.clone());
                    drop(requests);
                    serve(&request, stream)
                });
            }
        }));
        server
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.is_stopping.store(true, SeqCst);
        let _ = TcpStream::connect(self.address);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

pub fn read_request(stream: impl Read) -> io::Result<Request> {
    let mut reader = BufReader::new(stream);
    let mut request = Request {
        number: 0,
        head: String::new(),
        body: Vec::new(),
    };
    while reader.read_line(&mut request.head)? > "\r\n".len() {}
    let length = request
        .header("content-length")
        .map_or(0, |text| text.parse().unwrap());
    request.body.resize(length, 0);
    reader.read_exact(&mut request.body)?;
    Ok(request)
}
