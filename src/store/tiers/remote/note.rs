//! What this machine last learned of the remote's entry, so that a hit need not ask.
//!
//! A note outlives its process, so the next one finishes what a killed one began.

use std::io::Read;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::link::{RemoteTier, Version};
use crate::common::digest::Key;
use crate::entry::Entry;
use crate::store::folder::{Kind, Store};

/// The longest time between two exchanges. For 10,000 busy nodes, that is under three small requests a
/// second for each program.
pub(super) const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

/// As long as a failed remote is left alone by default.
pub(super) const AFTER_FAILURE: Duration = Duration::from_secs(60);

#[derive(Serialize, Deserialize)]
pub(super) struct Note {
    /// The [fingerprint](Entry::fingerprint) of this machine's entry.
    pub ours: u64,
    /// That of a download which is about to be stored.
    arriving: Option<u64>,
    /// The version of the remote's object that this machine was level with. `None` after a failure.
    pub theirs: Option<Version>,
    /// How long after the note's writing the remote is asked again.
    pub pause: Duration,
    #[serde(skip)]
    pub age: Duration,
}

impl Note {
    pub fn new(ours: u64, theirs: Option<Version>, pause: Duration) -> Self {
        Self {
            ours,
            arriving: None,
            theirs,
            pause,
            age: Duration::ZERO,
        }
    }

    /// Whether `entry` has nothing that the note does not know of.
    pub fn describes(&self, entry: &Entry) -> bool {
        let fingerprint = entry.fingerprint();
        self.ours == fingerprint || self.arriving == Some(fingerprint)
    }

    /// To be called before `download` is stored. A hit takes no lock, so it may find the entry
    /// before the note that follows, and would download it again. This claims no version, since the
    /// storing may fail.
    pub fn expect(store: &Store, remote: &RemoteTier, download: &Entry) {
        let (key, arriving) = (download.key(), download.fingerprint());
        let old = Self::read(store, remote, key);
        let mut note = old.unwrap_or(Self::new(arriving, None, Duration::ZERO));
        (note.arriving, note.pause) = (Some(arriving), note.time_left().max(AFTER_FAILURE));
        note.write(store, remote, key);
    }

    pub fn time_left(&self) -> Duration {
        self.pause.saturating_sub(self.age)
    }

    pub fn read(store: &Store, remote: &RemoteTier, key: Key) -> Option<Self> {
        let file = store.open(Kind::Note, &name(remote, key)).ok()??.file;
        let written = file.metadata().and_then(|own| own.modified()).ok()?;
        let mut text = Vec::with_capacity(1024);
        file.take(1024).read_to_end(&mut text).ok()?;
        // A clock that was set back must not put off the next look for good.
        let age = SystemTime::now().duration_since(written);
        let age = age.unwrap_or_else(|ahead| ahead.duration());
        Some(Self {
            age,
            ..serde_json::from_slice(&text).ok()?
        })
    }

    /// A failure is ignored, since a lost note only costs one request.
    pub fn write(&self, store: &Store, remote: &RemoteTier, key: Key) {
        let text = serde_json::to_vec(self).unwrap_or_default();
        let _ = store.write(Kind::Note, &name(remote, key), &text);
    }
}

/// The note's name. The trust and the signing are part of it, since with other settings there may
/// be more to take or to give.
fn name(remote: &RemoteTier, key: Key) -> Key {
    let trust = remote.trust.as_ref().map(ToString::to_string);
    let signs = remote.signing_key.is_some();
    Key::of(format!(
        "{key} on {}, trusting {trust:?}, signing {signs}",
        remote.address
    ))
}
