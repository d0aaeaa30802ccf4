//! Letting a driver get ready for its first program while we make the key and read the entry.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::driver;
use crate::host::SideWork;
use crate::opencl::{Context, Handle};

/// Hands the driver an empty binary, if it is slow to take its first program and has had none.
pub(crate) fn wake_driver(context: &Arc<Context>) -> Option<SideWork> {
    static IS_AWAKE: AtomicBool = AtomicBool::new(false);
    let (api, device) = (context.api(), *context.devices().ok()?.first()?);
    let empty = driver::of(&device.platform(api).ok()?.identity(api).ok()?)
        .binaries
        .for_warm_up?;
    if IS_AWAKE.swap(true, Ordering::Relaxed) {
        return None;
    }
    let context = context.clone();
    let wake = move || drop(Handle::from_binaries(&context, &[(device, empty)]));
    SideWork::start("clstash", wake).ok()
}
