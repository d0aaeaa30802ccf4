//! Header files on Unix.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

pub(super) type Id = (u64, u64);
pub(super) type Time = (i64, i64);

pub(super) fn id(_: &Path, metadata: &Metadata) -> Id {
    (metadata.dev(), metadata.ino())
}

pub(super) fn changed(_: &Path, metadata: &Metadata) -> Time {
    (metadata.ctime(), metadata.ctime_nsec())
}

/// Never waits, in case a pipe has just taken the file's place.
pub(super) fn open(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).custom_flags(libc::O_NONBLOCK).open(path)
}

pub(super) fn path_of(name: &[u8]) -> PathBuf {
    OsStr::from_bytes(name).into()
}
