//! What is known before and after a visit to the remote. Without the `http` feature none is due.

use std::time::Duration;

/// Why a visit is due.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "http"), allow(dead_code))]
pub(crate) enum Due {
    /// This machine's entry has changed since the last visit.
    ByChange,
    /// The pause since the last visit is over.
    ByTime,
}

/// What came of a visit.
#[derive(Default)]
pub(crate) struct Visit {
    /// The time until the next visit.
    pub pause: Duration,
    /// False if none was due after all.
    pub has_asked: bool,
    /// Whether the local entry took code from the remote.
    pub has_gained: bool,
    /// Whether it offered code that the remote is not yet known to keep.
    pub is_unconfirmed: bool,
    /// Whether it uploaded the key's first object.
    pub has_created: bool,
    /// Whether another writer has been at the object since the last visit.
    pub has_met_others: bool,
}

impl Visit {
    pub fn after(pause: Duration) -> Self {
        Self {
            pause,
            ..Self::default()
        }
    }
}
