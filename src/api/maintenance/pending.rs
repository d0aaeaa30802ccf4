//! Entries that wait to be finished.

use crate::common::error::Result;
use crate::entry::{Entry, EntryState};
use crate::store::folder::Kind;
use crate::{Cache, Key};

/// An entry that waits to be finished.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PendingEntry {
    /// Its key.
    pub key: Key,
    /// The program's name.
    pub name: String,
    /// Whether the process that built it still runs, and so may launch it or finish it yet.
    pub in_use: bool,
}

impl Cache {
    /// The recipes that builds have left in the writable folder, in order of their keys. The time
    /// this takes does not grow with the number of finished entries.
    ///
    /// An imported entry has no such recipe, but may be [unfinished](EntryState::Unfinished)
    /// too: [`entries`](Self::entries) tells.
    ///
    /// # Errors
    /// If the folder is unreadable or not trusted.
    pub fn pending(&self) -> Result<Vec<PendingEntry>> {
        let Some(store) = self.engine.tiers.local() else {
            return Ok(Vec::new());
        };
        let files = store.list(Kind::Pending)?.into_iter();
        let recipes =
            files.filter_map(|file| self.engine.tiers.local_entry(Kind::Pending, file.key));
        let describe = |recipe: Entry| PendingEntry {
            key: recipe.key(),
            in_use: !self.engine.finisher.is_abandoned(&recipe),
            name: recipe.summary.name,
        };
        Ok(recipes.map(describe).collect())
    }

    /// Puts the driver's final code in the entry under `key`, with no app at hand, and gives the
    /// state that it reached. The work is done by the [helper](crate::CacheBuilder::helper), or
    /// else by the `clstash` command on the `PATH`. With a remote and a signing key, the entry
    /// is then uploaded.
    ///
    /// # Errors
    /// [`NotFound`](crate::ErrorKind::NotFound) if there is no such entry or its compile cannot
    /// be repeated, [`NoDevice`](crate::ErrorKind::NoDevice) if its device and driver are not
    /// here, and [`Store`](crate::ErrorKind::Store) if the helper fails or nothing can be stored.
    pub fn finish_entry(&self, key: Key) -> Result<EntryState> {
        self.engine.finisher.finish_stored(key)
    }
}
