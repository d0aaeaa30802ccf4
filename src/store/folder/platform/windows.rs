//! Files on Windows.
//!
//! It has no modes: a folder inherits its parent's access list, which is not examined. Its locks
//! bar reads and writes. And except on NTFS since Windows 10, a file that is open cannot be
//! replaced, and keeps its name after it is deleted; but it can be renamed.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, TryLockError};
use std::io;
use std::os::windows::fs::OpenOptionsExt as _;
use std::os::windows::io::AsRawHandle as _;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tempfile::TempDir;
use windows_sys::Win32::Foundation::{
    ERROR_ACCESS_DENIED, ERROR_LOCK_VIOLATION, ERROR_SHARING_VIOLATION,
};
use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, FILE_WRITE_ATTRIBUTES, GetFileInformationByHandle,
    LOCKFILE_EXCLUSIVE_LOCK, LOCKFILE_FAIL_IMMEDIATELY, LockFileEx, UnlockFile,
};
use windows_sys::Win32::System::IO::OVERLAPPED;
use windows_sys::Win32::System::Threading::GetCurrentThreadId;

use super::{Access, FileId};

/// The high half of the offset of the one byte that is locked. No file reaches it, so a lock
/// there bars nothing but other locks.
const LOCKED_BYTE: u32 = 1 << 30;

/// The pauses between tries. Virus scanners and indexers keep a new file to themselves briefly.
const PAUSES_MS: [u64; 7] = [1, 2, 5, 10, 30, 100, 250];

/// The system's own answer ignores `%LOCALAPPDATA%`, which users and CI set in order to move it.
pub(crate) fn moved_cache_folder() -> Option<PathBuf> {
    let local = PathBuf::from(std::env::var_os("LOCALAPPDATA")?);
    local.is_absolute().then(|| local.join(r"clstash\cache"))
}

pub(super) fn restrict_file(_: &mut OpenOptions, _: Access) {}

pub(super) fn restrict_folder(_: &mut DirBuilder, _: bool) {}

pub(crate) fn private_temp_dir(names: tempfile::Builder, parent: &Path) -> io::Result<TempDir> {
    names.tempdir_in(parent)
}

pub(crate) fn let_anyone_read(_: &File) -> io::Result<()> {
    Ok(())
}

pub(crate) fn anyone_can_write(_: &Metadata) -> bool {
    false
}

#[cfg(feature = "signing")]
pub(crate) fn anyone_has_access(_: &Metadata) -> bool {
    false
}

pub(crate) fn is_foreign(_: &Metadata) -> bool {
    false
}

/// Windows denies access to a folder in a file's place, and has many codes for a busy network.
pub(crate) fn may_pass(error: &io::Error) -> bool {
    error.raw_os_error().is_some() && error.kind() != io::ErrorKind::PermissionDenied
}

pub(crate) fn check_writable(folder: &Path) -> io::Result<()> {
    tempfile::tempfile_in(folder).map(drop)
}

pub(crate) fn check_file_size(_: u64) -> io::Result<()> {
    Ok(())
}

pub(crate) fn touch(file: &File) -> io::Result<()> {
    file.set_modified(SystemTime::now())
}

/// A handle that was opened for reading cannot set times, so this opens another.
pub(crate) fn touch_reader(_: &File, path: &Path) -> io::Result<()> {
    let mut options = OpenOptions::new();
    touch(&options.access_mode(FILE_WRITE_ATTRIBUTES).open(path)?)
}

/// A time of creation would not do: a new file inherits that of one which just had its name.
pub(crate) fn file_id(file: &File) -> io::Result<FileId> {
    let mut info = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: the handle is open.
    if unsafe { GetFileInformationByHandle(file.as_raw_handle(), &mut info) } == 0 {
        return Err(io::Error::last_os_error());
    }
    let index = u64::from(info.nFileIndexHigh) << 32 | u64::from(info.nFileIndexLow);
    Ok((info.dwVolumeSerialNumber.into(), index))
}

pub(crate) fn is_at(file: &File, path: &Path) -> bool {
    // Asking for no access gets past whoever shares none.
    let there = OpenOptions::new().access_mode(0).open(path);
    let same = |there: File| Ok(file_id(file)? == file_id(&there)?);
    there.and_then(same).unwrap_or(false)
}

/// A file that is open may not know that it is deleted, so one that has left `path` counts too.
pub(crate) fn is_deleted(file: &File, _: &Metadata, path: &Path) -> bool {
    !is_at(file, path)
}

