//! The places where entries are found, nearest first, and the one where they are put.

mod bundles;
mod hints;
pub(crate) mod origins;
mod records;
#[cfg(feature = "http")]
pub(crate) mod remote;

use std::path::PathBuf;

use self::bundles::BundleTier;
pub(crate) use self::hints::Texts;
use crate::common::digest::Key;
use crate::common::error::{Error, ErrorKind, Result};
use crate::common::outcome::{Cause, Reason};
use crate::common::report::Reporter;
use crate::entry::{Entry, Level};
use crate::store::folder::{Kind, Lock, Ownership, Purpose, Store, StoreError, Wait};
use crate::store::settings::{Mode, Settings};

/// A verified entry, and where it lies.
pub(crate) struct Found {
    pub entry: Entry,
    /// The archive's file, if it has one of its own.
    pub path: Option<PathBuf>,
    /// For a person: "the local cache".
    pub place: String,
}

/// How far a search goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    /// This machine only: what a hit tries first, with no lock.
    ThisMachine,
    /// The remote too: what the holder of a key tries before it compiles.
    RemoteToo,
}

/// What came of [`Tiers::update`].
pub(crate) enum Updated {
    Stored(Box<Entry>),
    /// There was nothing to add, or no entry to add it to.
    Unchanged,
    /// Another process is merging. Only with [`Wait::No`].
    Busy,
}

pub(crate) struct Tiers {
    local: Option<Store>,
    read_only: Vec<Store>,
    bundles: Vec<BundleTier>,
    #[cfg(feature = "http")]
    remote: Option<remote::RemoteTier>,
    writes: bool,
    pub reporter: Reporter,
}

impl Tiers {
    pub fn new(settings: &Settings) -> Self {
        let store = |root: &PathBuf, ownership| {
            let mut store = Store::new(root.clone(), ownership, settings.max_size);
            store.reporter = Reporter(settings.log);
            store.is_cap_default = settings.is_cap_default;
            store
        };
        let (files, folders): (Vec<_>, Vec<_>) =
            settings.read_dirs.iter().partition(|path| path.is_file());
        Self {
            local: settings
                .dir
                .as_ref()
                .map(|root| store(root, settings.ownership)),
            read_only: folders
                .into_iter()
                .map(|root| store(root, Ownership::Named))
                .collect(),
            bundles: BundleTier::all(&files, settings),
            #[cfg(feature = "http")]
            remote: remote::RemoteTier::new(settings),
            writes: matches!(settings.mode, Mode::On | Mode::Refresh),
            reporter: Reporter(settings.log),
        }
    }

    /// Whether there is nowhere to look.
    pub fn is_empty(&self) -> bool {
        #[cfg(feature = "http")]
        if self.remote.is_some() {
            return false;
        }
        self.folders().next().is_none() && self.bundles.is_empty()
    }

    /// The local folder, in any mode.
    pub fn local(&self) -> Option<&Store> {
        self.local.as_ref()
    }

    /// The local folder, if the mode allows writing.
    pub fn writable(&self) -> Option<&Store> {
        self.local.as_ref().filter(|_| self.writes)
    }

    /// The local folder, for a caller whose job is to store.
    pub fn require_writable(&self) -> Result<&Store> {
        let why = match self.local {
            Some(_) => "the cache's mode allows no writing",
            None => NO_FOLDER,
        };
        self.writable()
            .ok_or_else(|| Error::new(ErrorKind::Store, why))
    }

    /// The local folder, then the read-only ones.
    pub fn folders(&self) -> impl Iterator<Item = &Store> {
        self.local.iter().chain(&self.read_only)
    }

    /// Offers each entry under `key` to `accept`, nearest first, until one is taken.
    /// Otherwise gives what was wrong with each place that should have had one.
    pub fn find<T>(
        &self,
        key: Key,
        reach: Reach,
        mut accept: impl FnMut(Found) -> Result<T, Reason>,
    ) -> Result<T, Vec<Reason>> {
        let mut troubles = Vec::new();
        let mut offer = |found: Result<Found, Reason>| {
            let accepted = found.and_then(&mut accept);
            accepted.map_err(|trouble| troubles.push(trouble)).ok()
        };
        let local = self
            .local()
            .and_then(|store| self.read(store, key).transpose());
        let far = || (reach == Reach::RemoteToo).then(|| self.download(key).transpose())?;
        let accepted = local
            .and_then(&mut offer)
            .or_else(|| self.read_only_entries(key).into_iter().find_map(&mut offer))
            .or_else(|| far().and_then(&mut offer));
        accepted.ok_or(troubles)
    }

    /// What each read-only folder and bundle has under `key`. The first also gets the others' code.
    fn read_only_entries(&self, key: Key) -> Vec<Result<Found, Reason>> {
        let in_folders = self.read_only.iter().map(|store| self.read(store, key));
        let in_bundles = self.bundles.iter().map(|bundle| bundle.read(key));
        let mut all = Vec::from_iter(in_folders.chain(in_bundles).filter_map(Result::transpose));
        let mut sound = all.iter_mut().flatten();
        if let Some(first) = sound.next() {
            sound.for_each(|other| _ = first.entry.merge(&other.entry));
        }
        all
    }

