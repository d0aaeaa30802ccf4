//! Statistics, as users see them.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use super::totals::Counts;
use crate::common::json::milliseconds;

/// The builds that went through a cache folder since it was made or its statistics were zeroed.
///
/// The counts include builds that the event log no longer holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// Builds that loaded a stored binary.
    pub hits: u64,
    /// Those hits after which the driver compiled all the same, as for a new work-group shape.
    pub hits_that_compiled: u64,
    /// Builds that compiled because no usable entry had their key.
    pub misses: u64,
    /// Builds that went around the cache.
    pub bypasses: u64,
    /// Those misses and bypasses that the compiler refused.
    pub failed: u64,
    /// The misses, by the [name](crate::Cause::name) of their cause.
    pub misses_by_cause: BTreeMap<String, u64>,
    /// The bypasses, by the [name](crate::Cause::name) of their cause.
    pub bypasses_by_cause: BTreeMap<String, u64>,
    /// The compile time that the hits saved; `saved_ms` in JSON.
    #[serde(rename = "saved_ms", with = "milliseconds")]
    pub saved_time: Duration,
}

impl From<Counts> for Stats {
    fn from(counts: Counts) -> Self {
        let sum = |causes: &BTreeMap<_, u64>| causes.values().copied().fold(0, u64::saturating_add);
        Self {
            hits: counts.hits,
            hits_that_compiled: counts.hits_that_compiled,
            misses: sum(&counts.misses),
            bypasses: sum(&counts.bypasses),
            failed: counts.failed,
            misses_by_cause: counts.misses,
            bypasses_by_cause: counts.bypasses,
            saved_time: Duration::from_micros(counts.saved_us),
        }
    }
}
