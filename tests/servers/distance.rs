//! A relay that puts a server on loopback at a distance: it delays, and limits the bandwidth.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

/// 100 Mbit/s, in each direction and for all connections together.
const BYTES_A_SECOND: u32 = 12_500_000;

pub struct Distance {
    address: SocketAddr,
    link: Arc<Link>,
}

struct Link {
    server: String,
    round_trip: Duration,
    /// For each direction, when the wire has carried all that it was given.
    busy_until: [Mutex<Instant>; 2],
    /// The share of requests that get their connection cut, and the dice for it.
    losses: Mutex<(f64, fastrand::Rng)>,
    connections: AtomicUsize,
    /// The bytes that the server has sent.
    downloaded: AtomicUsize,
    is_stopping: AtomicBool,
}

impl Distance {
    /// Relays to the host and port of `url`. Connecting takes a round trip too.
    pub fn to(url: &str, round_trip: Duration) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let link = Arc::new(Link {
            server: url.split('/').nth(2).unwrap().into(),
            round_trip,
            busy_until: [Instant::now(); 2].map(Mutex::new),
            losses: Mutex::new((0.0, fastrand::Rng::with_seed(1))),
            connections: AtomicUsize::new(0),
            downloaded: AtomicUsize::new(0),
            is_stopping: AtomicBool::new(false),
        });
        let (address, shared) = (listener.local_addr().unwrap(), link.clone());
        thread::spawn(move || {
            let is_running = |_: &_| !shared.is_stopping.load(SeqCst);
            for client in listener.incoming().take_while(is_running) {
                let link = shared.clone();
                thread::spawn(move || link.relay(&client?));
            }
        });
        Self { address, link }
    }

    /// `url`, by way of this relay.
    pub fn url(&self, url: &str) -> String {
        url.replacen(&self.link.server, &self.address.to_string(), 1)
    }

    /// From now on, cuts the connection of this share of the requests.
    pub fn lose(&self, share: f64) {
        self.link.losses.lock().unwrap().0 = share;
    }

    /// How long the wire has carried the server's bytes since the last call.
    pub fn take_time_for_downloads(&self) -> Duration {
        Duration::from_secs(self.link.downloaded.swap(0, SeqCst) as u64) / BYTES_A_SECOND
    }

    /// How many connections were opened since the last call.
    pub fn take_connections(&self) -> usize {
        self.link.connections.swap(0, SeqCst)
    }
}

impl Drop for Distance {
    fn drop(&mut self) {
        self.link.is_stopping.store(true, SeqCst);
        let _ = TcpStream::connect(self.address);
    }
}

impl Link {
    fn relay(&self, client: &TcpStream) -> io::Result<()> {
        self.connections.fetch_add(1, SeqCst);
        thread::sleep(self.round_trip);
        let server = TcpStream::connect(&self.server)?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        // What the client says after the server has spoken is taken for a new request.
        let has_answered = AtomicBool::new(true);
        let is_lost = || {
            let (share, dice) = &mut *self.losses.lock().unwrap();
            has_answered.swap(false, SeqCst) && dice.f64() < *share
        };
        let note_answer = || {
            has_answered.store(true, SeqCst);
            false
        };
        thread::scope(|scope| {
            scope.spawn(|| self.carry(0, client, &server, is_lost));
            self.carry(1, &server, client, note_answer);
        });
        Ok(())
    }

    /// Carries one direction until it ends, or until `is_cut` says so of a piece.
    fn carry(
        &self,
        way: usize,
        mut from: &TcpStream,
        mut to: &TcpStream,
        is_cut: impl Fn() -> bool,
    ) {
        let (wire, arrivals) = mpsc::channel::<(Instant, Vec<u8>)>();
        thread::scope(|scope| {
            scope.spawn(move || {
                for (time, piece) in arrivals {
                    thread::sleep(time.saturating_duration_since(Instant::now()));
                    if piece.is_empty() || to.write_all(&piece).is_err() {
                        break;
                    }
                }
                let _ = to.shutdown(Shutdown::Write);
            });
            let mut buffer = vec![0; 64 << 10];
            loop {
                let size = from.read(&mut buffer).unwrap_or(0);
                let size = if is_cut() { 0 } else { size };
                self.downloaded.fetch_add(way * size, SeqCst);
                let mut busy_until = self.busy_until[way].lock().unwrap();
                *busy_until = busy_until.max(Instant::now())
                    + Duration::from_secs(size as u64) / BYTES_A_SECOND;
                let arrival = (*busy_until + self.round_trip / 2, buffer[..size].to_vec());
                if wire.send(arrival).is_err() || size == 0 {
                    return;
                }
            }
        });
    }
}
