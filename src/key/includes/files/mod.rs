//! Looks at and reads header files, without ever waiting on a pipe or a device.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind, Read};
use std::mem::MaybeUninit;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::limits::MAX_SOURCE_SIZE;

/// What makes two paths the same file or folder.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Identity(system::Id);

/// Changes whenever a file is written to or replaced.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Stamp {
    pub identity: Identity,
    pub size: u64,
    modified: Option<SystemTime>,
    /// Unlike the time of modification, this cannot be set back.
    changed: system::Time,
}

impl Stamp {
    pub fn is_younger_than(&self, age: Duration) -> bool {
        let elapsed = self.modified.and_then(|time| time.elapsed().ok());
        elapsed.is_none_or(|elapsed| elapsed < age)
    }
}

/// The stamp of the file at a path, or `None` where a compiler would find none and search on.
#[allow(unexpected_cfgs)]
pub(super) fn look(path: &Path) -> io::Result<Option<Stamp>> {
    // Random names must not lead a fuzzer to the machine's own files.
    if cfg!(fuzzing) {
        return Ok(None);
    }
    match fs::metadata(path) {
        Ok(metadata) if metadata.is_file() => Ok(Some(stamp(path, &metadata))),
        Ok(metadata) if metadata.is_dir() => Ok(None),
        Ok(_) => Err(io::Error::other("it is not a regular file")),
        Err(error) => match error.kind() {
            // A folder that is closed to this process is closed to its compiler too.
            ErrorKind::NotFound
            | ErrorKind::NotADirectory
            | ErrorKind::InvalidFilename
            | ErrorKind::PermissionDenied => Ok(None),
            _ => Err(error),
        },
    }
}

pub(super) fn identity(path: &Path) -> Option<Identity> {
    Some(stamp_of(path)?.identity)
}

/// The stamp of the file or folder that a path leads to.
pub(super) fn stamp_of(path: &Path) -> Option<Stamp> {
    Some(stamp(path, &fs::metadata(path).ok()?))
}

/// As [`stamp_of`], but a link has a stamp of its own.
pub(super) fn stamp_of_entry(path: &Path) -> Option<Stamp> {
    Some(stamp(path, &fs::symlink_metadata(path).ok()?))
}

/// Whether `path` is one of clang's header maps, which `-I` takes in place of a folder.
pub(super) fn is_header_map(path: &Path) -> bool {
    let mut magic = [0; 4];
    matches!(look(path), Ok(Some(_)))
        && (system::open(path).and_then(|mut file| file.read_exact(&mut magic))).is_ok()
        && matches!(&magic, b"hmap" | b"pamh")
}

/// Reads a file that [`look`] found to have this size.
pub(super) fn read(path: &Path, size: u64) -> io::Result<Arc<[u8]>> {
    let size = usize::try_from(size).ok();
    let size = size.filter(|&size| size <= MAX_SOURCE_SIZE);
    let size = size.ok_or(ErrorKind::FileTooLarge)?;
    check_memory(size)?;
    let mut file = system::open(path)?;
    let mut bytes = zeroes(size);
    file.read_exact(Arc::make_mut(&mut bytes))?;
    if file.read(&mut [0])? > 0 {
        return Err(io::Error::other("it grew while it was read"));
    }
    Ok(bytes)
}

fn zeroes(size: usize) -> Arc<[u8]> {
    let mut bytes = Arc::new_uninit_slice(size);
    let room = Arc::get_mut(&mut bytes).expect("it has no other owner yet");
    crate::host::populate(room);
    room.fill(MaybeUninit::new(0));
    // SAFETY: every byte has just been written.
    unsafe { bytes.assume_init() }
}

/// Fails unless there is memory for a text of this size, and for the copies that working on it takes.
pub(super) fn check_memory(size: usize) -> io::Result<()> {
    const COPIES: usize = 4;
    const SMALL: usize = 4 << 20;
    match size > SMALL {
        true => crate::host::check_room(COPIES * size),
        false => Ok(()),
    }
}

fn stamp(path: &Path, metadata: &Metadata) -> Stamp {
    Stamp {
        identity: Identity(system::id(path, metadata)),
        size: metadata.len(),
        modified: metadata.modified().ok(),
        changed: system::changed(path, metadata),
    }
}

/// The path that a header's name stands for.
pub(super) fn path_of(name: &[u8]) -> PathBuf {
    system::path_of(name)
}

pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}
