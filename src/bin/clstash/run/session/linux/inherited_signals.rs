//! The signals as this process was given them, which is how the app must have them.

use std::ffi::c_int;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::ptr::null;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustix::process::{Signal, set_parent_process_death_signal};

/// Every signal, with the real-time ones.
pub const ALL: std::ops::RangeInclusive<c_int> = 1..=64;

/// One bit for each signal that was ignored when this process started.
static IGNORED: AtomicU64 = AtomicU64::new(0);

/// Rust's runtime ignores SIGPIPE before `main`, and undoes that for children. But systemd starts
/// every service with it ignored, and some rely on that.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn note() {
        for signal in ALL {
            // SAFETY: this only asks, and zeros are a valid description.
            let handler = unsafe {
                let mut action: libc::sigaction = std::mem::zeroed();
                libc::sigaction(signal, null(), &mut action);
                action.sa_sigaction
            };
            IGNORED.fetch_or(u64::from(handler == libc::SIG_IGN) << (signal - 1), Relaxed);
        }
    }
    note
};

pub fn was_ignored(signal: c_int) -> bool {
    IGNORED.load(Relaxed) >> (signal - 1) & 1 == 1
}

/// Has `app` ignore what this process was told to, and die of the SIGKILL that cannot be passed on.
pub fn hand_down(app: &mut Command) {
    // SAFETY: between `fork` and `exec` this makes only system calls.
    unsafe {
        app.pre_exec(|| {
            for signal in ALL.filter(|&own| was_ignored(own)) {
                libc::signal(signal, libc::SIG_IGN);
            }
            let _ = set_parent_process_death_signal(Some(Signal::KILL));
            Ok(())
        });
    }
}

/// A write of ours past `ulimit -f` then only fails, and the run still ends as the app does.
pub fn survive_size_limit() {
    if !was_ignored(libc::SIGXFSZ) {
        let _ = signal_hook::flag::register(libc::SIGXFSZ, Arc::default());
    }
}
