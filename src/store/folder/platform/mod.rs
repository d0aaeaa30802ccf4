//! The file operations that differ between systems.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(not(unix), path = "windows.rs")]
mod system;

use std::fs::{DirBuilder, File, Metadata, OpenOptions};
use std::io;
use std::path::Path;
use std::time::SystemTime;

pub(crate) use system::*;
use tempfile::NamedTempFile;

/// A volume, and a file's number on it.
pub(crate) type FileId = (u64, u64);

/// What a file is opened for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    /// Reading and writing a file that exists.
    Update,
    /// Reading and writing a file that is created if absent.
    Create,
    CreateNew,
    /// Appending to a file that exists.
    Append,
    CreateOrAppend,
}

/// Opens a file without ever waiting on a pipe, or writing through a symbolic link.
pub(crate) fn open(path: &Path, access: Access) -> io::Result<File> {
    let mut options = OpenOptions::new();
    // Network file systems want read access for a shared lock, and write access for a sole one.
    options.read(true);
    match access {
        Access::Read => &mut options,
        Access::Update => options.write(true),
        Access::Create => options.write(true).create(true),
        Access::CreateNew => options.write(true).create_new(true),
        Access::Append => options.append(true),
        Access::CreateOrAppend => options.append(true).create(true),
    };
    system::restrict_file(&mut options, access);
    options.open(path)
}

/// Gives a temporary file its lasting name. Its own `persist` would fail on Windows for a long
/// path, and over a file that is open.
pub(crate) fn persist(file: &mut NamedTempFile, path: &Path) -> io::Result<()> {
    rename(file.path(), path).map(|()| file.disable_cleanup(true))
}

/// The metadata of an open file; an error for a folder, a pipe or a device.
pub(crate) fn regular(file: &File) -> io::Result<Metadata> {
    let metadata = file.metadata()?;
    if metadata.is_file() {
        Ok(metadata)
    } else {
        Err(io::Error::other("it is not a regular file"))
    }
}

pub(crate) fn modified(metadata: &Metadata) -> SystemTime {
    metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH)
}

/// Creates a folder and those above it.
pub(crate) fn create_folders(path: &Path, private: bool) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    system::restrict_folder(&mut builder, private);
    builder.recursive(true).create(path)
}

/// Creates one folder, unless somebody else just did.
pub(crate) fn create_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    system::restrict_folder(&mut builder, false);
    match builder.create(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        result => result,
    }
}
