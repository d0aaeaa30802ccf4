//! The parent's side of one worker: a process that may crash or hang at any time.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufRead, BufReader, PipeReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use anyhow::anyhow;
use clap::ValueEnum;

use super::report::Report;
use super::worker::Order;
use crate::args::Global;
use crate::output::human_time;

/// How soon a wait notices Ctrl-C.
const TICK: Duration = Duration::from_millis(50);
/// What a worker gets for ending in good order.
const FAREWELL: Duration = Duration::from_secs(10);
/// A crash report quotes this many of the worker's last lines, each cut to a length.
const LINES_KEPT: usize = 40;
const LONGEST_KEPT: u64 = 1000;

/// How to start a worker.
pub struct Launch {
    executable: PathBuf,
    arguments: Vec<OsString>,
    variables: Vec<(OsString, OsString)>,
    mark: String,
}

enum Line {
    Answer(Box<Report>),
    Other(String),
}

pub enum Trouble {
    Interrupted,
    /// The worker is of no further use.
    Lost(anyhow::Error),
}

/// Dropping it ends the worker and all that it has started.
pub struct Child {
    process: process::Child,
    lines: Receiver<Line>,
    ended: Option<String>,
}

impl Launch {
    pub fn new(manifest: &Path, global: &Global) -> io::Result<Self> {
        let mark = format!("{:016x}", RandomState::new().hash_one(0));
        let mut arguments = vec![OsString::from("prewarm-worker")];
        if let Some(dir) = &global.dir {
            arguments.push(OsString::from_iter(["--dir=".as_ref(), dir.as_os_str()]));
        }
        if let Some(mode) = global.mode.and_then(|mode| mode.to_possible_value()) {
            arguments.extend(["--mode".into(), mode.get_name().into()]);
        }
        arguments.extend(["--".into(), mark.clone().into(), manifest.into()]);
        Ok(Self {
            executable: std::env::current_exe()?,
            arguments,
            variables: std::env::vars_os().collect(),
            mark,
        })
    }

    pub fn start(&self) -> io::Result<Child> {
        let (reader, writer) = io::pipe()?;
        let mut command = Command::new(&self.executable);
        command
            .args(&self.arguments)
            .env_clear()
            .envs(self.variables.clone());
        command
            .stdin(Stdio::piped())
            .stdout(writer.try_clone()?)
            .stderr(writer);
        // Its helper, and the linker that a driver runs, can then be ended with it.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let process = command.spawn()?;
        let ((sender, lines), mark) = (mpsc::sync_channel(LINES_KEPT), self.mark.clone());
        std::thread::spawn(move || forward(reader, &mark, &sender));
        Ok(Child {
            process,
            lines,
            ended: None,
        })
    }
}

/// Sends on each line, until one side has gone.
fn forward(reader: PipeReader, mark: &str, sender: &SyncSender<Line>) -> Option<()> {
    let mut reader = BufReader::new(reader);
    loop {
        let mut bytes = Vec::new();
        reader
            .by_ref()
            .take(LONGEST_KEPT)
            .read_until(b'\n', &mut bytes)
            .ok()?;
        let is_whole = bytes.last()? == &b'\n';
        let line = if bytes.starts_with(mark.as_bytes()) {
            if !is_whole {
                reader.read_until(b'\n', &mut bytes).ok()?;
            }
            Line::Answer(serde_json::from_slice(&bytes[mark.len()..]).ok()?)
        } else {
            Line::Other(String::from_utf8_lossy(bytes.trim_ascii_end()).into_owned())
        };
        sender.send(line).ok()?;
    }
}

impl Child {
    /// Has one program built. The library's own messages go to `relay`.
    pub fn ask(
        &mut self,
        order: &Order,
        timeout: Duration,
        interrupted: &AtomicBool,
        relay: impl Fn(String),
    ) -> Result<Report, Trouble> {
        self.send(Some(order));
        let (mut waited, mut said) = (Duration::ZERO, VecDeque::new());
        let what = loop {
            if interrupted.load(Ordering::Relaxed) {
                return Err(Trouble::Interrupted);
            }
            let started = Instant::now();
            match self.lines.recv_timeout(TICK) {
                Ok(Line::Answer(report)) => return Ok(*report),
                Ok(Line::Other(line)) if line.starts_with("clstash: ") => relay(line),
                Ok(Line::Other(line)) => {
                    said.extend((!line.is_empty()).then_some(line));
                    said.drain(..said.len().saturating_sub(LINES_KEPT));
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    break format!("the compiler's process ended with {}", self.end());
                }
            }
            // Time spent stopped, as after Ctrl-Z, is not the compiler's.
            waited += started.elapsed().min(Duration::from_secs(1));
            if waited > timeout {
                let limit = human_time(timeout);
                break format!(
                    "it was not done after {limit}; if it is only slow, raise --timeout"
                );
            }
        };
        said.push_front(what);
        Err(Trouble::Lost(anyhow!(Vec::from(said).join("\n"))))
    }

    /// Lets it release what it holds.
    pub fn dismiss(mut self) {
        self.send(None);
        let started = Instant::now();
        while self
            .lines
            .recv_timeout(FAREWELL.saturating_sub(started.elapsed()))
            .is_ok()
        {}
    }

    /// If the worker has gone, its output tells why.
    fn send(&mut self, order: Option<&Order>) {
        if let (Some(stdin), Ok(line)) = (&mut self.process.stdin, serde_json::to_string(&order)) {
            let _ = writeln!(stdin, "{line}");
        }
    }

    /// Gives its status. The group is ended first, while its number can be nobody else's.
    fn end(&mut self) -> &str {
        self.ended.get_or_insert_with(|| {
            end_group(self.process.id());
            let _ = self.process.kill();
            let status = self.process.wait();
            status.map_or_else(|error| error.to_string(), |status| status.to_string())
        })
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.end();
    }
}

/// Ends the process group that the process `leader` leads, if it leads one.
#[cfg(unix)]
pub fn end_group(leader: u32) {
    use rustix::process::{Pid, Signal, kill_process_group};
    if let Some(group) = leader.try_into().ok().and_then(Pid::from_raw) {
        let _ = kill_process_group(group, Signal::KILL);
    }
}

/// Ctrl-C reaches every process of the console here, and a helper ends by itself.
#[cfg(not(unix))]
pub fn end_group(_leader: u32) {}
