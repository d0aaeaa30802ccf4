//! What export, import, push and pull have in common.

use std::collections::BTreeSet;
use std::fmt;
use std::num::NonZeroUsize;
use std::sync::Mutex;

use super::report::EntryOutcome;
use crate::Cache;
use crate::common::digest::Key;
use crate::common::error::{Error, ErrorKind, Result};
use crate::common::pool;
use crate::engine::Engine;
use crate::entry::Entry;
use crate::host::mutex::lock;
use crate::record::Record;
use crate::store::folder::{Kind, Store};
use crate::store::signing::SigningKey;
use crate::store::tiers::NO_FOLDER;

/// Enough to hide a server's latency, and few enough to hold that many entries in memory.
const DEFAULT_JOBS: usize = 8;

/// Moves entries between the local folder and a bundle or the remote. [`Cache::transfer`] starts
/// one.
///
/// Two entries of one key merge, so no transfer loses code. What is sent is signed with the
/// cache's [signing key](crate::CacheBuilder::signing_key), and what arrives is checked against its
/// [trust](crate::CacheBuilder::trust).
///
/// ```no_run
/// let report = clstash::Cache::new().transfer().export("kernels.clstash")?;
/// println!("{} entries, {} bytes", report.copied, report.bytes);
/// # Ok::<(), clstash::Error>(())
/// ```
#[must_use]
pub struct Transfer<'a> {
    cache: &'a Cache,
    pub(super) app: Option<ChosenApp>,
    pub(super) engine: &'a Engine,
    pub(super) jobs: usize,
    pub(super) forces: bool,
    pub(super) compresses: bool,
    pub(super) has_only_recipes: bool,
    prefixes: Vec<String>,
    on_progress: Box<dyn Fn(u64, u64) + Sync + 'a>,
    done: Mutex<u64>,
}

pub(super) struct ChosenApp {
    pub name: String,
    /// The error says which names there are.
    pub keys: Result<BTreeSet<Key>>,
}

impl Cache {
    /// How many local entries hold code that is still to be uploaded to the remote. The next
    /// process that has the signing key sends them, and so does a push.
    pub fn unsent_entries(&self) -> u64 {
        #[cfg(feature = "http")]
        return self.engine.tiers.count_unsent() as u64;
        #[cfg(not(feature = "http"))]
        0
    }

    /// Starts an export, import, push or pull.
    pub fn transfer(&self) -> Transfer<'_> {
        Transfer {
            cache: self,
            app: None,
            engine: &self.engine,
            jobs: DEFAULT_JOBS,
            forces: false,
            compresses: true,
            has_only_recipes: false,
            prefixes: Vec::new(),
            on_progress: Box::new(|_, _| {}),
            done: Mutex::new(0),
        }
    }
}

impl<'a> Transfer<'a> {
    /// Moves only the entries whose keys start with `prefix`, or with that of another such call.
    /// The transfer fails with [`ErrorKind::NotFound`] if there is none.
    pub fn only(mut self, prefix: impl fmt::Display) -> Self {
        self.prefixes.push(prefix.to_string().to_ascii_lowercase());
        self
    }

    /// Moves only the entries of this [app](Cache::app). A push also leaves a list of them on the
    /// remote, so that a pull can take this name where the app has never run. The transfer fails
    /// with [`ErrorKind::NotFound`] if there is no such app.
    pub fn app(mut self, name: impl Into<String>) -> Self {
        let name = name.into();
        let keys = self.cache.app(&name).map(|app| app.keys);
        self.app = Some(ChosenApp { name, keys });
        self
    }

    /// How many entries are in flight at once. The default is 8.
    pub fn jobs(mut self, count: NonZeroUsize) -> Self {
        self.jobs = count.get();
        self
    }

    /// Replaces what is at the other end: an entry, in place of merging with it, or a file that is no bundle.
    pub fn force(mut self, forces: bool) -> Self {
        self.forces = forces;
        self
    }

    /// Whether an export compresses its entries, as it does by default. A bundle that is read in
    /// place hits faster without.
    pub fn compress(mut self, compresses: bool) -> Self {
        self.compresses = compresses;
        self
    }

    /// Whether an export writes records in place of entries. They hold each app's sources in the
    /// order of their use and no code, and give its first start on any device a head start.
    pub fn recipes_only(mut self, has_only_recipes: bool) -> Self {
        self.has_only_recipes = has_only_recipes;
        self
    }

    /// Calls `callback` after each entry, with how many are done and how many there are.
    pub fn on_progress(mut self, callback: impl Fn(u64, u64) + Sync + 'a) -> Self {
        self.on_progress = Box::new(callback);
        self
    }

    pub(super) fn signer(&self) -> Result<Option<SigningKey>> {
        let path = self.engine.settings.signing_key.as_ref();
        path.map(SigningKey::open).transpose()
    }

