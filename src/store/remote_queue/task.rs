//! One entry's place in the queue, and what follows its exchange.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::common::digest::Key;
use crate::store::remote::{Failure, jitter};
use crate::store::tiers::Tiers;
use crate::store::tiers::remote::{Exchanged, SETTLED, Upload};

/// An exchange that is further off is left to a later use of the entry.
const FURTHEST: Duration = Duration::from_secs(90);

/// How often the same code is sent, in case the server does not keep what it is sent.
const MOST_UPLOADS: u32 = 32;

/// After a failure, an upload is tried again this much later, and then at pauses that double. With
/// [`MOST_FAILURES`] that covers an outage of some minutes.
const AFTER_FAILURE: Duration = Duration::from_secs(2);
const MOST_FAILURES: u32 = 9;

/// What a task is for, from the least pressing to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Purpose {
    /// A later look, which nobody waits for.
    Watch,
    /// A look that is due now.
    Look,
    /// Sending after a failure, which nobody waits for.
    Retry,
    /// Checking that a racing writer has not replaced an upload.
    ReadBack,
    Send,
}

#[derive(Clone)]
pub(super) struct Task {
    pub tiers: Arc<Tiers>,
    pub key: Key,
    pub purpose: Purpose,
    pub time: Instant,
    /// Whether the time is only a pause for more code to gather, which a waiter may cut short.
    pub may_hurry: bool,
    /// Whether the remote's index may lack the key.
    pub is_unlisted: bool,
    read_backs_left: u32,
    uploads: u32,
    failures: u32,
    has_met_others: bool,
}

impl Task {
    pub fn new(tiers: &Arc<Tiers>, key: Key, sends: bool, pause: Duration) -> Self {
        Self {
            tiers: tiers.clone(),
            key,
            purpose: if sends { Purpose::Send } else { Purpose::Look },
            time: Instant::now() + pause,
            may_hurry: true,
            is_unlisted: false,
            read_backs_left: 0,
            uploads: 0,
            failures: 0,
            has_met_others: false,
        }
    }

    /// Whether the entry is marked as unsent for this task's sake.
    pub fn is_upload(&self) -> bool {
        self.purpose > Purpose::Look
    }

    /// Takes over what `other`, for the same entry, was to do.
    pub fn absorb(&mut self, other: &Self) {
        self.purpose = self.purpose.max(other.purpose);
        self.may_hurry |= other.may_hurry;
        self.time = self.time.min(other.time);
        self.is_unlisted |= other.is_unlisted;
        self.read_backs_left = self.read_backs_left.max(other.read_backs_left);
        self.uploads = self.uploads.min(other.uploads);
        self.has_met_others |= other.has_met_others;
    }

    /// The task that follows an exchange, if any. It keeps the entry's mark on disk in step.
    pub fn after(mut self, exchanged: &Exchanged) -> Option<Self> {
        let was_upload = self.is_upload();
        self.has_met_others |= exchanged.has_met_others;
        self.read_backs_left = match exchanged.upload {
            Upload::Sent | Upload::Raced => 1 + u32::from(self.has_met_others),
            Upload::Unconfirmed => self.read_backs_left.max(1),
            Upload::Needless => self.read_backs_left.saturating_sub(1),
        };
        // A second read-back is for the other racers, and they are over within a second or so.
        if exchanged.upload == Upload::Needless && exchanged.pause > SETTLED {
            self.read_backs_left = 0;
        }
        self.purpose = match exchanged.upload {
            Upload::Raced => Purpose::Send,
            _ if self.read_backs_left > 0 || self.is_unlisted => Purpose::ReadBack,
            _ => Purpose::Watch,
        };
        match self.is_upload() {
            true => _ = self.tiers.mark_unsent(self.key),
            false if was_upload => self.tiers.mark_sent(self.key),
            false => {}
        }
        let pause = match self.is_upload() {
            true => exchanged.pause.min(SETTLED),
            false => exchanged.pause,
        };
        self.uploads += u32::from(self.is_upload());
        (self.time, self.may_hurry) = (Instant::now() + pause, false);
        (pause <= FURTHEST && self.uploads < MOST_UPLOADS).then_some(self)
    }

    /// The task that follows a failure, if any. The mark on disk stays.
    pub fn after_failure(mut self, failure: &Failure) -> Option<Self> {
        let is_upload = self.is_upload();
        let pause = jitter(AFTER_FAILURE * (1 << self.failures));
        let pause = pause.max(failure.retry_after.unwrap_or_default());
        self.failures += 1;
        (self.purpose, self.may_hurry) = (Purpose::Retry, false);
        self.time = Instant::now() + pause.min(FURTHEST);
        (is_upload && self.failures < MOST_FAILURES).then_some(self)
    }
}
