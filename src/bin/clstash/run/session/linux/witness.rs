//! The witness: a second child of `run`, which tells a signal for the whole job from one for `run`.
//!
//! The app is in `run`'s process group, so that the terminal and the shell treat it as usual. A
//! signal for that group, or for every process of a service, reaches the app by itself, and must
//! not be passed on. Nothing in a signal says whom it was for. But nobody signals the witness by
//! its own id, so a signal that it has too was for all.
//!
//! It also does what `run` cannot while that is stopped: it keeps the app and `run` in step.

use std::ffi::c_int;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::Duration;

use libc::pid_t;
use rustix::process::{Pid, Signal, kill_process};

use super::caught_signals::{Caught, block_only, set_of};
use super::inherited_signals::ALL;

/// How often the witness looks whether `run` is stopped, and how long `run` waits for an answer
/// before it takes the witness to be stopped.
const TICK: Duration = Duration::from_millis(100);

/// A message is two numbers. The first is one of these, or else a signal's number, which asks
/// whether the witness has that signal from the sender that follows.
const APP_IS: c_int = -1;
const FOLLOWS_APPS_STOP: c_int = -2;

/// `run`'s end. The witness ends when this is dropped.
pub struct Witness {
    process: Child,
    line: UnixStream,
}

impl Witness {
    pub fn start(app: &Command) -> io::Result<Self> {
        let (line, its_line) = UnixStream::pair()?;
        line.set_read_timeout(Some(TICK))?;
        let mut command = Command::new("/proc/self/exe");
        // It has the app's words and not our name, so that `pkill -f` finds it only with the app.
        command.arg0("signal-witness").args(["witness", "--"]);
        command.arg(app.get_program()).args(app.get_args());
        command
            .stdin(OwnedFd::from(its_line))
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        // It inherits the mask, so every signal waits there until `run` asks about it.
        let earlier = block_only(&set_of(ALL));
        let process = command.spawn();
        block_only(&earlier);
        Ok(Self {
            process: process?,
            line,
        })
    }

    pub fn id(&self) -> pid_t {
        self.process.id() as pid_t
    }

    pub fn watch(&self, app: pid_t) {
        self.say(APP_IS, app);
    }

    /// Says whether `run` is about to stop because the app has, or has been continued since.
    pub fn note_following_stop(&self, is_following: bool) {
        self.say(FOLLOWS_APPS_STOP, is_following.into());
    }

    /// Whether it was sent `signal` too. Each signal that it was sent counts once.
    pub fn has_seen(&self, signal: &Caught) -> bool {
        self.say(signal.number(), signal.sender());
        let mut answer = [0];
        // A signal for the whole job may have stopped it, and one for `run` alone continued `run`.
        while (&self.line)
            .read_exact(&mut answer)
            .is_err_and(|error| is_timeout(&error))
        {
            let _ = kill_process(Pid::from_child(&self.process), Signal::CONT);
        }
        answer == [1]
    }

    fn say(&self, first: c_int, second: c_int) {
        let _ = (&self.line).write_all([first, second].map(c_int::to_ne_bytes).as_flattened());
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// The witness's own life, which ends with `run`'s.
pub fn serve() -> anyhow::Result<ExitCode> {
    let _ = std::fs::write("/proc/self/comm", "signal-witness");
    let mut line = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    line.set_read_timeout(Some(TICK))?;
    super::inherited_files::let_go();
    let mut stops = Stops::default();
    loop {
        let mut message = [[0; size_of::<c_int>()]; 2];
        match line.read_exact(message.as_flattened_mut()) {
            Err(error) if is_timeout(&error) => _ = stops.keep_in_step(),
            Err(_) => return Ok(ExitCode::SUCCESS),
            Ok(()) => match message.map(c_int::from_ne_bytes) {
                [APP_IS, app] => stops.app = Pid::from_raw(app),
                [FOLLOWS_APPS_STOP, is_so] => stops.app_has_stopped = is_so != 0,
                [signal, sender] => {
                    // `run` is going, and asks about every SIGCONT that it is sent.
                    (stops.app_has_stopped, stops.was_out_of_step) = (false, false);
                    line.write_all(&[take(signal, sender).into()])?;
                }
            },
        }
    }
}

fn is_timeout(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::WouldBlock
}

/// Takes a waiting `signal`, and says whether it came from `sender`.
fn take(signal: c_int, sender: pid_t) -> bool {
    // SAFETY: zeros are a valid description, and a time limit of none.
    unsafe {
        let (mut info, no_wait) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigtimedwait(&set_of([signal]), &mut info, &no_wait) == signal
            && Caught(info).sender() == sender
    }
}

#[derive(Default)]
struct Stops {
    app: Option<Pid>,
    /// Whether the app has been stopped during `run`'s present stop.
    app_has_stopped: bool,
    was_out_of_step: bool,
}

impl Stops {
    /// Passes on the SIGSTOP that `run` cannot catch, and continues `run` if the app goes on.
    fn keep_in_step(&mut self) -> Option<()> {
        let (run, app) = (rustix::process::getppid()?, self.app?);
        let run_is_stopped = is_stopped(run);
        let is_out_of_step = run_is_stopped && !is_stopped(app);
        // A signal for the whole job reaches its processes one by one, so one look is not enough.
        if std::mem::replace(&mut self.was_out_of_step, is_out_of_step) && is_out_of_step {
            self.was_out_of_step = false;
            match self.app_has_stopped {
                true => kill_process(run, Signal::CONT).ok()?,
                false => kill_process(app, Signal::STOP).ok()?,
            }
            self.app_has_stopped ^= true;
        }
        Some(())
    }
}

fn is_stopped(process: Pid) -> bool {
    let stat =
        std::fs::read(format!("/proc/{}/stat", process.as_raw_nonzero())).unwrap_or_default();
    memchr::memrchr(b')', &stat).is_some_and(|name_end| stat[name_end..].starts_with(b") T"))
}