    fn read(&self, store: &Store, key: Key) -> Result<Option<Found>, Reason> {
        let opened = store
            .open(Kind::Entry, &key)
            .map_err(|error| self.complain(store, &error))?;
        let Some(stored) = opened else {
            return Ok(None);
        };
        let is_local = self.local().is_some_and(|local| std::ptr::eq(local, store));
        let place = match is_local {
            true => "the local cache".to_owned(),
            false => store.root().display().to_string(),
        };
        let entry = Entry::read(&stored.file, key).map_err(|damage| {
            Reason::new(
                Cause::Damaged,
                format!("the entry in {place} is damaged: {damage}"),
            )
        })?;
        if is_local && self.writes {
            store.touch(&stored);
        }
        let path = Some(store.path(Kind::Entry, &key));
        Ok(Some(Found { entry, path, place }))
    }

    /// Warns of a folder's trouble, once for the folder, and gives it as a reason.
    pub fn complain(&self, store: &Store, error: &StoreError) -> Reason {
        self.reporter.warn(&store.root().to_string_lossy(), error);
        let cause = match error {
            StoreError::Untrusted { .. } => Cause::Untrusted,
            StoreError::Io { .. } => Cause::NoFolder,
        };
        Reason::new(cause, error.to_string())
    }

    /// A sound entry or pending recipe of the local folder.
    pub fn local_entry(&self, kind: Kind, key: Key) -> Option<Entry> {
        let stored = self.local()?.open(kind, &key).ok()??;
        Entry::read(&stored.file, key).ok()
    }

    /// The local entry that a write would replace. `None` if there is none, or it is of no use.
    /// Fails on an error that may pass, since the entry may hold code that exists nowhere else.
    fn entry_to_replace(&self, key: Key) -> Result<Option<Entry>> {
        match self.require_writable()?.open(Kind::Entry, &key) {
            Ok(Some(stored)) => match Entry::read(&stored.file, key) {
                Err(damage) if damage.may_pass() => Err(damage.into()),
                read => Ok(read.ok()),
            },
            Err(error) if error.may_pass() => Err(error.into()),
            _ => Ok(None),
        }
    }

    /// The union of the entries under `key` on this machine.
    pub fn nearby(&self, key: Key) -> Option<Entry> {
        let mut union: Option<Entry> = None;
        let _ = self.find(key, Reach::ThisMachine, |found| {
            match &mut union {
                Some(union) => _ = union.merge(&found.entry),
                none => *none = Some(found.entry),
            }
            // Refusing each entry makes the search go on to the next tier.
            Err::<(), _>(Reason::new(Cause::Removed, ""))
        });
        union
    }

    /// Stores the union of `entry` and the local one, and says whether that added anything.
    pub fn put(&self, entry: &Entry) -> Result<bool> {
        let key = entry.key();
        let _lock = self
            .require_writable()?
            .lock(&key, Purpose::Merge, Wait::WhileAlive);
        let (union, is_new) = match self.entry_to_replace(key)? {
            Some(mut old) => {
                let is_new = old.merge(entry);
                (old, is_new)
            }
            None => (entry.clone(), true),
        };
        if is_new {
            self.write(Kind::Entry, &union)?;
        }
        Ok(is_new)
    }

    /// Changes the entry under `key`. One that lies in a read-only tier gets a local copy, and
    /// one that has been removed stays so.
    pub fn update(&self, key: Key, wait: Wait, change: impl FnOnce(&mut Entry)) -> Result<Updated> {
        let lock = self.require_writable()?.lock(&key, Purpose::Merge, wait);
        if matches!(lock, Lock::Busy) {
            return Ok(Updated::Busy);
        }
        let local = self.entry_to_replace(key)?;
        let mut others = self.read_only_entries(key).into_iter().flatten();
        let others = others.next().map(|found| found.entry);
        let mut both = local.clone().into_iter().chain(others);
        let Some(mut before) = both.next() else {
            return Ok(Updated::Unchanged);
        };
        both.for_each(|other| _ = before.merge(&other));
        let mut entry = before.clone();
        change(&mut entry);
        // Even with no change, the union may hold code that the local entry lacks. A hit reads only
        // the local one, so that is written too.
        if entry == before && local.is_none_or(|local| local.covers(&entry)) {
            return Ok(Updated::Unchanged);
        }
        self.write(Kind::Entry, &entry)?;
        Ok(Updated::Stored(entry.into()))
    }

    /// Writes an entry or a pending recipe over whatever is there.
    pub fn write(&self, kind: Kind, entry: &Entry) -> Result<()> {
        let store = self.require_writable()?;
        let bytes = entry.to_bytes(Level::Local).map_err(|damage| {
            Error::new(
                ErrorKind::Store,
                format!("the entry is too large to store: {damage}"),
            )
        })?;
        store.write(kind, &entry.key(), &bytes)?;
        hints::remember(store, entry);
        Ok(())
    }

    /// Stores an entry, as [`put`](Self::put) does. A recipe that waited
    /// to become that entry goes.
    pub fn adopt(&self, entry: &Entry) -> Result<bool> {
        let is_stored = self.put(entry)?;
        if is_stored {
            self.require_writable()?
                .remove(Kind::Pending, &entry.key())?;
        }
        Ok(is_stored)
    }
}

#[cfg(not(feature = "http"))]
impl Tiers {
    fn download(&self, _key: Key) -> Result<Option<Found>, Reason> {
        Ok(None)
    }
}

pub(crate) const NO_FOLDER: &str = "there is no cache folder: set HOME or CLSTASH_DIR";

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::new(ErrorKind::Store, error)
    }
}
