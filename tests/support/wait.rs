//! Waiting for a condition, which a test does in place of sleeping.

use std::thread;
use std::time::{Duration, Instant};

/// Far more than anything takes on a busy machine, and half of the longest wait for a lock.
const HANG: Duration = Duration::from_secs(300);

#[track_caller]
pub fn wait_until(what: &str, mut is_done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_done() {
        assert!(start.elapsed() < HANG, "hung waiting until {what}");
        thread::sleep(Duration::from_millis(3));
    }
}
