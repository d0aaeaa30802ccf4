//! Sums of events, and the small files that keep them.

use std::collections::BTreeMap;
use std::io::{self, Read as _};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::format::{Event, Kind, parse_lines};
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
    pub failed: u64,
    pub saved_us: u64,
}

/// The sum of the events that have left the journal.
#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Totals {
    pub counts: Counts,
    /// How many bytes of a segment `counts` includes. A process may die between saving the totals
    /// and deleting the segment, and a late writer may then add to it.
    pub folded: BTreeMap<u64, u64>,
}

impl Counts {
    pub fn add_lines(&mut self, bytes: &[u8]) {
        self.add(parse_lines(bytes).flatten());
    }

    pub fn add(&mut self, events: impl Iterator<Item = Event>) {
        let add_one = |count: &mut u64| *count = count.saturating_add(1);
        for event in events {
            match event.kind {
                Kind::Build(build) => {
                    let cause = || build.cause.unwrap_or_else(|| "unknown".into());
                    add_one(match build.outcome {
                        OutcomeKind::Hit => &mut self.hits,
                        OutcomeKind::Miss => self.misses.entry(cause()).or_default(),
                        OutcomeKind::Bypass => self.bypasses.entry(cause()).or_default(),
                    });
                    if build.error.is_some() {
                        add_one(&mut self.failed);
                    }
                    let saved = u64::try_from(build.saved_time.as_micros()).unwrap_or(u64::MAX);
                    self.saved_us = self.saved_us.saturating_add(saved);
                }
                Kind::CompiledAfterHit { .. } => add_one(&mut self.hits_that_compiled),
                _ => {}
            }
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
            hits_that_compiled: self
                .hits_that_compiled
                .checked_sub(other.hits_that_compiled)?,
            failed: self.failed.checked_sub(other.failed)?,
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
