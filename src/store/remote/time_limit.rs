//! How long a server may take.

use std::time::{Duration, Instant};

use super::Failure;

/// The longest silence in bulk work.
const SILENCE: Duration = Duration::from_secs(10);

/// After [`SILENCE`], a bulk transfer must have averaged this many bytes a second.
const MIN_RATE: u32 = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TimeLimit {
    /// For work that holds up an app. All of it ends by this moment: signing in, the name lookup,
    /// redirects and the body.
    Until(Instant),
    /// For work that a person asked for. It may take as long as it keeps moving.
    Bulk,
}

impl TimeLimit {
    pub fn within(wait: Duration) -> Self {
        // A setting can name a longer time than an `Instant` holds.
        Self::Until(Instant::now() + wait.min(Duration::from_secs(365 * 86_400)))
    }

    /// How long a step that moves `bytes` may take from now.
    pub(super) fn time_for(self, bytes: usize) -> Result<Duration, Failure> {
        match self {
            Self::Until(end) => Some(end.saturating_duration_since(Instant::now()))
                .filter(|left| !left.is_zero())
                .ok_or_else(Failure::timeout),
            Self::Bulk => Ok(SILENCE + Duration::from_secs(bytes as u64) / MIN_RATE),
        }
    }
}
