//! A profile's `credential_process`: a program that prints credentials.

use std::fmt;
use std::io::Read;
use std::process::Stdio;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use super::lease::{Grant, Lease};
use crate::common::system;
use crate::store::remote::message::SMALL_ANSWER;
use crate::store::remote::{Failure, TimeLimit};

/// In bulk work the program may ask a person for a second factor.
const BULK_WAIT: Duration = Duration::from_secs(120);

/// AWS's own command takes about a second to start, and shows no sign of life meanwhile.
const BUILD_WAIT: Duration = Duration::from_secs(3);

#[derive(Clone, PartialEq, Eq)]
pub(in super::super) struct Process {
    program: String,
    arguments: Vec<String>,
}

impl Process {
    /// The line is split as a shell would, but no shell runs it.
    pub fn new(line: String) -> Result<Self, Failure> {
        let line = if system::BACKSLASH_SEPARATES_FOLDERS {
            line.replace('\\', r"\\")
        } else {
            line
        };
        let mut words = shlex::split(&line).unwrap_or_default().into_iter();
        let unsplit = || {
            Failure::setup("the profile's credential_process has an unclosed quote, or no program")
        };
        Ok(Self {
            program: words.next().ok_or_else(unsplit)?,
            arguments: words.collect(),
        })
    }

    /// Nothing that the program prints is shown, since it may hold a secret.
    pub(super) fn fetch(&self, time_limit: TimeLimit) -> Result<Lease, Failure> {
        let (wait, input) = match time_limit {
            TimeLimit::Bulk => (BULK_WAIT, Stdio::inherit()),
            TimeLimit::Build | TimeLimit::Saving(_) => (BUILD_WAIT, Stdio::null()),
            TimeLimit::Until(_) | TimeLimit::Background => (time_limit.time_for(0)?, Stdio::null()),
        };
        let end = Instant::now() + wait;
        let mut child = crate::host::command(&self.program)
            .args(&self.arguments)
            .stdin(input)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .map_err(|error| Failure::setup(format!("it did not start: {error}")))?;
        let (sender, receiver) = mpsc::channel();
        let mut pipe = child
            .stdout
            .take()
            .expect("it was piped")
            .take(SMALL_ANSWER);
        // With no thread to be had, the sender is dropped and nothing is received.
        let read = move || {
            let mut output = Vec::new();
            let _ = pipe.read_to_end(&mut output);
            sender.send(output)
        };
        let _ = crate::host::spawn(thread::Builder::new(), read);
        let output = receiver.recv_timeout(wait);
        let mut status = child.try_wait();
        while matches!(status, Ok(None)) && output.is_ok() && Instant::now() < end {
            thread::sleep(Duration::from_millis(1));
            status = child.try_wait();
        }
        if matches!(status, Ok(None)) {
            let _ = child.kill().and_then(|()| child.wait());
        }
        match (output, status) {
            (Err(_), _) | (_, Ok(None)) => Err(Failure::setup("it did not finish in time")),
            (_, Ok(Some(status))) if !status.success() => Err(Failure::setup(format!(
                "it failed, with {status}; run it yourself to see why"
            ))),
            // There is no status if the app reaps every child, or ignores SIGCHLD.
            (Ok(output), _) => match Grant::from_json(&output)? {
                grant if grant.version == Some(1) => grant.lease(),
                _ => Err(Failure::setup("its answer's Version is not 1")),
            },
        }
    }
}

/// The arguments may hold a secret, and so may a first word of the form `NAME=VALUE`.
impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let program = self.program.split('=').next().unwrap_or_default();
        write!(f, "the credential_process {program:?}")
    }
}
