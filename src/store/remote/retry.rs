//! Second chances: quick ones for an app, and patient ones for bulk work.

use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use super::{Failure, FailureKind};
use crate::host::mutex::lock;

const FIRST_PAUSE: Duration = Duration::from_millis(250);

/// The cap of AWS's own clients.
const MAX_PAUSE: Duration = Duration::from_secs(20);

/// How often a request of an app is tried, and the pause after its first failure. With 5% of
/// requests failing, four tries lose one in 160,000.
const QUICK_TRIES: u32 = 4;
const QUICK_PAUSE: Duration = Duration::from_millis(20);

/// Repeats `request` a few times within 140 ms, unless the server is silent or names a pause.
pub(crate) fn retry_quickly<T>(request: impl Fn() -> Result<T, Failure>) -> Result<T, Failure> {
    let may_pass = |failure: &Failure| {
        matches!(failure.kind, FailureKind::Passing | FailureKind::Throttled)
            && failure.retry_after.is_none()
    };
    for tries in 1..QUICK_TRIES {
        match request() {
            Err(failure) if may_pass(&failure) => {
                thread::sleep(jitter(QUICK_PAUSE * (1 << (tries - 1))));
            }
            result => return result,
        }
    }
    request()
}

/// The pauses of the jobs that share a server. When it asks one of them to slow down, all do.
#[derive(Default)]
pub(crate) struct Backoff {
    quiet_until: Mutex<Option<Instant>>,
}

impl Backoff {
    /// Repeats `request` after passing failures, pausing twice as long each time.
    pub fn retry<T>(&self, mut request: impl FnMut() -> Result<T, Failure>) -> Result<T, Failure> {
        let quiet_until = || lock(&self.quiet_until);
        let mut tries = 0;
        loop {
            let end = *quiet_until();
            if let Some(left) = end.and_then(|end| end.checked_duration_since(Instant::now())) {
                thread::sleep(left + jitter(FIRST_PAUSE));
            }
            let failure = match request() {
                Ok(done) => return Ok(done),
                Err(failure) => failure,
            };
            tries += 1;
            let Some(pause) = pause_after(&failure, tries) else {
                return Err(match tries {
                    1 => failure,
                    _ => failure.noting(&format!("tried {tries} times")),
                });
            };
            tracing::debug!(target: "clstash", "trying the remote again: {failure}");
            if failure.kind == FailureKind::Throttled {
                let mut end = quiet_until();
                *end = end.max(Some(Instant::now() + pause));
            } else {
                thread::sleep(pause);
            }
        }
    }
}

/// `None` if it is time to give up. S3 scales up while it throttles, so that gets half a minute.
fn pause_after(failure: &Failure, tries: u32) -> Option<Duration> {
    let most_tries = match failure.kind {
        FailureKind::Passing | FailureKind::TimedOut => 4,
        FailureKind::Throttled => 8,
        _ => 1,
    };
    let own = jitter(FIRST_PAUSE * (1 << (tries - 1)));
    (tries < most_tries).then(|| {
        own.max(failure.retry_after.unwrap_or_default())
            .min(MAX_PAUSE)
    })
}

/// Between half of `pause` and all of it, so that nodes which failed together do not return together.
pub(crate) fn jitter(pause: Duration) -> Duration {
    pause.mul_f64(0.5 + f64::from(getrandom::u32().unwrap_or(0)) / f64::from(u32::MAX) / 2.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pauses(failure: &Failure) -> Vec<Duration> {
        (1..)
            .map_while(|tries| pause_after(failure, tries))
            .collect()
    }

    #[test]
    fn throttling_is_outwaited_for_longer_than_an_outage_but_not_for_ever() {
        let mut throttled = Failure::new(FailureKind::Throttled, "503");
        let total: Duration = pauses(&throttled).iter().sum();
        assert!((15..32).contains(&total.as_secs()), "{total:?}");
        assert_eq!(pauses(&Failure::timeout()).len(), 3);
        assert_eq!(pauses(&Failure::setup("401")), []);

        throttled.retry_after = Some(Duration::MAX);
        assert_eq!(pauses(&throttled), [MAX_PAUSE; 7]);
    }
}
