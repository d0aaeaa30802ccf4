//! The remote as a tier: a build's lookup here, and what goes on behind a running app in [`exchange`].

mod app_lists;
mod exchange;
mod link;
mod note;
mod offer;
mod records;
mod unsent;

use std::fmt::Display;
use std::time::Duration;

pub(crate) use self::exchange::{Due, Exchanged, SETTLED, Upload};
pub(crate) use self::link::{Caller, RemoteEntry, RemoteTier, Version};
use self::note::{AFTER_FAILURE, LONGEST_PAUSE, Note};
pub(crate) use self::offer::Offered;
use super::{Found, Tiers};
use crate::common::digest::Key;
use crate::common::error::{Error, Result};
use crate::common::outcome::{Cause, Reason};
use crate::entry::Entry;
use crate::store::folder::{Kind, Store};
use crate::store::remote::{FailureKind, jitter};

/// What the reason for a miss says of a remote that could not be asked, or is not trusted.
pub const REMOTE_UNREAD: &str = "was not read";
pub(crate) const NO_TRUST: &str =
    "no signer is trusted: set CLSTASH_TRUST to the public keys to accept, or to `any`";

impl Tiers {
    pub fn remote(&self) -> Option<&RemoteTier> {
        self.remote.as_ref()
    }

    /// Whether a folder or a bundle here has an entry under `key`. A folder's is not verified.
    pub fn is_on_this_machine(&self, key: Key) -> bool {
        let has_file = |store: &Store| store.path(Kind::Entry, &key).exists();
        self.folders().any(has_file) || self.nearby(key).is_some()
    }

    /// The remote's entry under `key`, of which a local copy is kept.
    pub fn download(&self, key: Key) -> Result<Option<Found>, Reason> {
        self.download_or(key, |_| {})
    }

    /// Downloads an entry that no build has asked for yet. If the remote lacks it, no process here
    /// asks again for a minute. Trouble is left for the key's build to give as a reason.
    pub fn download_ahead(&self, key: Key) {
        let _ = self.download_or(key, |remote| {
            let note = Note::new(0, Some(Version::Absent), AFTER_FAILURE);
            (self.writable()).inspect(|store| note.write(store, remote, absence_of(key)));
        });
    }

    fn download_or(
        &self,
        key: Key,
        if_absent: impl FnOnce(&RemoteTier),
    ) -> Result<Option<Found>, Reason> {
        let Some(remote) = self.remote().filter(|_| !self.is_being_built(key)) else {
            return Ok(None);
        };
        let place = format!("the remote {}", remote.address);
        let unread = |why: &dyn Display| {
            self.warn_unread(remote, why);
            Reason::new(Cause::NoFolder, format!("{place} {REMOTE_UNREAD}: {why}"))
        };
        let trust = remote.trust.as_ref().ok_or_else(|| unread(&NO_TRUST))?;
        let absent = || Reason::new(Cause::NoFolder, format!("not on {place}"));
        let note = (self.local()).and_then(|store| Note::read(store, remote, absence_of(key)));
        if note.is_some_and(|own| !own.time_left().is_zero()) {
            return Err(absent());
        }
        let fetched = remote.fetch(key, trust, Caller::Build);
        let fetched = fetched.map_err(|failure| match failure.kind {
            FailureKind::NotAsked => {
                Reason::new(Cause::NoFolder, format!("{place} was not asked: {failure}"))
            }
            _ => unread(&failure),
        });
        let (entry, version) = match fetched? {
            (RemoteEntry::Entry { entry, .. }, sighting) => (*entry, sighting.version),
            (RemoteEntry::Nothing, _) => {
                if_absent(remote);
                return Err(absent());
            }
            (RemoteEntry::Rejected(Reason { cause, text }), _) => {
                let text = format!("the entry on {place} {text}");
                self.reporter.warn(&format!("{place} {cause:?}"), &text);
                return Err(Reason::new(cause, text));
            }
        };
        // A compile that is spared is worth the wait for its transfer.
        let saved = Duration::try_from_secs_f64(entry.summary.compile_ms / 1e3);
        remote.wait_budget.credit(saved.unwrap_or_default());
        let path = self.writable().and_then(|store| {
            let is_stored = self
                .keep_download(&entry, version, || self.adopt(&entry))
                .inspect_err(|error| self.warn_unkept(error))
                .ok()?;
            is_stored.then(|| store.path(Kind::Entry, &key))
        });
        Ok(Some(Found { entry, path, place }))
    }

    /// Runs `keep`, which stores `theirs`, and notes that the local entry holds all of it. If it
    /// holds more, an exchange stays due.
    pub fn keep_download<T>(
        &self,
        theirs: &Entry,
        version: Version,
        keep: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let Some((remote, store)) = self.remote().zip(self.writable()) else {
            return keep();
        };
        Note::expect(store, remote, theirs);
        let kept = keep()?;
        // Nodes that start together must not come back together.
        let note = Note::new(theirs.fingerprint(), Some(version), jitter(LONGEST_PAUSE));
        note.write(store, remote, theirs.key());
        Ok(kept)
    }

    /// The version that the local entry was last seen to hold all of, if it has not changed since.
    pub fn version_taken(&self, key: Key) -> Option<Version> {
        let note = Note::read(self.local()?, self.remote()?, key)?;
        let is_current = self.local_entry(Kind::Entry, key)?.fingerprint() == note.ours;
        note.theirs.filter(|_| is_current)
    }

    /// Whether a process here has just asked the remote for `key` in vain, and compiled. Those who
    /// waited for it would otherwise ask one after another, each with a deadline to spend.
    fn is_being_built(&self, key: Key) -> bool {
        let recipe = self
            .local()
            .and_then(|store| store.path(Kind::Pending, &key).metadata().ok());
        let age = recipe.and_then(|file| file.modified().ok()?.elapsed().ok());
        age.is_some_and(|age| age.as_secs() < 10)
    }

    fn warn_unread(&self, remote: &RemoteTier, why: &dyn Display) {
        let topic = format!("the remote {} was not read", remote.address);
        self.reporter.warn(&topic, format_args!("{topic}: {why}"));
    }

    fn warn_unkept(&self, error: &Error) {
        let warning = format_args!("no local copy of a remote entry was kept: {error}");
        self.reporter.warn("keeping remote entries", warning);
    }
}

/// Stands for `key` in the note that the remote has just been found to lack it.
fn absence_of(key: Key) -> Key {
    Key::of(format!("absence of {key}"))
}
