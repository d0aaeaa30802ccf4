//! Letting a driver get ready for its first program while we make the key and read the entry.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{Builder, JoinHandle};

use crate::cl::{Context, Handle, drivers};
use crate::host;

/// A thread that hands the driver an empty binary. Dropping this waits for it, so it never
/// outlives the app's call.
pub(crate) struct Waking(Option<JoinHandle<()>>);

impl Waking {
    /// `None` unless this is the first program for a driver that is slow to take its first.
    pub fn start(context: &Arc<Context>) -> Option<Self> {
        static IS_AWAKE: AtomicBool = AtomicBool::new(false);
        let (api, device) = (context.api(), *context.devices().ok()?.first()?);
        let empty = drivers::of(&device.platform(api).ok()?.identity(api).ok()?).wakes_for?;
        if IS_AWAKE.swap(true, Ordering::Relaxed) {
            return None;
        }
        let context = context.clone();
        let wake = move || drop(Handle::from_binaries(&context, &[(device, empty)]));
        let thread = host::without_signals(|| Builder::new().spawn(wake));
        Some(Self(thread.ok()))
    }
}

impl Drop for Waking {
    fn drop(&mut self) {
        self.0.take().map(JoinHandle::join);
    }
}
