//! The app's process. To whoever started this one, it should seem to be the app.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::Arc;

use rustix::process::{
    Pid, Resource, Rlimit, Signal, WaitId, WaitIdOptions, kill_process, setrlimit, waitid,
};
use signal_hook::consts::*;
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use super::signals::{self, was_ignored};

const PASSED_ON: [i32; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM];

const STOPPING: [i32; 5] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGKILL];

/// Runs the app to its end, passing on the signals that this process is sent. Says too whether
/// somebody wanted it stopped.
pub fn run(app: &mut Command) -> io::Result<(ExitStatus, bool)> {
    // Were SIGCHLD ignored, the app's status would be lost.
    let mut signals = SignalsInfo::<WithRawSiginfo>::new(PASSED_ON.into_iter().chain([SIGCHLD]))?;
    signals::hand_down(app);
    let mut child = app.spawn()?;
    signals::unblock(&PASSED_ON);
    let (pid, stop) = (Pid::from_child(&child), signals.handle());
    let mut was_stopped = false;
    std::thread::scope(|scope| {
        scope.spawn(|| {
            // The app is left to be reaped below, so that its id is its own while we signal it.
            let ended = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            let _ = rustix::io::retry_on_intr(|| waitid(WaitId::Pid(pid), ended));
            stop.close();
        });
        for info in signals.forever().filter(|info| info.si_signo != SIGCHLD) {
            was_stopped |= STOPPING.contains(&info.si_signo) && !was_ignored(info.si_signo);
            // The terminal sends its keys' signals to the app as well.
            let is_key =
                info.si_code == libc::SI_KERNEL && matches!(info.si_signo, SIGINT | SIGQUIT);
            if let Some(signal) = Signal::from_named_raw(info.si_signo).filter(|_| !is_key) {
                let _ = kill_process(pid, signal);
            }
        }
    });
    // From here on a signal is meant for us, and stops the finishing.
    for signal in PASSED_ON.into_iter().filter(|&own| !was_ignored(own)) {
        let always = Arc::new(true.into());
        let _ = match is_init() {
            true => signal_hook::flag::register_conditional_shutdown(signal, 128 + signal, always),
            false => signal_hook::flag::register_conditional_default(signal, always),
        };
    }
    let status = child.wait()?;
    Ok((
        status,
        was_stopped || status.signal().is_some_and(|own| STOPPING.contains(&own)),
    ))
}

/// A container's first process cannot be ended by a signal of its own.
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
    if !is_init() {
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    ExitCode::from(128 + signal as u8)
}
