//! Processes that run beside a test. A hang fails the test, and none outlives it.

use std::fs::File;
use std::io::{Read, Seek};
use std::process::{Child, Command, Output};

use crate::support::{Run, wait_until};

pub trait Start {
    fn start(&mut self) -> Running;
}

pub struct Running {
    pub(super) child: Child,
    streams: [File; 2],
}

impl Start for Command {
    fn start(&mut self) -> Running {
        let streams = [(); 2].map(|()| tempfile::tempfile().unwrap());
        self.stdout(streams[0].try_clone().unwrap());
        self.stderr(streams[1].try_clone().unwrap());
        let child = self.spawn().unwrap();
        Running { child, streams }
    }
}

impl Running {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Waits for its end, whatever its status.
    #[track_caller]
    pub fn end(mut self) -> Run {
        wait_until("a process ends", || self.has_ended());
        let [stdout, stderr] = self.streams.each_mut().map(|stream| {
            let mut bytes = Vec::new();
            stream.rewind().unwrap();
            stream.read_to_end(&mut bytes).unwrap();
            bytes
        });
        let status = self.child.wait().unwrap();
        Run::from(Output {
            status,
            stdout,
            stderr,
        })
    }

    #[track_caller]
    pub fn succeed(self) -> Run {
        let run = self.end();
        assert_eq!(run.code, Some(0), "{}\n{}", run.stdout, run.stderr);
        run
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
