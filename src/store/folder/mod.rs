//! A folder of files named by keys. It knows keys and bytes, and nothing of OpenCL.
//!
//! Reads take no lock and writes are atomic renames, so a reader sees a whole file or none. Locks
//! only save work: all of this stays correct without them. `docs/format.md` gives the layout.
//!
//! These races are tolerated, since none can give a wrong result:
//!
//! - Two waiters take over a stopped holder's lock at once, or it resumes: a spare compile.
//! - An entry is used or replaced between eviction's last look and its deletion: a miss.
//! - Writes land while an eviction ends or is stopped: the folder is past its cap until a later one.
//! - A writer dies: its file is uncounted, or its temporary file stays, until the daily sweep.
//! - Two processes update one note: a vaguer reason for a later miss.

mod cap;
mod collect;
mod error;
mod heartbeat;
mod layout;
mod lock;
mod lock_file;
pub(crate) mod platform;
mod setup;
mod tally;
#[cfg(test)]
mod tests;
#[cfg(feature = "http")]
mod unsent;
mod upkeep;
mod work;

use std::fs::File;
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::time::{Duration, SystemTime};

use tempfile::{NamedTempFile, TempDir};

use crate::Key;
use crate::common::report::{LogLevel, Reporter};
pub(crate) use collect::{Collected, Rules, Usage};
pub(crate) use error::{At, StoreError, if_present};

use layout::Layout;
pub(crate) use layout::children;
pub(crate) use lock::{Lock, Purpose, Wait};
pub(crate) use lock_file::{Attempt, LockFile};
use platform::Access;
pub(crate) use work::{WorkFolder, open_own, read_own};

/// Uses of one file within this time count as one, unless something was written in between.
const SAME_USE: Duration = Duration::from_secs(1);

/// Who chose the folder, which decides who may own it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Ownership {
    /// The default folder, which is not trusted if another user owns it.
    Private,
    /// A folder that the user named, which anybody may own.
    Named,
}

/// The kinds of file that a key can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    /// An archive with binaries.
    Entry,
    /// The recipe of an entry that waits to be finished; an archive too.
    Pending,
    /// What an app asked for. Records have limits of their own, so that they outlive eviction.
    Record,
    /// A small hint, which may be evicted. An empty one is a marker, such as the one that says
    /// that a driver's cache may hold wrong code, and stays until it is removed by name.
    Note,
}

/// An open file of the store. It stays whole even if it is replaced or evicted meanwhile.
#[derive(Debug)]
pub(crate) struct Stored {
    pub file: File,
    path: PathBuf,
    used: SystemTime,
}

/// A file of the store, as a listing saw it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Listed {
    pub kind: Kind,
    pub key: Key,
    pub size: u64,
    /// When it was last written or touched.
    pub used: SystemTime,
}

/// One cache folder.
#[derive(Debug)]
pub(crate) struct Store {
    layout: Layout,
    ownership: Ownership,
    max_size: u64,
    /// Whether nobody set `max_size`, so that a larger cap which the folder remembers holds.
    pub is_cap_default: bool,
    /// Warns when eviction fails, which fails no write.
    pub reporter: Reporter,
    /// Whether the root passed its latest check, which spares the journal a second one on a hit.
    root_trusted: AtomicBool,
}

impl Store {
    /// Touches no file. A relative `root` is fixed now, since apps change their working folder.
    pub fn new(root: PathBuf, ownership: Ownership, max_size: u64) -> Self {
        Self {
            layout: Layout::new(std::path::absolute(&root).unwrap_or(root)),
            ownership,
            reporter: Reporter(LogLevel::Off),
            max_size,
            is_cap_default: false,
            root_trusted: AtomicBool::new(false),
        }
    }

    pub fn root(&self) -> &Path {
        self.layout.root()
    }

    pub fn path(&self, kind: Kind, key: &Key) -> PathBuf {
        self.layout.file(kind, key)
    }

