//! Handing launch code back to a driver, as files in its own cache.

use std::fs;
use std::io::{self, Write};
use std::path::{Component, Path};
use std::time::SystemTime;

use crate::driver::CodeFolder;
use crate::store::folder::platform::{self, Access};

/// Puts each needed file where the driver looks for it, unless the driver has it already.
pub(crate) fn restore<'a>(
    folder: &dyn CodeFolder,
    files: impl IntoIterator<Item = (&'a str, &'a [u8])>,
) -> io::Result<()> {
    let is_inside = |name: &str| {
        let mut parts = Path::new(name).components();
        parts.all(|part| matches!(part, Component::Normal(_)))
    };
    for (name, bytes) in files.into_iter().filter(|(name, _)| is_inside(name)) {
        let path = folder.path_of(name);
        let is_there = match fs::symlink_metadata(&path) {
            Ok(there) if there.len() == bytes.len() as u64 || !there.is_file() => continue,
            // A power cut can leave a file short, and the driver would crash on it.
            Ok(_) if fs::read(&path).is_ok_and(|there| folder.is_sound(name, &there)) => continue,
            there => there.is_ok(),
        };
        if folder.is_sound(name, bytes) {
            write(&path, bytes, is_there)?;
        }
    }
    Ok(())
}

/// The file appears whole or not at all. Unlike PoCL, this does not wait for the disk.
fn write(path: &Path, bytes: &[u8], replaces: bool) -> io::Result<()> {
    let parent = path.with_file_name("");
    fs::create_dir_all(&parent)?;
    let mut file = tempfile::Builder::new()
        .prefix(TEMPORARY)
        .make_in(parent, |path| platform::open(path, Access::CreateNew))?;
    crate::host::quietly(|| file.write_all(bytes))?;
    // The earliest time marks the file as restored. Another process that shares the driver's cache
    // then does not take it for a compile.
    file.as_file().set_modified(SystemTime::UNIX_EPOCH)?;
    let placed = match replaces {
        true => file.persist(path),
        false => file.persist_noclobber(path),
    };
    match placed {
        Err(failed) if failed.error.kind() != io::ErrorKind::AlreadyExists => Err(failed.error),
        _ => Ok(()),
    }
}

/// Starts the name of a file that is being restored.
pub(super) const TEMPORARY: &str = ".clstash-";
