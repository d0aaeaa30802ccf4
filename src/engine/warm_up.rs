//! Letting a driver get ready for its first program while we make the key and read the entry.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::driver;
use crate::host::SideWork;
use crate::opencl::{Context, Handle};

/// Hands the driver an empty binary, if it is slow to take its first and this is the process's first build.
pub(crate) fn wake_driver(context: &Arc<Context>) -> Option<SideWork> {
    static IS_AWAKE: AtomicBool = AtomicBool::new(false);
    if IS_AWAKE.swap(true, Ordering::Relaxed) {
        return None;
    }
    let (api, device) = (context.api(), *context.devices().ok()?.first()?);
    let empty = driver::of(&device.platform(api).ok()?.identity(api).ok()?)
        .binaries
        .for_warm_up?;
    let context = context.clone();
    let wake = move || drop(Handle::from_binaries(&context, &[(device, empty)]));
    SideWork::start("clstash", wake).ok()
}