pub(crate) fn rename(from: &Path, to: &Path) -> io::Result<()> {
    patiently(is_in_use, || match fs::rename(from, to) {
        Err(error) if is_in_use(&error) && to.is_file() => {
            let aside = match move_aside(to) {
                Err(gone) if gone.kind() == io::ErrorKind::NotFound => return Err(error),
                aside => aside?,
            };
            let renamed = fs::rename(from, to);
            let _ = match renamed.is_ok() || to.exists() {
                true => fs::remove_file(aside),
                false => fs::rename(aside, to),
            };
            renamed
        }
        renamed => renamed,
    })
}

pub(crate) fn remove(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    // Access is denied for good to another user's file, and eviction may meet hundreds of those.
    let is_passing = |error: &io::Error| code_of(error) == Some(ERROR_SHARING_VIOLATION);
    fs::remove_file(patiently(is_passing, || move_aside(path))?)
}

fn move_aside(path: &Path) -> io::Result<PathBuf> {
    let random = getrandom::u64().map_err(io::Error::other)?;
    let aside = path.with_file_name(aside_name(random));
    fs::rename(path, &aside).map(|()| aside)
}

fn aside_name(number: u64) -> String {
    format!("{number:016x}.deleted")
}

/// Deletes the files that a process moved aside just before it was killed, in `folder` and up to
/// `depth` folders below it.
pub(crate) fn finish_removals(folder: &Path, depth: u8) {
    for child in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = child.file_name().to_string_lossy().into_owned();
        let number = name.get(..16).and_then(|n| u64::from_str_radix(n, 16).ok());
        if depth > 0 && child.file_type().is_ok_and(|kind| kind.is_dir()) {
            finish_removals(&child.path(), depth - 1);
        } else if number.is_some_and(|number| name == aside_name(number)) {
            let _ = fs::remove_file(child.path());
        }
    }
}

fn patiently<T>(
    is_passing: fn(&io::Error) -> bool,
    mut attempt: impl FnMut() -> io::Result<T>,
) -> io::Result<T> {
    for pause in PAUSES_MS.map(Duration::from_millis) {
        match attempt() {
            Err(error) if is_passing(&error) => std::thread::sleep(pause),
            result => return result,
        }
    }
    attempt()
}

fn is_in_use(error: &io::Error) -> bool {
    matches!(
        code_of(error),
        Some(ERROR_ACCESS_DENIED | ERROR_SHARING_VIOLATION)
    )
}

fn code_of(error: &io::Error) -> Option<u32> {
    error.raw_os_error().map(i32::cast_unsigned)
}

pub(crate) fn try_lock(file: &File) -> Result<(), TryLockError> {
    lock(file, LOCKFILE_FAIL_IMMEDIATELY | LOCKFILE_EXCLUSIVE_LOCK)
}

pub(crate) fn try_lock_shared(file: &File) -> Result<(), TryLockError> {
    lock(file, LOCKFILE_FAIL_IMMEDIATELY)
}

fn lock(file: &File, flags: u32) -> Result<(), TryLockError> {
    let mut place = OVERLAPPED::default();
    place.Anonymous.Anonymous.OffsetHigh = LOCKED_BYTE;
    // SAFETY: the handle is open, and a call that fails at once does not keep `place`.
    if unsafe { LockFileEx(file.as_raw_handle(), flags, 0, 1, 0, &mut place) } != 0 {
        return Ok(());
    }
    let error = io::Error::last_os_error();
    Err(match code_of(&error) {
        Some(ERROR_LOCK_VIOLATION) => TryLockError::WouldBlock,
        _ => TryLockError::Error(error),
    })
}

pub(crate) fn unlock(file: &File) -> io::Result<()> {
    // SAFETY: the handle is open.
    match unsafe { UnlockFile(file.as_raw_handle(), 0, LOCKED_BYTE, 1, 0) } {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// Names the calling thread among all hosts, alike in every copy of this library.
pub(crate) fn thread_identity() -> Option<String> {
    let host = std::env::var_os("COMPUTERNAME").unwrap_or_default();
    // SAFETY: it takes no arguments.
    let thread = unsafe { GetCurrentThreadId() };
    Some(format!("{host:?} {} {thread}\n", std::process::id()))
}

/// Tells this machine from others that may share the folder.
pub(crate) fn host_identity() -> String {
    std::env::var("COMPUTERNAME").unwrap_or_default()
}