    /// Opens a file, with no lock and no write. `None` if it or the whole folder is absent.
    pub fn open(&self, kind: Kind, key: &Key) -> Result<Option<Stored>, StoreError> {
        if !self.check_root()? {
            return Ok(None);
        }
        let path = self.path(kind, key);
        let below_version = |folder: &&Path| *folder != self.layout.version();
        for folder in path.ancestors().skip(1).take_while(below_version) {
            if !self.check_folder(folder)? {
                return Ok(None);
            }
        }
        let Some(file) = if_present(platform::open(&path, Access::Read)).at("read", &path)? else {
            return Ok(None);
        };
        let metadata = platform::regular(&file).at("read", &path)?;
        self.check_trust(&path, &metadata)?;
        Ok(Some(Stored {
            file,
            path,
            used: platform::modified(&metadata),
        }))
    }

    /// The text of a note, up to 1 KiB of it.
    pub fn read_note(&self, key: &Key) -> Option<String> {
        let note = self.open(Kind::Note, key).ok()??;
        io::read_to_string(io::Read::take(note.file, 1024)).ok()
    }

    /// Marks a file as just used, so that eviction takes it last. Best effort.
    pub fn touch(&self, stored: &Stored) {
        // Age alone would not do: a burst of writes can turn over a small cache within any span.
        let recent = stored.used.elapsed().is_ok_and(|age| age < SAME_USE)
            && tally::last_write(&self.layout.tally()).is_some_and(|write| write < stored.used);
        if !recent {
            let _ = platform::touch_reader(&stored.file, &stored.path);
        }
    }

    /// Writes or replaces a file atomically, then evicts others if the store is past its cap.
    pub fn write(&self, kind: Kind, key: &Key, bytes: &[u8]) -> Result<(), StoreError> {
        self.prepare()?;
        let path = self.path(kind, key);
        let mut staged = self.stage(bytes).at("write", &path)?;
        // Eviction removes an empty shard, and may do so between our making it and the rename.
        for tries_left in (0..4).rev() {
            match kind {
                Kind::Entry => self.ensure_folder(&self.layout.shard(key))?,
                Kind::Record => self.ensure_folder(&self.layout.folder(kind))?,
                Kind::Pending | Kind::Note => {}
            }
            match platform::persist(&mut staged, &path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound && tries_left > 0 => {}
                result => {
                    result.at("write", &path)?;
                    break;
                }
            }
        }
        drop(staged);
        if kind != Kind::Record {
            self.after_write(kind, key, bytes.len() as u64);
        }
        Ok(())
    }

    /// Atomically writes a file that no key names, in a folder that exists.
    pub fn replace(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        platform::persist(&mut self.stage(bytes)?, path)
    }

    /// No fsync: readers verify what they read, so a power cut costs at most a miss.
    fn stage(&self, bytes: &[u8]) -> io::Result<NamedTempFile> {
        platform::check_file_size(bytes.len() as u64)?;
        let mut staged = layout::temporary().make_in(self.layout.temporaries(), |path| {
            platform::open(path, Access::CreateNew)
        })?;
        staged.as_file_mut().write_all(bytes)?;
        Ok(staged)
    }

    /// Removes a file, and says whether it was there.
    pub fn remove(&self, kind: Kind, key: &Key) -> Result<bool, StoreError> {
        if !self.check_root()? {
            return Ok(false);
        }
        let path = self.path(kind, key);
        let removed = if_present(platform::remove(&path)).at("remove", &path)?;
        Ok(removed.is_some())
    }

    /// All files of a kind, in order of their keys.
    pub fn list(&self, kind: Kind) -> Result<Vec<Listed>, StoreError> {
        if !self.check_root()? {
            return Ok(Vec::new());
        }
        let mut files = self.layout.list(kind)?;
        files.sort_unstable_by_key(|file| file.key);
        Ok(files)
    }

    /// A private scratch folder inside the cache. One that is left behind is swept after a day.
    pub fn temp_dir(&self) -> Result<TempDir, StoreError> {
        self.prepare()?;
        let parent = self.layout.temporaries();
        platform::private_temp_dir(layout::temporary(), &parent).at("write", &parent)
    }
}
