//! Header files on Windows.

use std::fs::{File, Metadata};
use std::io;
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};

use windows_sys::Win32::Storage::FileSystem::{
    FILE_BASIC_INFO, FileBasicInfo, GetFileInformationByHandleEx,
};

/// The real path, since some network and virtual drives give every file the same number.
pub(super) type Id = PathBuf;
pub(super) type Time = Option<i64>;

pub(super) fn id(path: &Path, _: &Metadata) -> Id {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

pub(super) fn changed(path: &Path, _: &Metadata) -> Time {
    let (file, mut times) = (open(path).ok()?, FILE_BASIC_INFO::default());
    let (buffer, size) = ((&raw mut times).cast(), size_of_val(&times) as u32);
    // SAFETY: the handle is open, and the buffer is of the type that is asked for.
    let found =
        unsafe { GetFileInformationByHandleEx(file.as_raw_handle(), FileBasicInfo, buffer, size) };
    (found != 0).then_some(times.ChangeTime)
}

pub(super) fn open(path: &Path) -> io::Result<File> {
    File::open(path)
}

pub(super) fn path_of(name: &[u8]) -> PathBuf {
    String::from_utf8_lossy(name).into_owned().into()
}
