//! Handing launch code back to a driver, as files in its own cache.

use std::fs;
use std::io::{self, Write};
use std::path::{Component, Path};
use std::time::SystemTime;

use crate::driver::CodeFolder;
use crate::store::folder::platform::{self, Access};

/// Starts the name of a file that is being restored.
pub(super) const TEMPORARY: &str = ".clstash-";

/// Writes the files inside `binary` to the driver's cache. The driver would do the same, but would
/// wait for the disk after each, and would keep a damaged one.
#[cfg(feature = "layer")]
pub(crate) fn unpack(target: &crate::driver::Target, binary: &[u8]) -> Option<()> {
    let files = Some(target.code().files_in(binary)).filter(|own| !own.is_empty())?;
    restore_every(&*target.code_folder(0, binary)?, files).ok()
}

/// Restores those of `files` that a launch in this process may need.
pub(crate) fn restore<'a>(
    folder: &dyn CodeFolder,
    files: impl IntoIterator<Item = (&'a str, &'a [u8])>,
) -> io::Result<()> {
    let needed = files.into_iter().filter(|(name, _)| folder.is_needed(name));
    restore_every(folder, needed)
}

/// Puts each file where the driver looks for it, unless just those bytes are there already. A power
/// cut can leave a file of the right size full of zeros, and the driver would crash on it.
pub(super) fn restore_every<'a>(
    folder: &dyn CodeFolder,
    files: impl IntoIterator<Item = (&'a str, &'a [u8])>,
) -> io::Result<()> {
    let is_inside = |name: &str| {
        let mut parts = Path::new(name).components();
        parts.all(|part| matches!(part, Component::Normal(_)))
    };
    for (name, bytes) in files.into_iter().filter(|(name, _)| is_inside(name)) {
        let path = folder.path_of(name);
        let is_there = fs::symlink_metadata(&path).is_ok_and(|there| {
            let is_same = || fs::read(&path).is_ok_and(|there| there == bytes);
            !there.is_file() || (there.len() == bytes.len() as u64 && is_same())
        });
        if !is_there && folder.is_sound(name, bytes) {
            write(&path, bytes)?;
        }
    }
    Ok(())
}

/// The file appears whole or not at all. Unlike PoCL, this does not wait for the disk.
fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let parent = path.with_file_name("");
    platform::create_folders(&parent, true)?;
    let mut file = tempfile::Builder::new()
        .prefix(TEMPORARY)
        .make_in(parent, |path| platform::open(path, Access::CreateNew))?;
    crate::host::quietly(|| file.write_all(bytes))?;
    // The earliest time marks the file as restored. Another process that shares the driver's cache
    // then does not take it for a compile.
    file.as_file().set_modified(SystemTime::UNIX_EPOCH)?;
    platform::persist(&mut file, path)
}
