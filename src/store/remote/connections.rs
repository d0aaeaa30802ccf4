//! Connections that stay open from one request to the next, each on a thread of its own.
//!
//! The app's descriptors are its own: it may close them all, or fork and share them. So each
//! thread leaves the app's table of descriptors before it connects, and the caller hands it
//! a request and waits. The caller alone keeps the time, which also bounds a name's lookup.

use std::io::Read;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SendError, Sender, SyncSender};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::thread::Builder;
use std::time::{Duration, Instant};

use rustls::ClientConfig;
use ureq::config::Config;
use ureq::http::{self, HeaderValue, Method, header};
use ureq::unversioned::transport::{
    ConnectProxyConnector, Connector, SocksConnector, TcpConnector,
};
use ureq::{Agent, AsSendBody};

use super::message::{Answer, SMALL_ANSWER};
use super::time_limit::Progress;
use super::tls::Tls;
use super::transport::{Forwarding, RememberedLookup, Traffic, Watching, last_sign_of_life};
use super::{Failure, FailureKind, TimeLimit};
use crate::host;
use crate::host::mutex::lock;

/// An unused connection is closed after this time, and its thread ends. S3 closes one after 20 s.
const IDLE: Duration = Duration::from_secs(15);

const BUFFER_SIZE: usize = 64 << 10;

/// The connections of one client. Dropping this closes them.
pub(super) struct Connections {
    tls: Option<Arc<ClientConfig>>,
    /// The most recently used is last.
    idle: Mutex<Vec<Line>>,
}

/// The caller's end of a thread with a connection. Dropping it ends the thread.
struct Line {
    /// It has no room, so a job is either taken by the thread or given back.
    jobs: SyncSender<Job>,
    traffic: Arc<Mutex<Traffic>>,
    /// A forked child has none of its parent's threads.
    process: u32,
}

struct Job {
    request: http::Request<Vec<u8>>,
    tunnel: Option<ureq::Proxy>,
    /// The most bytes that the answer may have.
    limit: u64,
    /// How long the caller lets the server be silent.
    silence: Duration,
    answer: Sender<Result<Answer, Failure>>,
}

impl Connections {
    /// Without `tls`, only plain HTTP works.
    pub fn new(tls: Option<ClientConfig>) -> Self {
        Self {
            tls: tls.map(Arc::new),
            idle: Mutex::default(),
        }
    }

    /// Sends `request`, through `tunnel` if there is one, and reads up to `limit` bytes of answer.
    pub fn send(
        &self,
        request: http::Request<Vec<u8>>,
        tunnel: Option<ureq::Proxy>,
        limit: u64,
        time_limit: TimeLimit,
    ) -> Result<Answer, Failure> {
        let (started, sent) = (Instant::now(), request.body().len());
        let (answer, answers) = mpsc::channel();
        let line = self.hand_over(Job {
            request,
            tunnel,
            limit,
            silence: time_limit.longest_silence(sent)?,
            answer,
        })?;
        loop {
            let traffic = *lock(&line.traffic);
            let end = time_limit.end(&Progress {
                started,
                last_sign: traffic.last_sign.unwrap_or(started),
                any_sign: last_sign_of_life().unwrap_or(started),
                sent,
                received: traffic.received,
            });
            let left = end.saturating_duration_since(Instant::now());
            match answers.recv_timeout(left) {
                Ok(answer) => {
                    let answer = answer?;
                    *lock(&line.traffic) = Traffic::default();
                    lock(&self.idle).push(line);
                    return Ok(answer);
                }
                Err(RecvTimeoutError::Timeout) if !left.is_zero() => {}
                Err(_) if traffic.is_in_body => return Err(too_slow(time_limit)),
                Err(_) => return Err(Failure::timeout()),
            }
        }
    }

    /// Gives `job` to an idle thread, or else to a new one.
    fn hand_over(&self, mut job: Job) -> Result<Line, Failure> {
        let process = std::process::id();
        let next_idle = || lock(&self.idle).pop();
        while let Some(line) = next_idle() {
            if line.process != process {
                std::mem::forget(line);
                continue;
            }
            match line.jobs.send(job) {
                Ok(()) => return Ok(line),
                Err(SendError(untaken)) => job = untaken,
            }
        }
        let (jobs, later_jobs) = mpsc::sync_channel(0);
        let traffic = Arc::default();
        let (tls, watched) = (self.tls.clone(), Arc::downgrade(&traffic));
        let work = move || serve(job, &later_jobs, tls, &watched);
        host::spawn(Builder::new().name("clstash".into()), work).map_err(|error| {
            let text = format!("no thread could be started for a connection: {error}");
            Failure::new(FailureKind::Passing, text)
        })?;
        Ok(Line {
            jobs,
            traffic,
            process,
        })
    }
}

