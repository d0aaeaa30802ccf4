//! The app's process. To whoever started `run`, that should seem to be the app: it passes signals
//! on, stops when the app stops, and ends as the app ends.

use std::collections::VecDeque;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::Arc;
use std::time::{Duration, Instant};

use libc::{
    SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU,
};
use rustix::process::{
    Pid, Resource, Rlimit, WaitId, WaitIdOptions, getpgid, getpgrp, getpid, getppid, setrlimit,
    waitid,
};

use super::caught_signals::{self, Caught, Inbox, block_only, set_of};
use super::inherited_signals::{self, was_ignored};
use super::witness::Witness;

/// The signals with which somebody asks for a job to end.
const ENDING: [i32; 5] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGKILL];

/// The signals that stop a process and can be caught.
const SUSPENDING: [i32; 3] = [SIGTSTP, SIGTTIN, SIGTTOU];

/// How long a signal is held back to see whether the witness gets it too. A service manager
/// signals a job's processes one by one, and `run` first.
const GRACE: Duration = Duration::from_millis(20);

/// Runs the app to its end. Says too whether somebody asked for the job to end.
pub fn run(app: &mut Command) -> io::Result<(ExitStatus, bool)> {
    // It cannot start without `/proc`. Every signal that a process sends is then passed on.
    let witness = Witness::start(app).ok();
    let inbox = Inbox::open()?;
    inherited_signals::hand_down(app);
    let mut child = app.spawn()?;
    // An app that starts with a signal blocked may wait for it, so `run` must take it.
    block_only(&set_of([]));
    super::inherited_files::let_go();
    let app = Pid::from_child(&child);
    witness.iter().for_each(|own| own.watch(app.as_raw_pid()));
    let mut relay = Relay {
        app,
        inbox,
        witness,
        held: VecDeque::new(),
        was_asked_to_end: false,
    };
    relay.until_the_app_ends();
    take_signals_back();
    let status = child.wait()?;
    let was_ended = status.signal().is_some_and(|own| ENDING.contains(&own));
    Ok((status, relay.was_asked_to_end || was_ended))
}

struct Relay {
    app: Pid,
    inbox: Inbox,
    witness: Option<Witness>,
    /// The signals that seem to be for `run` alone, each with the time to pass it on.
    held: VecDeque<(Caught, Instant)>,
    was_asked_to_end: bool,
}

impl Relay {
    /// The app is not reaped here, so that its id stays its own for as long as we signal it.
    fn until_the_app_ends(&mut self) {
        let changes = WaitIdOptions::EXITED | WaitIdOptions::STOPPED;
        let look = changes | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        // The stop waits as a signal does, since a SIGCONT for the app may be on its way.
        let mut time_to_stop = None;
        loop {
            self.read_signals();
            self.pass_on_due_signals();
            match waitid(WaitId::Pid(self.app), look)
                .map(|own| own.map(|own| own.stopping_signal()))
            {
                Ok(None) => time_to_stop = None,
                Ok(Some(Some(signal))) => {
                    let time = *time_to_stop.get_or_insert_with(|| Instant::now() + GRACE);
                    if self.held.is_empty() && time <= Instant::now() {
                        self.stop_as_the_app_has(signal);
                        time_to_stop = Some(Instant::now() + GRACE);
                    }
                }
                Ok(Some(None)) | Err(_) => return self.read_signals(),
            }
            let next = self.held.front().map(|(_, time)| *time).or(time_to_stop);
            self.inbox
                .wait(next.map(|time| time.saturating_duration_since(Instant::now())));
        }
    }

