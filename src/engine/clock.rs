//! Timing compiles so that the times of those that overlap add up to no more than has passed.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::host::mutex::lock;

static CLOCK: Mutex<Clock> = Mutex::new(Clock {
    running: 0,
    read_at: None,
    reading: Duration::ZERO,
});

/// It goes at 1/n of real time while n compiles run.
struct Clock {
    running: u32,
    read_at: Option<Instant>,
    reading: Duration,
}

impl Clock {
    fn read(&mut self, now: Instant, change: i32) -> Duration {
        let passed = self.read_at.replace(now).map(|then| now - then);
        self.reading += passed.unwrap_or_default() / self.running.max(1);
        self.running = self.running.saturating_add_signed(change);
        self.reading
    }
}

/// Gives the result of `compile`, and its share of the time.
pub(super) fn timed<T>(compile: impl FnOnce() -> T) -> (T, Duration) {
    let start = lock(&CLOCK).read(Instant::now(), 1);
    let result = compile();
    (result, lock(&CLOCK).read(Instant::now(), -1) - start)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_compiles_share_the_time() {
        let mut clock = Clock {
            running: 0,
            read_at: None,
            reading: Duration::ZERO,
        };
        let zero = Instant::now();
        let mut at = |second, change| clock.read(zero + Duration::from_secs(second), change);
        let (first_start, second_start) = (at(0, 1), at(2, 1));
        let (first, second) = (at(6, -1) - first_start, at(7, -1) - second_start);
        assert_eq!((first.as_secs(), second.as_secs()), (4, 3));
    }
}
