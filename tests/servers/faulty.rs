//! A mock, for the faults that a real server does not show on request.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::{self, JoinHandle, sleep};
use std::time::Duration;

#[derive(Clone, Debug)]
pub enum Fault {
    /// Takes the request and says nothing.
    Silent,
    /// Closes the connection without an answer.
    HangUp,
    /// Answers 404 after this long.
    Slow(Duration),
    /// Sends its headers a byte at a time, for ever.
    TricklingHead,
    /// Sends its body a byte at a time, for ever.
    TricklingBody,
    /// Sends a body of unknown length as fast as it can, for ever.
    Flood,
    /// Answers this status, with a page that quotes the request, credentials and all.
    Status(u16),
    /// No fault: a redirect to the same path at this origin.
    PassTo(String),
}

pub struct Faulty {
    address: SocketAddr,
    requests: Arc<AtomicUsize>,
    is_stopping: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Faulty {
    /// Meets each request with the next of `faults`, and all later ones with the last.
    pub fn start(faults: &[Fault]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut server = Self {
            address: listener.local_addr().unwrap(),
            requests: Arc::default(),
            is_stopping: Arc::default(),
            thread: None,
        };
        let faults = faults.to_vec();
        let (requests, is_stopping) = (server.requests.clone(), server.is_stopping.clone());
        server.thread = Some(thread::spawn(move || {
            for stream in listener
                .incoming()
                .take_while(|_| !is_stopping.load(SeqCst))
            {
                let fault = faults[requests.fetch_add(1, SeqCst).min(faults.len() - 1)].clone();
                thread::spawn(move || serve(stream?, fault));
            }
        }));
        server
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn requests(&self) -> usize {
        self.requests.load(SeqCst)
    }
}

impl Drop for Faulty {
    fn drop(&mut self) {
        self.is_stopping.store(true, SeqCst);
        let _ = TcpStream::connect(self.address);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// Ends when the client goes away.
fn serve(mut stream: TcpStream, fault: Fault) -> io::Result<()> {
    let request = read_request(&stream)?;
    let answer = |status: u16, headers: &str, page: &str| {
        let length = page.len();
        format!(
            "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {length}\r\n{headers}\r\n{page}"
        )
    };
    let drip = Duration::from_millis(20);
    let (start, repeated, pause): (String, &[u8], _) = match fault {
        Fault::Silent => return stream.read(&mut [0]).map(drop),
        Fault::HangUp => return Ok(()),
        Fault::Slow(delay) => {
            sleep(delay);
            return stream.write_all(answer(404, "", "").as_bytes());
        }
        Fault::Status(status) => return stream.write_all(answer(status, "", &request).as_bytes()),
        Fault::PassTo(origin) => {
            let path = request.split(' ').nth(1).unwrap_or_default();
            let location = format!("location: {origin}{path}\r\n");
            return stream.write_all(answer(302, &location, "").as_bytes());
        }
        Fault::TricklingHead => ("HTTP/1.1 200 OK\r\nx: ".into(), b"x", drip),
        Fault::TricklingBody => (
            "HTTP/1.1 200 OK\r\ncontent-length: 9999999\r\n\r\n".into(),
            b"x",
            drip,
        ),
        Fault::Flood => (
            "HTTP/1.1 200 OK\r\n\r\n".into(),
            &[0; 1 << 18],
            Duration::ZERO,
        ),
    };
    stream.write_all(start.as_bytes())?;
    loop {
        stream.write_all(repeated)?;
        sleep(pause);
    }
}

fn read_request(stream: &TcpStream) -> io::Result<String> {
    let mut reader = BufReader::new(stream);
    let mut head = String::new();
    while reader.read_line(&mut head)? > "\r\n".len() {}
    let length = head
        .lines()
        .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    io::copy(&mut reader.take(length.unwrap_or(0)), &mut io::sink())?;
    Ok(head)
}