    fn read_signals(&mut self) {
        let mut unread = VecDeque::new();
        loop {
            unread.extend(std::iter::from_fn(|| self.inbox.next()));
            let Some(signal) = unread.pop_front() else {
                return;
            };
            if self.is_about_run(&signal) {
                continue;
            }
            let number = signal.number();
            self.was_asked_to_end |= ENDING.contains(&number) && !was_ignored(number);
            self.held
                .retain(|(earlier, _)| !cancels(number, earlier.number()));
            if !self.has_reached_the_app(&signal) {
                self.held.push_back((signal, Instant::now() + GRACE));
            } else if number < libc::SIGRTMIN() {
                // The witness's one answer also covers repeats that have merged there meanwhile.
                unread.extend(std::iter::from_fn(|| self.inbox.next()));
                let is_repeat = |own: &Caught| own.number() == number;
                let repeats = Vec::from_iter(unread.iter().copied().filter(is_repeat));
                unread.retain(|own| !is_repeat(own));
                repeats
                    .iter()
                    .for_each(|own| _ = self.has_reached_the_app(own));
            }
        }
    }

    /// Whether it concerns `run`'s own children, limits or writes.
    fn is_about_run(&self, signal: &Caught) -> bool {
        let ours = [
            Some(getpid().as_raw_pid()),
            self.witness.as_ref().map(Witness::id),
        ];
        match signal.is_from_kernel() {
            true => matches!(signal.number(), SIGCHLD | libc::SIGXCPU),
            false => ours.contains(&Some(signal.sender())),
        }
    }

    /// Whether `signal` was for the whole job, so that the app has it without more help.
    fn has_reached_the_app(&self, signal: &Caught) -> bool {
        let is_for_all = match &self.witness {
            Some(witness) => witness.has_seen(signal),
            None => signal.is_from_kernel() && signal.number() != SIGHUP,
        };
        // An app that has made a group of its own would, alone, still lead the job's.
        if is_for_all && getpgrp() == getpid() && getpgid(Some(self.app)) == Ok(self.app) {
            signal.send_to(-self.app.as_raw_pid());
        }
        is_for_all
    }

    fn pass_on_due_signals(&mut self) {
        while let Some(&(signal, _)) = self
            .held
            .front()
            .filter(|(_, time)| *time <= Instant::now())
        {
            self.held.pop_front();
            // What the app sends to its parent is for the parent that it would have had.
            let is_apps = signal.sender() == self.app.as_raw_pid();
            let target = if is_apps { getppid() } else { Some(self.app) };
            if let Some(target) = target.filter(|_| !self.has_reached_the_app(&signal)) {
                signal.send_to(target.as_raw_pid());
            }
        }
    }

    /// Stops this process until it is continued, so that a shell sees the job as stopped.
    fn stop_as_the_app_has(&self, signal: i32) {
        let note = |is_so| {
            self.witness
                .iter()
                .for_each(|own| own.note_following_stop(is_so))
        };
        note(true);
        caught_signals::suffer(signal);
        note(false);
    }
}

/// Whether the kernel drops a waiting signal `earlier` when `later` is sent.
fn cancels(later: i32, earlier: i32) -> bool {
    let is_pair = |first, second| first == SIGCONT && SUSPENDING.contains(&second);
    is_pair(later, earlier) || is_pair(earlier, later)
}

/// Once the app has ended, a signal that ends or suspends a job is meant for `run`. The others
/// stay caught, so that they cannot change the status that the app has left.
fn take_signals_back() {
    for signal in ENDING.into_iter().chain(SUSPENDING) {
        if signal == SIGKILL || was_ignored(signal) {
            continue;
        }
        if is_init() && ENDING.contains(&signal) {
            let always = Arc::new(true.into());
            let _ = signal_hook::flag::register_conditional_shutdown(signal, 128 + signal, always);
        } else {
            // SAFETY: the default action needs no handler.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
    }
}

/// A container's first process is not ended by a signal's default action.
fn is_init() -> bool {
    std::process::id() == 1
}

/// The app's status. If a signal ended the app, the same one ends this process.
pub fn end_as(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or(1) as u8);
    };
    // Our core dump would overwrite the app's.
    let none = Rlimit {
        current: Some(0),
        maximum: Some(0),
    };
    let _ = setrlimit(Resource::Core, none);
    caught_signals::suffer(signal);
    ExitCode::from(128 + signal as u8)
}
