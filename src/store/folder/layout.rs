//! Where each file lies, and which names are ours. A file with any other name is never deleted.
//!
//! ```text
//! CACHEDIR.TAG
//! v1/entries/<first two digits>/<key>.zip.gz
//! v1/pending/<key>.zip.gz
//! v1/records/<key>.zip.gz
//! v1/notes/<key>.note
//! v1/unsent/<remote>-<key>
//! v1/locks/<key>.compile  <key>.finish  <key>.merge  sweep.lock
//! v1/tmp/clstash-<random>.tmp
//! v1/running/  v1/jobs/
//! v1/journal/
//! v1/tally  v1/swept  v1/cap
//! ```

use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};

use super::{At as _, Kind, Listed, Purpose, StoreError, if_present, platform};
use crate::Key;

pub(super) const VERSION: &str = "v1";
/// The most folders between `v1` and a file of ours.
pub(super) const DEPTH: u8 = 2;
pub(super) const TAG: &str = "CACHEDIR.TAG";
const TEMPORARY_PREFIX: &str = "clstash-";
const TEMPORARY_SUFFIX: &str = ".tmp";
const SWEEP_LOCK: &str = "sweep.lock";

#[derive(Debug)]
pub(super) struct Layout {
    root: PathBuf,
    version: PathBuf,
}

impl Layout {
    pub fn new(root: PathBuf) -> Self {
        let version = root.join(VERSION);
        Self { root, version }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn version(&self) -> &Path {
        &self.version
    }

    pub fn folder(&self, kind: Kind) -> PathBuf {
        self.version.join(match kind {
            Kind::Entry => "entries",
            Kind::Pending => "pending",
            Kind::Record => "records",
            Kind::Note => "notes",
        })
    }

    pub fn shard(&self, key: &Key) -> PathBuf {
        self.folder(Kind::Entry).join(format!("{key:.2}"))
    }

    pub fn file(&self, kind: Kind, key: &Key) -> PathBuf {
        let folder = match kind {
            Kind::Entry => self.shard(key),
            Kind::Pending | Kind::Record | Kind::Note => self.folder(kind),
        };
        folder.join(format!("{key}{}", suffix(kind)))
    }

    pub fn locks(&self) -> PathBuf {
        self.version.join("locks")
    }

    pub fn key_lock(&self, key: &Key, purpose: Purpose) -> PathBuf {
        self.locks().join(match purpose {
            Purpose::Compile => format!("{key}.compile"),
            Purpose::Finish => format!("{key}.finish"),
            Purpose::Merge => format!("{key}.merge"),
        })
    }

    pub fn sweep_lock(&self) -> PathBuf {
        self.locks().join(SWEEP_LOCK)
    }

    pub fn temporaries(&self) -> PathBuf {
        self.version.join("tmp")
    }

    pub fn journal(&self) -> PathBuf {
        self.version.join("journal")
    }

    pub fn tally(&self) -> PathBuf {
        self.version.join("tally")
    }

    pub fn cap(&self) -> PathBuf {
        self.version.join("cap")
    }

    pub fn swept(&self) -> PathBuf {
        self.version.join("swept")
    }

    /// The files of a kind, in no order.
    pub fn list(&self, kind: Kind) -> Result<Vec<Listed>, StoreError> {
        let mut files = Vec::new();
        if kind == Kind::Entry {
            for (name, shard) in children(&self.folder(kind))? {
                if is_hex(&name, 2) && shard.path().is_dir() {
                    list_into(&mut files, kind, &shard.path(), &name)?;
                }
            }
        } else {
            list_into(&mut files, kind, &self.folder(kind), "")?;
        }
        Ok(files)
    }
}

fn suffix(kind: Kind) -> &'static str {
    match kind {
        Kind::Entry | Kind::Pending | Kind::Record => ".zip.gz",
        Kind::Note => ".note",
    }
}

fn list_into(
    files: &mut Vec<Listed>,
    kind: Kind,
    folder: &Path,
    prefix: &str,
) -> Result<(), StoreError> {
    files.extend(children(folder)?.iter().filter_map(|(name, child)| {
        let digits = name.strip_suffix(suffix(kind))?;
        if !is_hex(digits, 64) || !digits.starts_with(prefix) {
            return None;
        }
        let mut metadata = child.metadata().ok()?;
        if metadata.is_symlink() {
            metadata = fs::metadata(child.path()).ok()?;
        }
        metadata.is_file().then_some(Listed {
            kind,
            key: digits.parse().ok()?,
            size: metadata.len(),
            used: platform::modified(&metadata),
        })
    }));
    Ok(())
}

/// What a folder holds, by name; nothing if it is absent. No name of ours is outside UTF-8.
pub(crate) fn children(folder: &Path) -> Result<Vec<(String, DirEntry)>, StoreError> {
    let mut children = Vec::new();
    let listing = if_present(fs::read_dir(folder)).at("list", folder)?;
    for child in listing.into_iter().flatten() {
        let child = child.at("list", folder)?;
        children.push((child.file_name().to_string_lossy().into_owned(), child));
    }
    Ok(children)
}

pub(super) fn temporary() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder
        .prefix(TEMPORARY_PREFIX)
        .suffix(TEMPORARY_SUFFIX)
        .rand_bytes(12);
    builder
}

pub(super) fn is_temporary(name: &str) -> bool {
    name.starts_with(TEMPORARY_PREFIX) && name.ends_with(TEMPORARY_SUFFIX)
}

pub(super) fn is_lock(name: &str) -> bool {
    match name.split_once('.') {
        Some((key, "compile" | "finish" | "merge")) => is_hex(key, 64),
        _ => name == SWEEP_LOCK,
    }
}

fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'))
}
