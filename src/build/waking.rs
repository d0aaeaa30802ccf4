//! Letting a driver get ready for its first program while we make the key and read the entry.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, Builder};

use crate::cl::{Handle, Target};
use crate::host;

/// Does `build`. The first time, another thread meanwhile hands the driver an empty binary, if
/// that makes it open libraries which any program needs.
pub(super) fn while_driver_wakes<T>(target: &Target, build: impl FnOnce() -> T) -> T {
    static IS_AWAKE: AtomicBool = AtomicBool::new(false);
    let empty = target.driver.wakes_for;
    let Some(empty) = empty.filter(|_| !IS_AWAKE.swap(true, Ordering::Relaxed)) else {
        return build();
    };
    thread::scope(|scope| {
        let wake = || {
            drop(Handle::from_binaries(
                &target.context,
                &[(target.devices[0], empty)],
            ))
        };
        let _ = host::without_signals(|| Builder::new().spawn_scoped(scope, wake));
        build()
    })
}
