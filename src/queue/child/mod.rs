//! How clstash has a child process work for it. The child may crash, hang or print at any time.
//!
//! The parent writes lines to the child's standard input: a greeting that ends in a random mark,
//! requests as JSON, and `null` when all is done. The child answers each with a line of the mark
//! and JSON. Drivers print to the same streams, and may quote any text of a source, so the mark is needed.
//!
//! The child leads a process group, so that the linker that a driver runs ends with it. It ends
//! that group itself when its input closes, and so never outlives its parent.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod group;

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufRead, BufReader, IsTerminal, PipeReader, Read, Write};
use std::process::{self, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread::Builder;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::host;
#[cfg(all(windows, feature = "cli"))]
pub use group::Family;

const GREETING: &str = concat!("clstash ", env!("CARGO_PKG_VERSION"), " ");
/// How soon a wait notices that it should stop.
const TICK: Duration = Duration::from_millis(10);
/// How long a child gets to end in good order.
const TIME_TO_EXIT: Duration = Duration::from_secs(10);
/// A crash report quotes this many of the child's last lines, each cut to a length.
const LINES_KEPT: usize = 40;
const LONGEST_KEPT: u64 = 1000;

/// A process that runs [`serve`]. Dropping it ends the process and all that it has started.
pub struct Child {
    process: process::Child,
    lines: Receiver<Line>,
    status: Option<String>,
}

enum Line {
    Answer(Vec<u8>),
    Other(String),
}

/// Why a child gave no answer. It is then of no further use.
#[derive(Debug, thiserror::Error)]
pub enum NoAnswer {
    /// The caller no longer wanted one.
    #[error("interrupted")]
    Interrupted,
    /// Its time ran out. This holds its last lines, each after a line break.
    #[error("the compiler's process gave no answer in time{0}")]
    TimedOut(String),
    /// It ended first. This holds its status, then its last lines.
    #[error("the compiler's process ended with {0}")]
    Ended(String),
}

impl Child {
    /// Starts `command`, whose streams it takes over.
    pub fn start(command: &mut Command) -> io::Result<Self> {
        if !host::threads_can_start() {
            let why = "no thread can start while a library is loaded or closed";
            return Err(io::Error::other(why));
        }
        let (output, writer) = io::pipe()?;
        command.stdin(Stdio::piped());
        command.stdout(writer.try_clone()?).stderr(writer);
        group::lead(command);
        let process = command.spawn();
        // The output has no end while `command` holds a copy of the pipe.
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let (sender, lines) = mpsc::sync_channel(LINES_KEPT);
        let mut child = Self {
            process: process?,
            lines,
            status: None,
        };
        let mark = format!("{:016x}", RandomState::new().hash_one(0));
        child.send(format!("{GREETING}{mark}"));
        host::spawn(Builder::new(), move || forward(output, &mark, &sender))?;
        Ok(child)
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// Waits for the answer to `request`. Messages of clstash in the child go to `relay`.
    pub fn ask<A: DeserializeOwned>(
        &mut self,
        request: &impl Serialize,
        timeout: Duration,
        is_interrupted: impl Fn() -> bool,
        relay: impl Fn(String),
    ) -> Result<A, NoAnswer> {
        let unreadable = |error| NoAnswer::Ended(format!("a message that makes no sense: {error}"));
        self.send(serde_json::to_string(request).map_err(unreadable)?);
        let (mut waited, mut said) = (Duration::ZERO, VecDeque::new());
        while waited <= timeout {
            if is_interrupted() {
                return Err(NoAnswer::Interrupted);
            }
            let started = Instant::now();
            match self.lines.recv_timeout(TICK) {
                Ok(Line::Answer(json)) => return serde_json::from_slice(&json).map_err(unreadable),
                Ok(Line::Other(line)) if line.starts_with("clstash: ") => relay(line),
                Ok(Line::Other(line)) => {
                    said.extend((!line.is_empty()).then(|| format!("\n{line}")));
                    said.drain(..said.len().saturating_sub(LINES_KEPT));
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    said.push_front(self.end().to_owned());
                    return Err(NoAnswer::Ended(String::from_iter(said)));
                }
            }
            // Time spent stopped, as after Ctrl-Z, is not the compiler's.
            waited += started.elapsed().min(Duration::from_secs(1));
        }
        Err(NoAnswer::TimedOut(String::from_iter(said)))
    }

    /// Lets it release what it holds and exit, and waits for that.
    pub fn dismiss(mut self) {
        self.send("null".into());
        self.output_ends_within(TIME_TO_EXIT);
    }

    /// If the child has gone, its output tells why.
    fn send(&mut self, line: String) {
        if let Some(input) = &mut self.process.stdin {
            let _ = host::quietly(|| input.write_all((line + "\n").as_bytes()));
        }
    }

    fn output_ends_within(&self, time: Duration) -> bool {
        let started = Instant::now();
        while let Some(left) = time.checked_sub(started.elapsed()) {
            if let Err(RecvTimeoutError::Disconnected) = self.lines.recv_timeout(left) {
                return true;
            }
        }
        false
    }

    /// Gives its status. The group is ended first, while its number can be nobody else's.
    fn end(&mut self) -> &str {
        self.status.get_or_insert_with(|| {
            group::end(self.process.id());
            let _ = self.process.kill();
            let status = self.process.wait();
            status.map_or_else(|error| error.to_string(), |status| status.to_string())
        })
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.end();
        // Only a process that has left the group can still hold the pipe. It must not hold us up.
        self.output_ends_within(Duration::from_secs(1));
    }
}

/// Sends on each line of a child's output, until one side has gone.
fn forward(output: PipeReader, mark: &str, sender: &SyncSender<Line>) -> Option<()> {
    let mut output = BufReader::new(output);
    loop {
        let mut bytes = Vec::new();
        let mut limited = output.by_ref().take(LONGEST_KEPT);
        limited.read_until(b'\n', &mut bytes).ok()?;
        let is_whole = bytes.last()? == &b'\n';
        let line = if bytes.starts_with(mark.as_bytes()) {
            if !is_whole {
                output.read_until(b'\n', &mut bytes).ok()?;
            }
            Line::Answer(bytes.split_off(mark.len()))
        } else {
            Line::Other(String::from_utf8_lossy(bytes.trim_ascii_end()).into_owned())
        };
        sender.send(line).ok()?;
    }
}

/// The child's side: answers each request until the parent dismisses it.
pub fn serve<Q: DeserializeOwned, A: Serialize>(mut answer: impl FnMut(Q) -> A) -> io::Result<()> {
    let (mut greeting, is_typed) = (String::new(), io::stdin().is_terminal());
    let mut input = BufReader::new(group::take_input()?);
    if !is_typed {
        input.read_line(&mut greeting)?;
    }
    let misused =
        || io::Error::other("only clstash itself, of the same release, runs this command");
    let mark = greeting.strip_prefix(GREETING).ok_or_else(misused)?.trim();
    group::begin();
    // A thread of its own notices in the middle of a compile that the parent has gone.
    let (sender, lines) = mpsc::channel();
    Builder::new().spawn(move || {
        for line in input.lines().map_while(Result::ok) {
            let _ = sender.send(line);
        }
        group::end(process::id());
        process::exit(1);
    })?;
    for line in lines {
        let Some(request) = serde_json::from_str(&line)? else {
            break;
        };
        let json = serde_json::to_string(&answer(request))?;
        io::stdout().write_all(format!("\n{mark}{json}\n").as_bytes())?;
    }
    Ok(())
}
