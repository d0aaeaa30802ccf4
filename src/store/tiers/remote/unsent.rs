//! Which entries wait to be uploaded.

use super::link::RemoteTier;
use crate::common::digest::Key;
use crate::store::folder::{Kind, Store};
use crate::store::tiers::Tiers;

impl Tiers {
    /// The remote and the local folder, if this machine uploads.
    fn uploading(&self) -> Option<(&RemoteTier, &Store)> {
        let remote = self.remote().filter(|own| own.signing_key.is_some());
        remote.zip(self.writable())
    }

    /// Whether this machine has a key, and so uploads.
    pub fn signs(&self) -> bool {
        self.uploading().is_some()
    }

    /// Notes on disk that the remote may lack some of this entry. False if this machine does not
    /// upload.
    pub fn mark_unsent(&self, key: Key) -> bool {
        let Some((remote, store)) = self.uploading() else {
            return false;
        };
        // This process still sends it, and so does the entry's next hit.
        if let Err(error) = store.mark_unsent(&remote.id(), &key) {
            let remark = format_args!("an entry was not marked as unsent: {error}");
            self.reporter.debug(remark);
        }
        true
    }

    /// Removes the mark, unless the entry has grown since its last exchange.
    pub fn mark_sent(&self, key: Key) {
        let Some((remote, store)) = self.uploading() else {
            return;
        };
        // A process stores first and marks afterwards, so in this order no growth goes unmarked.
        store.unmark_unsent(&remote.id(), &key);
        let entry = self.local_entry(Kind::Entry, key);
        if entry.is_some_and(|entry| self.has_changed_since_exchange(&entry)) {
            self.mark_unsent(key);
        }
    }

    /// The keys that are marked, if this machine uploads.
    pub fn unsent(&self) -> Vec<Key> {
        let marked = self.uploading().map(|(own, store)| store.unsent(&own.id()));
        marked.unwrap_or_default()
    }

    /// How many entries wait for the remote. It takes no key to ask.
    pub fn count_unsent(&self) -> usize {
        self.remote().zip(self.local()).map_or(0, |(own, store)| {
            let exists = |key: &&Key| store.path(Kind::Entry, key).exists();
            store.unsent(&own.id()).iter().filter(exists).count()
        })
    }

    /// Removes the mark of an entry that `push` has delivered.
    pub fn mark_pushed(&self, key: Key) {
        if let Some((remote, store)) = self.remote().zip(self.writable()) {
            store.unmark_unsent(&remote.id(), &key);
        }
    }
}
