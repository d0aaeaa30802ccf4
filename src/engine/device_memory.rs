//! Keeping workers out of the way of an app's allocations on a GPU, where each holds a context.
//!
//! The runner keeps a share of the device's memory free for the app. Before the app has asked for
//! more than that in all, it has the workers ended.

#![cfg_attr(
    not(feature = "layer"),
    allow(dead_code, reason = "only the layer sees allocations")
)]

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use crate::host::mutex::lock;

type Stop = Arc<dyn Fn() + Send + Sync>;

static SEES_ALLOCATIONS: AtomicBool = AtomicBool::new(false);
/// Releases are not subtracted, so this errs on the safe side.
static ALLOCATED: AtomicU64 = AtomicU64::new(0);
static SHARE: AtomicU64 = AtomicU64::new(u64::MAX);
static STOP: Mutex<Option<Stop>> = Mutex::new(None);

/// Promises that [`before_allocation`] will be called for each of the app's allocations.
pub(crate) fn promise_to_tell() {
    SEES_ALLOCATIONS.store(true, Ordering::Relaxed);
}

pub(super) fn sees_allocations() -> bool {
    SEES_ALLOCATIONS.load(Ordering::Relaxed)
}

/// Has `stop` called before the app outgrows its `share`. False if it has already.
pub(super) fn guard(share: u64, stop: Stop) -> bool {
    *lock(&STOP) = Some(stop);
    SHARE.store(share, Ordering::SeqCst);
    let has_room = ALLOCATED.load(Ordering::SeqCst) <= share;
    if !has_room {
        SHARE.store(u64::MAX, Ordering::SeqCst);
    }
    has_room
}

/// Returns once no worker can be the reason why an allocation of this size fails.
pub(crate) fn before_allocation(bytes: u64) -> Option<()> {
    // A size that no device has must not make the sum wrap around.
    let bytes = bytes.min(1 << 44);
    let all = ALLOCATED
        .fetch_add(bytes, Ordering::SeqCst)
        .saturating_add(bytes);
    if all > SHARE.load(Ordering::SeqCst) {
        let stop = lock(&STOP).clone()?;
        stop();
        SHARE.store(u64::MAX, Ordering::SeqCst);
    }
    Some(())
}
