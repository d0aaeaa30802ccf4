//! The store and its journal, for this project's tests and benchmarks.

use std::io::{self, Read as _};
use std::path::PathBuf;
use std::time::Duration;

use crate::event::{self, Build, Event};
use crate::store::folder::{Kind, Lock, Ownership, Purpose, Rules, Store, Wait};
use crate::{Key, OutcomeKind};

/// A cache folder, driven as the engine drives it but with any bytes for entries.
pub struct RawStore(Store);

impl RawStore {
    /// The store at `root`, with a cap in bytes.
    pub fn new(root: PathBuf, max_size: u64) -> Self {
        Self(Store::new(root, Ownership::Named, max_size))
    }

    /// The key of some text.
    pub fn key(text: &str) -> Key {
        Key::of(text)
    }

    /// All that a hit asks of the store: open, read, mark as used and record. `None` if absent.
    ///
    /// Fails if the entry cannot be read.
    pub fn hit(&self, key: &Key) -> io::Result<Option<Vec<u8>>> {
        let Some(mut stored) = self.0.open(Kind::Entry, key)? else {
            return Ok(None);
        };
        let mut bytes = Vec::new();
        stored.file.read_to_end(&mut bytes)?;
        self.0.touch(&stored);
        self.record(key, OutcomeKind::Hit);
        Ok(Some(bytes))
    }

    /// All that a miss asks of the store: lock, write and record.
    ///
    /// Fails if the key cannot be locked or the entry cannot be written.
    pub fn store(&self, key: &Key, bytes: &[u8]) -> io::Result<()> {
        let lock = self.0.lock(key, Purpose::Compile, Wait::WhileAlive);
        if let Lock::Unavailable(why) = lock {
            return Err(io::Error::other(why));
        }
        self.write(key, bytes)?;
        self.record(key, OutcomeKind::Miss);
        Ok(())
    }

    /// Only writes an entry. Fails if it cannot.
    pub fn write(&self, key: &Key, bytes: &[u8]) -> io::Result<()> {
        Ok(self.0.write(Kind::Entry, key, bytes)?)
    }

    /// Removes an entry. Fails if it cannot.
    pub fn remove(&self, key: &Key) -> io::Result<bool> {
        Ok(self.0.remove(Kind::Entry, key)?)
    }

    /// The number of entries, by listing them. Fails if the folder cannot be listed.
    pub fn count(&self) -> io::Result<usize> {
        Ok(self.0.list(Kind::Entry)?.len())
    }

    /// Evicts down to a size, as `clstash gc` does. Fails if the folder cannot be listed.
    pub fn shrink_to(&self, bytes: u64) -> io::Result<usize> {
        let rules = Rules {
            max_size: Some(bytes),
            ..Rules::default()
        };
        Ok(self.0.collect(rules)?.removed.len())
    }

    /// The statistics. Fails if the journal cannot be read.
    pub fn stats(&self) -> io::Result<event::Stats> {
        event::stats(&self.0)
    }

    /// Only records an event of the usual size.
    pub fn record(&self, key: &Key, outcome: OutcomeKind) {
        let kind = event::Kind::Build(Build {
            outcome,
            cause: None,
            reason: "found in the local folder".into(),
            saved_time: Duration::from_micros(987_654),
            error: None,
        });
        let mut event = Event::new(kind).of("kernels/blur.cl", *key);
        event.devices = vec!["a device with a name of the usual length".into()];
        event::write(Some(&self.0), event);
    }
}
