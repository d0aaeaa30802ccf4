//! Modes, owners and limits on Unix.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Timespec, Timestamps, UTIME_NOW};
use rustix::process::{Resource, geteuid, getrlimit};
use tempfile::TempDir;

use super::{Access, FileId};

// Under a umask of 0 the usual modes would make files that we then refuse to trust.
const FILE_MODE: u32 = 0o664;
const FOLDER_MODE: u32 = 0o775;
const PRIVATE_MODE: u32 = 0o700;

/// The usual answer already follows `XDG_CACHE_HOME` and `HOME`.
pub(crate) fn moved_cache_folder() -> Option<PathBuf> {
    None
}

pub(super) fn restrict_file(options: &mut OpenOptions, access: Access) {
    let links = match access {
        Access::Read => 0,
        _ => libc::O_NOFOLLOW,
    };
    options
        .mode(FILE_MODE)
        .custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY | links);
}

pub(super) fn restrict_folder(builder: &mut DirBuilder, private: bool) {
    builder.mode(if private { PRIVATE_MODE } else { FOLDER_MODE });
}

pub(crate) fn private_temp_dir(mut names: tempfile::Builder, parent: &Path) -> io::Result<TempDir> {
    names
        .permissions(Permissions::from_mode(PRIVATE_MODE))
        .tempdir_in(parent)
}

pub(crate) fn let_anyone_read(file: &File) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(0o644))
}

pub(crate) fn anyone_can_write(metadata: &Metadata) -> bool {
    metadata.mode() & 0o002 != 0
}

#[cfg(feature = "signing")]
pub(crate) fn anyone_has_access(metadata: &Metadata) -> bool {
    metadata.mode() & 0o006 != 0
}

/// Whether the owner is neither this user nor root.
pub(crate) fn is_foreign(metadata: &Metadata) -> bool {
    metadata.uid() != 0 && metadata.uid() != geteuid().as_raw()
}

pub(crate) fn may_pass(error: &io::Error) -> bool {
    use libc::{EIO, EMFILE, ENFILE, ENOMEM, ESTALE, ETIMEDOUT};
    let code = error.raw_os_error();
    matches!(
        code,
        Some(EIO | EMFILE | ENFILE | ENOMEM | ESTALE | ETIMEDOUT)
    )
}

pub(crate) fn check_writable(folder: &Path) -> io::Result<()> {
    Ok(rustix::fs::access(folder, rustix::fs::Access::WRITE_OK)?)
}

/// Fails if no file may grow to `size`. Trying it would raise SIGXFSZ, which ends the app.
pub(crate) fn check_file_size(size: u64) -> io::Result<()> {
    match getrlimit(Resource::Fsize).current {
        Some(limit) if size > limit => Err(io::Error::new(
            io::ErrorKind::FileTooLarge,
            format!("files are limited to {limit} bytes (`ulimit -f`)"),
        )),
        _ => Ok(()),
    }
}

/// Sets a file's time to the file system's "now", which unlike a given time needs no ownership.
pub(crate) fn touch(file: &File) -> io::Result<()> {
    let now = Timespec {
        tv_sec: 0,
        tv_nsec: UTIME_NOW,
    };
    let times = Timestamps {
        last_access: now,
        last_modification: now,
    };
    Ok(rustix::fs::futimens(file, &times)?)
}

pub(crate) fn touch_reader(file: &File, _: &Path) -> io::Result<()> {
    touch(file)
}

pub(crate) fn file_id(file: &File) -> io::Result<FileId> {
    file.metadata().map(|data| (data.dev(), data.ino()))
}

/// Whether `path` still names this file.
pub(crate) fn is_at(file: &File, path: &Path) -> bool {
    let same = |there: Metadata| Ok(file_id(file)? == (there.dev(), there.ino()));
    fs::metadata(path).and_then(same).unwrap_or(false)
}

pub(crate) fn is_deleted(_: &File, metadata: &Metadata, _: &Path) -> bool {
    metadata.nlink() == 0
}

/// Moves a file, over one that others may have open.
pub(crate) fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)
}

/// Deletes a file that others may have open. Its name is free at once.
pub(crate) fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
}

/// A removal is one step here, so none is left half done.
pub(crate) fn finish_removals(_: &Path, _: u8) {}

pub(crate) fn try_lock(file: &File) -> Result<(), TryLockError> {
    file.try_lock()
}

pub(crate) fn try_lock_shared(file: &File) -> Result<(), TryLockError> {
    file.try_lock_shared()
}

pub(crate) fn unlock(file: &File) -> io::Result<()> {
    file.unlock()
}

/// Names the calling thread among all hosts and containers, alike in every copy of this library.
pub(crate) fn thread_identity() -> Option<String> {
    let thread = std::fs::read_link("/proc/thread-self").ok()?;
    let namespace = std::fs::read_link("/proc/self/ns/pid").ok()?;
    let host = rustix::system::uname();
    Some(format!("{:?} {namespace:?} {thread:?}\n", host.nodename()))
}

/// Tells this machine, or this container, from others that may share the folder.
pub(crate) fn host_identity() -> String {
    let root = fs::metadata("/").map_or(0, |root| root.ino());
    format!("{:?} {root}", rustix::system::uname().nodename())
}