    /// Those of `keys` that were asked for.
    pub(super) fn choose(&self, mut keys: Vec<Key>) -> Result<Vec<Key>> {
        if let Some(Err(error)) = self.app.as_ref().map(|app| &app.keys) {
            return Err(Error::new(error.kind(), error.message()));
        }
        keys.retain(|key| self.is_chosen(key));
        let is_unmatched = |prefix: &&String| !keys.iter().any(|key| starts_with(key, prefix));
        match self.prefixes.iter().find(is_unmatched) {
            Some(prefix) => Err(Error::new(
                ErrorKind::NotFound,
                format!("no entry's key starts with {prefix:?}"),
            )),
            None => Ok(keys),
        }
    }

    /// A program that has no key here is chosen only along with all others.
    pub(super) fn is_all_or_chosen(&self, key: Option<&Key>) -> bool {
        key.map_or(self.prefixes.is_empty(), |key| self.is_chosen(key))
    }

    fn is_chosen(&self, key: &Key) -> bool {
        let has_key = |app: &ChosenApp| app.keys.as_ref().is_ok_and(|own| own.contains(key));
        let has_prefix = self.prefixes.iter().any(|prefix| starts_with(key, prefix));
        (self.prefixes.is_empty() || has_prefix) && self.app.as_ref().is_none_or(has_key)
    }

    pub(super) fn local(&self) -> Result<&Store> {
        let local = self.engine.tiers.local();
        local.ok_or_else(|| Error::new(ErrorKind::Store, NO_FOLDER))
    }

    /// The chosen keys of the local folder, in order, and how many more are only recipes yet.
    pub(super) fn local_keys(&self) -> Result<(Vec<Key>, u64)> {
        let store = self.local()?;
        let keys = self.choose(
            store
                .list(Kind::Entry)?
                .iter()
                .map(|file| file.key)
                .collect(),
        )?;
        let mut pending = store.list(Kind::Pending)?;
        pending.retain(|file| self.is_chosen(&file.key) && keys.binary_search(&file.key).is_err());
        Ok((keys, pending.len() as u64))
    }

    /// The local entry under `key`, or why it cannot be sent.
    pub(super) fn read_local(&self, key: Key) -> Result<Entry, EntryOutcome> {
        let stored = self
            .local()
            .and_then(|store| Ok(store.open(Kind::Entry, &key)?));
        let stored = stored.map_err(|error| EntryOutcome::Rejected(error.to_string()))?;
        Entry::read(stored.ok_or(EntryOutcome::Gone)?.file, key).map_err(|damage| {
            EntryOutcome::Rejected(format!("the local entry is damaged: {damage}"))
        })
    }

    /// Stores an entry that arrived as `size` bytes.
    pub(super) fn receive(&self, entry: &Entry, size: u64) -> Result<EntryOutcome> {
        let tiers = &self.engine.tiers;
        if entry.signature.is_record() {
            let record = Record::read(entry.clone())?;
            return Ok(match tiers.adopt_record(&record)? {
                true => EntryOutcome::Recorded(record.programs.len(), size),
                false => EntryOutcome::KnownRecord,
            });
        } else if self.forces {
            tiers.write(Kind::Entry, entry)?;
        } else if !tiers.adopt(entry)? {
            return Ok(EntryOutcome::Unchanged);
        }
        Ok(EntryOutcome::Copied(size))
    }

    /// Rejects the entries that later ones have pushed out of the local folder.
    pub(super) fn check_kept(&self, outcomes: &mut [(Key, EntryOutcome)]) -> Result<()> {
        let store = self.local()?;
        let cap = bytesize::ByteSize(store.max_size());
        for (key, outcome) in outcomes {
            if matches!(outcome, EntryOutcome::Copied(_) | EntryOutcome::Unchanged)
                && !store.path(Kind::Entry, key).exists()
            {
                *outcome = EntryOutcome::Rejected(format!(
                    "it does not fit under the cap of {cap}: raise CLSTASH_MAX_SIZE"
                ));
            }
        }
        Ok(())
    }

    /// Does `work` for each of `keys`, some of `total`, in parallel and until one fails.
    /// The results are in order of key.
    pub(super) fn for_each<T: Send>(
        &self,
        keys: &[Key],
        total: usize,
        work: impl Fn(Key) -> Result<T> + Sync,
    ) -> Result<Vec<(Key, T)>> {
        let (done, on_progress) = (&self.done, &self.on_progress);
        let mut results = pool::try_map(NonZeroUsize::new(self.jobs), keys, |&key| {
            let result = work(key)?;
            let mut done = lock(done);
            *done += 1;
            on_progress(*done, total as u64);
            Ok::<_, Error>((key, result))
        })?;
        results.sort_unstable_by_key(|(key, _)| *key);
        Ok(results)
    }
}

fn starts_with(key: &Key, prefix: &str) -> bool {
    key.to_string().starts_with(prefix)
}

impl fmt::Debug for Transfer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transfer")
            .field("only", &self.prefixes)
            .finish_non_exhaustive()
    }
}
