//! Signals, descriptors and start-up on Unix.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::os::fd::FromRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::ptr::null_mut;

use libc::sigset_t;
use libloading::os::unix::Library;
use tracing::subscriber::NoSubscriber;

pub(super) type FileId = (u64, u64);

pub(super) fn file_id(file: &File) -> io::Result<FileId> {
    file.metadata().map(|data| (data.dev(), data.ino()))
}

/// When a file's content or attributes last changed. No program can set this time.
pub(crate) fn changed_at(file: &std::fs::Metadata) -> Option<std::time::Duration> {
    let (seconds, rest) = (file.ctime().try_into(), file.ctime_nsec().try_into());
    Some(std::time::Duration::new(seconds.ok()?, rest.ok()?))
}

/// Whether this process's user owns the file.
pub(crate) fn is_own(file: &std::fs::Metadata) -> bool {
    file.uid() == rustix::process::geteuid().as_raw()
}

/// Has handlers run around each `fork`, until this code is unloaded.
pub(crate) fn at_fork(before: extern "C" fn(), parent: extern "C" fn(), child: extern "C" fn()) {
    // SAFETY: the C library forgets the handlers of a library that is unloaded.
    unsafe { libc::pthread_atfork(Some(before), Some(parent), Some(child)) };
}

/// Keeps the library that holds `address` in memory, even after the app has closed it.
pub(crate) fn keep_loaded(address: *const c_void) {
    let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
    // SAFETY: the address is only compared. Its library is in use, so its name lives, and nothing
    // is loaded.
    unsafe {
        let mut info = std::mem::zeroed();
        if libc::dladdr(address, &mut info) != 0 {
            let path = CStr::from_ptr(info.dli_fname).to_bytes();
            // Only the program itself has a bare name, which would be searched for.
            if path.contains(&b'/') {
                let _ = Library::open(Some(OsStr::from_bytes(path)), flags);
            }
        }
    }
}

/// What a write raises on a pipe with no reader, and past `ulimit -f`. Either ends a C program.
const FROM_WRITES: [c_int; 2] = [libc::SIGPIPE, libc::SIGXFSZ];

/// Does `write`, whose failure then raises no signal in the app.
pub(crate) fn quietly<T>(write: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let _blocked = Blocked::new(&set_of(&FROM_WRITES));
    let were_pending = FROM_WRITES.map(is_pending);
    let result = write();
    let raised = match result.as_ref().map_err(io::Error::kind) {
        Err(io::ErrorKind::BrokenPipe) => Some(0),
        Err(io::ErrorKind::FileTooLarge) => Some(1),
        _ => None,
    };
    // One that was pending already is the app's, and ours has merged with it.
    if let Some(index) = raised.filter(|&i| !were_pending[i] && is_pending(FROM_WRITES[i])) {
        // SAFETY: the set is initialised. It returns at once, since the signal is this thread's.
        unsafe { libc::sigwait(&set_of(&FROM_WRITES[index..=index]), &mut 0) };
    }
    result
}

/// Does `spawn`, whose thread then takes none of the app's signals. An app that blocks one later,
/// to wait for it, would otherwise be killed through ours.
pub(super) fn without_signals<T>(spawn: impl FnOnce() -> T) -> T {
    let mut all = set_of(&[]);
    // SAFETY: the set is initialised.
    unsafe { libc::sigfillset(&mut all) };
    let _blocked = Blocked::new(&all);
    spawn()
}

/// Writes `text`, or loses it. No lock is taken, which a `fork` could leave held.
pub(crate) fn write_stderr(text: &str) {
    // SAFETY: the descriptor is never closed, and a write to a closed one only fails.
    let mut stream = ManuallyDrop::new(unsafe { File::from_raw_fd(libc::STDERR_FILENO) });
    let _ = quietly(|| stream.write_all(text.as_bytes()));
}

/// Does `work` where the files that it opens are its own, for work that the app did not ask for.
/// An app may close every descriptor at any moment, and ours would then name its next files.
///
/// `work` has standard error and no other descriptor of the process, so it must not call
/// a driver. Where the system cannot do this, `work` is done as it is.
pub(crate) fn with_own_descriptors(work: impl Fn() + Sync) {
    // An app's subscriber would be without its files. Such an app is in Rust, and closes only its own.
    let is_traced = !tracing::dispatcher::get_default(|own| own.is::<NoSubscriber>());
    let apart = || {
        super::linux::leave_descriptors();
        work();
    };
    std::thread::scope(|scope| {
        if is_traced
            || std::thread::Builder::new()
                .stack_size(super::STACK_SIZE)
                .spawn_scoped(scope, apart)
                .is_err()
        {
            work();
        }
    });
}

/// Holds the thread's earlier mask, and puts it back when dropped.
struct Blocked(sigset_t);

impl Blocked {
    fn new(signals: &sigset_t) -> Self {
        let mut earlier = set_of(&[]);
        // SAFETY: both sets are initialised.
        unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, signals, &mut earlier) };
        Self(earlier)
    }
}

impl Drop for Blocked {
    fn drop(&mut self) {
        // SAFETY: the set is initialised.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, null_mut()) };
    }
}

fn set_of(signals: &[c_int]) -> sigset_t {
    let mut set = MaybeUninit::zeroed();
    // SAFETY: `sigemptyset` initialises the set.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        for &signal in signals {
            libc::sigaddset(set.as_mut_ptr(), signal);
        }
        set.assume_init()
    }
}

fn is_pending(signal: c_int) -> bool {
    let mut pending = set_of(&[]);
    // SAFETY: the set is initialised.
    unsafe { libc::sigpending(&mut pending) == 0 && libc::sigismember(&pending, signal) == 1 }
}

/// Other threads still run while exit handlers do.
pub(crate) fn can_work_at_exit() -> bool {
    true
}
