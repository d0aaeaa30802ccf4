//! Our threads in the app's process.
//!
//! While the app loads or closes a plugin, the dynamic linker's lock keeps new threads from
//! starting, and on Windows from ending too. A plugin may build and release programs just then,
//! or exit, so none of the app's calls may join a thread without asking [`threads_can_start`].

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::{Builder, JoinHandle, Thread};
use std::time::Duration;

use super::mutex::lock;
use super::system::{keep_loaded, without_signals};

/// A thread that has not begun by then is taken to wait for the caller's own library.
const TIME_TO_BEGIN: Duration = Duration::from_secs(5);

/// Starts a thread that takes none of the app's signals. Our code stays loaded from then on.
///
/// This takes the linker's lock, so hold none that a plugin's constructor could be waiting for.
pub(crate) fn spawn<T: Send + 'static>(
    builder: Builder,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    static IS_KEPT: AtomicBool = AtomicBool::new(false);
    if !IS_KEPT.swap(true, Ordering::Relaxed) {
        keep_loaded((&raw const IS_KEPT).cast());
    }
    without_signals(|| builder.stack_size(super::STACK_SIZE).spawn(work))
}

/// False if a new thread is kept waiting, as in a plugin's constructor.
pub(crate) fn threads_can_start() -> bool {
    if super::holds_linker_lock() {
        return false;
    }
    let (begin, has_begun) = mpsc::channel();
    let trial = spawn(Builder::new(), move || begin.send(()));
    trial.is_err() || has_begun.recv_timeout(TIME_TO_BEGIN).is_ok()
}

/// Optional work on a thread of its own. Dropping this waits for the work if it has begun, and
/// otherwise calls it off.
pub(crate) struct SideWork {
    /// Locked while the work is being done.
    work: Arc<Mutex<Option<Work>>>,
    thread: Thread,
    process: u32,
}

type Work = Box<dyn FnOnce() + Send>;

impl SideWork {
    pub fn start(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<Self> {
        let work = Arc::new(Mutex::new(Some(Box::new(work) as Work)));
        let shared = work.clone();
        let thread = spawn(Builder::new().name(name.into()), move || {
            let mut held = lock(&shared);
            held.take().map(|work| work())
        })?;
        Ok(Self {
            work,
            thread: thread.thread().clone(),
            process: std::process::id(),
        })
    }
}

impl Drop for SideWork {
    fn drop(&mut self) {
        // A forked child has no such thread, and may have inherited the lock.
        if self.process == std::process::id() {
            self.thread.unpark();
            lock(&self.work).take();
        }
    }
}
