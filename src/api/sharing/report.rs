//! What a transfer did.

use serde::Serialize;

use crate::common::digest::Key;
use crate::store::signing::PublicKey;

/// What a [`Transfer`](crate::Transfer) did. It is complete only if nothing was `rejected`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct TransferReport {
    /// How many entries were written at the other end.
    pub copied: u64,
    /// How many programs the records hold that were written at the other end.
    pub recipes: u64,
    /// The size of those entries and records as they travelled.
    pub bytes: u64,
    /// How many entries were left, because the other end's are as good.
    pub unchanged: u64,
    /// How many recipes were left out, because they have no binaries until they are finished.
    pub pending: u64,
    /// The entries that could not be moved, in order of key.
    pub rejected: Vec<Rejected>,
    /// Who signed what was exported, imported or pushed.
    pub signer: Option<PublicKey>,
}

/// An entry that a transfer could not move.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Rejected {
    /// The entry's key.
    pub key: Key,
    /// Why, for a person to read.
    pub reason: String,
}

/// What became of one entry.
pub(super) enum EntryOutcome {
    /// With its size as it travelled.
    Copied(u64),
    Unchanged,
    /// A record, with the number of its programs and its size.
    Recorded(usize, u64),
    KnownRecord,
    /// It was listed, but has been evicted or has expired since.
    Gone,
    Rejected(String),
}

impl TransferReport {
    pub(super) fn of(outcomes: impl IntoIterator<Item = (Key, EntryOutcome)>) -> Self {
        let mut report = Self::default();
        for (key, outcome) in outcomes {
            match outcome {
                EntryOutcome::Copied(size) => {
                    report.copied += 1;
                    report.bytes += size;
                }
                EntryOutcome::Recorded(programs, size) => {
                    report.recipes += programs as u64;
                    report.bytes += size;
                }
                EntryOutcome::Unchanged => report.unchanged += 1,
                EntryOutcome::KnownRecord | EntryOutcome::Gone => {}
                EntryOutcome::Rejected(reason) => report.rejected.push(Rejected { key, reason }),
            }
        }
        report
    }
}
