//! Sums of events, and the small files that keep them.

use std::collections::BTreeMap;
use std::io::{self, Read as _};
use std::path::Path;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::event::{self, CompiledAfter, milliseconds};
use crate::OutcomeKind;
use crate::store::folder::platform::{self, Access};
use crate::store::folder::{At as _, Store, if_present};

const LARGEST_FILE: u64 = 1 << 20;

type ByCause = BTreeMap<String, u64>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Counts {
    pub hits: u64,
    pub hits_that_compiled: u64,
    pub misses: ByCause,
    pub bypasses: ByCause,
    pub saved_us: u64,
}

/// The sum of the events that have left the log.
#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Totals {
    pub counts: Counts,
    /// How many bytes of a segment `counts` includes. A process may die between saving the totals
    /// and deleting the segment, and a late writer may then add to it.
    pub folded: BTreeMap<u64, u64>,
}

/// The part of an event that is counted.
#[derive(Deserialize)]
struct Counted {
    outcome: OutcomeKind,
    cause: Option<String>,
    #[serde(with = "milliseconds")]
    saved_ms: Duration,
}

impl Counts {
    pub fn add_records(&mut self, bytes: &[u8]) {
        let compiles = event::parse::<CompiledAfter>(bytes).count() as u64;
        self.hits_that_compiled = self.hits_that_compiled.saturating_add(compiles);
        for event in event::parse::<Counted>(bytes) {
            let cause = || event.cause.unwrap_or_else(|| "unknown".into());
            let count = match event.outcome {
                OutcomeKind::Hit => &mut self.hits,
                OutcomeKind::Miss => self.misses.entry(cause()).or_default(),
                OutcomeKind::Bypass => self.bypasses.entry(cause()).or_default(),
            };
            *count = count.saturating_add(1);
            let saved = u64::try_from(event.saved_ms.as_micros()).unwrap_or(u64::MAX);
            self.saved_us = self.saved_us.saturating_add(saved);
        }
    }

    /// What was added after `baseline`. One that is ahead belongs to a log that was deleted.
    pub fn since(self, baseline: &Self) -> Self {
        self.checked_sub(baseline).unwrap_or(self)
    }

    fn checked_sub(&self, other: &Self) -> Option<Self> {
        let subtract = |from: &ByCause, other: &ByCause| {
            let mut rest = from.clone();
            for (cause, count) in other {
                let left = rest.get_mut(cause)?;
                *left = left.checked_sub(*count)?;
            }
            rest.retain(|_, count| *count > 0);
            Some(rest)
        };
        Some(Self {
            hits: self.hits.checked_sub(other.hits)?,
            // The first release drops this count when it folds a segment.
            hits_that_compiled: self
                .hits_that_compiled
                .saturating_sub(other.hits_that_compiled),
            misses: subtract(&self.misses, &other.misses)?,
            bypasses: subtract(&self.bypasses, &other.bypasses)?,
            saved_us: self.saved_us.checked_sub(other.saved_us)?,
        })
    }
}

/// A file that is absent or damaged counts as zero: statistics are not worth failing for.
pub(super) fn load<T: DeserializeOwned + Default>(path: &Path) -> io::Result<T> {
    let mut bytes = Vec::new();
    let read = platform::open(path, Access::Read)
        .and_then(|file| file.take(LARGEST_FILE).read_to_end(&mut bytes));
    if_present(read).at("read", path)?;
    Ok(serde_json::from_slice(&bytes).unwrap_or_default())
}

pub(super) fn save(store: &Store, path: &Path, value: &impl Serialize) -> io::Result<()> {
    let bytes = serde_json::to_vec(value)?;
    Ok(store.replace(path, &bytes).at("write", path)?)
}