fn too_slow(time_limit: TimeLimit) -> Failure {
    let failure = Failure::new(FailureKind::TimedOut, "the transfer was too slow");
    match time_limit {
        TimeLimit::Until(_) | TimeLimit::Build | TimeLimit::Saving(_) => {
            failure.noting("`clstash pull` waits for large entries")
        }
        TimeLimit::Background | TimeLimit::Bulk => failure,
    }
}

/// The work of a connection's thread.
fn serve(
    first: Job,
    later: &Receiver<Job>,
    tls: Option<Arc<ClientConfig>>,
    traffic: &Weak<Mutex<Traffic>>,
) {
    // ureq writes to the app's logger, which needs its files. Such an app is in Rust, and closes
    // only its own.
    let has_logger = log::max_level() != log::LevelFilter::Off;
    let may_keep = has_logger || host::leave_all_descriptors();
    let agent = agent(tls, traffic.clone());
    let later = std::iter::from_fn(|| later.recv_timeout(IDLE).ok());
    for mut job in std::iter::once(first).chain(later) {
        if !may_keep {
            let close = HeaderValue::from_static("close");
            job.request.headers_mut().insert(header::CONNECTION, close);
        }
        let mut answer = exchange(&agent, &job, traffic);
        // A server may close a kept connection just as a request sets out on it.
        let was_kept = traffic.upgrade().is_some_and(|traffic| {
            let traffic = lock(&traffic);
            !traffic.has_connected && traffic.last_sign.is_some() && !traffic.is_in_body
        });
        if was_kept && answer.is_err() {
            answer = exchange(&agent, &job, traffic);
        }
        let _ = job.answer.send(answer);
    }
}

/// ureq's settings. Making them reads the environment, which an app's `setenv` could disturb, so it
/// is done once, when a cache is opened.
pub(crate) fn http_settings() -> &'static Config {
    static SETTINGS: OnceLock<Config> = OnceLock::new();
    SETTINGS.get_or_init(|| {
        Agent::config_builder()
            .proxy(None)
            .http_status_as_error(false)
            .max_redirects(0)
            .max_idle_age(IDLE)
            .input_buffer_size(BUFFER_SIZE)
            .output_buffer_size(BUFFER_SIZE)
            .user_agent(concat!("clstash/", env!("CARGO_PKG_VERSION")))
            .build()
    })
}

fn agent(tls: Option<Arc<ClientConfig>>, traffic: Weak<Mutex<Traffic>>) -> Agent {
    let connector =
        ().chain(SocksConnector::default())
            .chain(ConnectProxyConnector::default())
            .chain(TcpConnector::default())
            .chain(Watching(traffic))
            .chain(Tls(tls))
            .chain(Forwarding);
    Agent::with_parts(
        http_settings().clone(),
        connector,
        RememberedLookup::default(),
    )
}

fn exchange(agent: &Agent, job: &Job, traffic: &Weak<Mutex<Traffic>>) -> Result<Answer, Failure> {
    let (mut nothing, mut body) = ((), job.request.body().as_slice());
    let mut request = http::Request::new(match *job.request.method() {
        Method::GET => nothing.as_body(),
        _ => body.as_body(),
    });
    request.method_mut().clone_from(job.request.method());
    request.uri_mut().clone_from(job.request.uri());
    request.headers_mut().clone_from(job.request.headers());
    // These only free the thread after its caller has given up.
    let backstop = Some(job.silence * 2);
    let config = agent.configure_request(request).proxy(job.tunnel.clone());
    // ureq shares the time to connect among a name's addresses, and gives the first two thirds.
    let config = config.timeout_connect(Some(job.silence * 5 / 4));
    let config = config
        .timeout_per_read(backstop)
        .timeout_per_write(backstop);
    let (head, body) = agent.run(config.build())?.into_parts();
    if let Some(traffic) = traffic.upgrade() {
        lock(&traffic).is_in_body = true;
    }
    let body = match head.status.is_success() {
        true => read_body(body, job.limit)?,
        false => read_body(body, SMALL_ANSWER).unwrap_or_default(),
    };
    Ok(Answer {
        status: head.status,
        headers: head.headers,
        body,
    })
}

fn read_body(body: ureq::Body, limit: u64) -> Result<Vec<u8>, Failure> {
    let announced = body.content_length().unwrap_or(0);
    let mut bytes = Vec::new();
    if announced <= limit {
        // A failure shows in the reading, which then cannot have the memory either.
        let _ = bytes.try_reserve_exact(announced as usize);
        let read = body.into_reader().take(limit + 1).read_to_end(&mut bytes);
        read.map_err(ureq::Error::from)?;
    }
    if announced.max(bytes.len() as u64) > limit {
        let limit = bytesize::ByteSize(limit);
        let text = format!("the answer is larger than the limit of {limit}");
        return Err(Failure::new(FailureKind::Oversized, text));
    }
    Ok(bytes)
}
