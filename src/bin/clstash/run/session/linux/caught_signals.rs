//! Catching every signal that `run` is sent, with its sender and its value.
//!
//! signal-hook is not used: it keeps only a few signals of each number, and refuses some numbers.

use std::ffi::{c_int, c_void};
use std::io::{self, PipeReader, Read};
use std::os::fd::AsRawFd;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::time::Duration;

use libc::*;

use super::inherited_signals::ALL;

/// The descriptor that the handler writes each signal's description to.
static INBOX: AtomicI32 = AtomicI32::new(-1);

/// A signal that has arrived.
#[derive(Clone, Copy)]
pub struct Caught(pub siginfo_t);

impl Caught {
    pub fn number(&self) -> c_int {
        self.0.si_signo
    }

    /// The id of the process that sent it, or 0 if the kernel did.
    pub fn sender(&self) -> pid_t {
        if self.is_from_kernel() {
            0
        } else {
            // SAFETY: a signal that a process sent has this field.
            unsafe { self.0.si_pid() }
        }
    }

    pub fn is_from_kernel(&self) -> bool {
        self.0.si_code > 0
    }

    /// Sends it on to `target`, with the value and the sender that `sigqueue` gave it.
    pub fn send_to(&self, target: pid_t) {
        // SAFETY: both calls only read their arguments.
        unsafe {
            match self.0.si_code {
                SI_QUEUE if target > 0 => {
                    _ = syscall(SYS_rt_sigqueueinfo, target, self.number(), &self.0)
                }
                _ => _ = kill(target, self.number()),
            }
        }
    }
}

/// The signals that have arrived and were not read yet.
pub struct Inbox(&'static PipeReader);

impl Inbox {
    /// Catches every signal from now on.
    pub fn open() -> io::Result<Self> {
        // Neither end is ever closed, since a handler may run at any time.
        let (reading, writing) = Box::leak(Box::new(io::pipe()?));
        rustix::io::ioctl_fionbio(&*reading, true)?;
        rustix::io::ioctl_fionbio(&*writing, true)?;
        // A burst of real-time signals must fit.
        // SAFETY: this only asks for a larger pipe.
        unsafe { fcntl(writing.as_raw_fd(), F_SETPIPE_SZ, 1 << 20) };
        INBOX.store(writing.as_raw_fd(), Relaxed);
        for signal in ALL {
            // SAFETY: the handler makes only system calls. Those signals that cannot be caught
            // are refused.
            unsafe {
                let mut action: sigaction = std::mem::zeroed();
                action.sa_sigaction = note as *const () as usize;
                action.sa_flags = SA_SIGINFO | SA_RESTART;
                sigfillset(&mut action.sa_mask);
                sigaction(signal, &action, null_mut());
            }
        }
        Ok(Self(reading))
    }

    /// Waits until a signal is there to be read, or for `limit`.
    pub fn wait(&self, limit: Option<Duration>) {
        let mut wanted = pollfd {
            fd: self.0.as_raw_fd(),
            events: POLLIN,
            revents: 0,
        };
        let limit = limit.map_or(-1, |limit| limit.as_millis() as c_int + 1);
        // SAFETY: it is given one description.
        unsafe { poll(&mut wanted, 1, limit) };
    }

    pub fn next(&mut self) -> Option<Caught> {
        let mut bytes = [0; size_of::<siginfo_t>()];
        self.0.read_exact(&mut bytes).ok()?;
        // SAFETY: the handler wrote these bytes from such a value.
        Some(Caught(unsafe {
            std::mem::transmute::<[u8; _], siginfo_t>(bytes)
        }))
    }
}

unsafe extern "C" fn note(signal: c_int, info: *mut siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes a whole description, and these calls are safe in a handler.
    unsafe {
        let is_fault = matches!(
            signal,
            SIGSEGV | SIGBUS | SIGILL | SIGFPE | SIGTRAP | SIGSYS
        );
        if is_fault && Caught(*info).is_from_kernel() {
            // The fault is our own. It comes again when the handler returns, and ends us.
            libc::signal(signal, SIG_DFL);
            return;
        }
        let error = *__errno_location();
        write(INBOX.load(Relaxed), info.cast(), size_of::<siginfo_t>());
        *__errno_location() = error;
    }
}

/// Lets `signal` do to this process what it does by default.
pub fn suffer(signal: c_int) {
    // SAFETY: the earlier action is put back as it was.
    unsafe {
        let (default, mut earlier) = (std::mem::zeroed(), std::mem::zeroed());
        sigaction(signal, &default, &mut earlier);
        raise(signal);
        sigaction(signal, &earlier, null_mut());
    }
}

/// The set of these signals.
pub fn set_of(signals: impl IntoIterator<Item = c_int>) -> sigset_t {
    // SAFETY: `sigemptyset` initialises the set.
    unsafe {
        let mut set = std::mem::zeroed();
        sigemptyset(&mut set);
        signals
            .into_iter()
            .for_each(|own| _ = sigaddset(&mut set, own));
        set
    }
}

/// Has this thread block `signals` and no others. Gives the ones that it blocked before.
pub fn block_only(signals: &sigset_t) -> sigset_t {
    let mut earlier = set_of([]);
    // SAFETY: both sets are initialised.
    unsafe { pthread_sigmask(SIG_SETMASK, signals, &mut earlier) };
    earlier
}
