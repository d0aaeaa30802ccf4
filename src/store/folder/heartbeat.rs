//! Touches a lock file now and then, so that waiters can tell a long compile from a stopped process.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fmt, io, thread};

use super::platform;
use crate::host::{KeptFile, SideWork};

/// A thread that touches the file until this is dropped.
pub(super) struct Heartbeat {
    stop: Arc<AtomicBool>,
    _beating: SideWork,
}

impl Heartbeat {
    pub fn start(file: Arc<KeptFile>, interval: Duration) -> io::Result<Self> {
        let stop = Arc::new(AtomicBool::new(false));
        let stopped = Arc::clone(&stop);
        let _beating = SideWork::start("clstash-lock", move || {
            while !stopped.load(Ordering::Acquire) {
                let _ = file.get().and_then(platform::touch);
                thread::park_timeout(interval);
            }
        })?;
        Ok(Self { stop, _beating })
    }
}

impl Drop for Heartbeat {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Release);
    }
}

impl fmt::Debug for Heartbeat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Heartbeat")
    }
}
