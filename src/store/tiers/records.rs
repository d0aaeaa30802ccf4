//! Finding and storing records. Only the local folder's are used as they are: one from any other
//! tier is first taken into it, as shipped.

use std::collections::BTreeSet;

use super::Tiers;
use crate::common::digest::{Digest, Key};
use crate::common::error::Result;
use crate::entry::{Entry, Level};
use crate::record::{Record, TELLING_PROGRAMS};
use crate::store::folder::{Kind, Lock, Purpose, Store, Wait};

impl Tiers {
    /// The key of the local record of an app whose first programs have these sources.
    pub fn find_record(&self, sources: &[Digest]) -> Option<Key> {
        let store = self.local()?;
        let noted = |source| store.read_note(&note(source))?.parse().ok();
        let candidates = |source: &Digest| [Some(Record::key_for(*source)), noted(*source)];
        let mut keys = sources.iter().flat_map(candidates).flatten();
        keys.find(|key| store.path(Kind::Record, key).exists())
    }

    /// A damaged record is as good as none.
    pub fn local_record(&self, key: Key) -> Option<Record> {
        read(self.local()?, key)
    }

    /// Takes in what read-only folders and bundles know of the apps that start with `source`.
    pub fn take_shipped_records(&self, source: Digest) {
        let key = Record::key_for(source);
        let in_folders = self.read_only.iter().filter_map(|store| read(store, key));
        let in_bundles = (self.bundles.iter())
            .filter_map(|bundle| Record::read(bundle.read(key).ok()??.entry).ok());
        for record in in_folders.chain(in_bundles) {
            let _ = self.adopt_record(&record);
        }
    }

    /// Merges a record from elsewhere into the local one, and says whether that added anything.
    pub fn adopt_record(&self, shipped: &Record) -> Result<bool> {
        self.update_record(shipped.key(), Wait::WhileAlive, |local| {
            let mut record = local.unwrap_or_else(|| shipped.emptied());
            Ok(record.add_shipped(shipped)?.then_some(record))
        })
    }

    /// Stores what `change` makes of the local record under `key`, and says whether it did.
    pub fn update_record(
        &self,
        key: Key,
        wait: Wait,
        change: impl FnOnce(Option<Record>) -> Result<Option<Record>>,
    ) -> Result<bool> {
        let store = self.require_writable()?;
        let lock = store.lock(&key, Purpose::Merge, wait);
        if matches!(lock, Lock::Busy) {
            return Ok(false);
        }
        let earlier = read(store, key);
        let is_new = earlier.is_none();
        let Some(record) = change(earlier)? else {
            return Ok(false);
        };
        if record.runs.iter().all(|run| run.compiles.is_empty()) {
            return Ok(store.remove(Kind::Record, &key)?);
        }
        let bytes = record.to_archive()?.to_bytes(Level::Local)?;
        store.write(Kind::Record, &key, &bytes)?;
        let text = key.to_string();
        let mut seen = BTreeSet::new();
        let sources = record
            .sources_of(&record.runs[0])
            .filter(|source| seen.insert(*source));
        for source in sources.take(TELLING_PROGRAMS) {
            let is_found = Record::key_for(source) == key
                || store.read_note(&note(source)).as_ref() == Some(&text);
            if !is_found {
                store.write(Kind::Note, &note(source), text.as_bytes())?;
            }
        }
        if is_new {
            store.trim_records(None);
        }
        Ok(true)
    }

    /// The sound records of the local folder, read one at a time.
    pub fn local_records(&self) -> Result<impl Iterator<Item = Record>> {
        let files = self.local().map(|store| store.list(Kind::Record));
        let files = files.transpose()?.into_iter().flatten();
        Ok(files.filter_map(|file| self.local_record(file.key)))
    }

    /// The records of the read-only folders and bundles.
    pub fn shipped_records(&self) -> Vec<Record> {
        let mut records = Vec::new();
        for store in &self.read_only {
            let files = store.list(Kind::Record).unwrap_or_default();
            records.extend(files.iter().filter_map(|file| read(store, file.key)));
        }
        for bundle in &self.bundles {
            let read = |key| Record::read(bundle.read(key).ok()??.entry).ok();
            records.extend(bundle.record_keys().into_iter().filter_map(read));
        }
        records
    }
}

fn read(store: &Store, key: Key) -> Option<Record> {
    let stored = store.open(Kind::Record, &key).ok()??;
    Record::read(Entry::read(stored.file, key).ok()?).ok()
}

/// The note that names the record in which this source is among the first.
fn note(source: Digest) -> Key {
    Key::of(format!("record with source {source}"))
}
