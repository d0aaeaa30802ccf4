//! The code that a driver compiles for itself when it starts: seconds of it, in Mesa's case.
//!
//! It is no program's, and is needed before any is built. So a note keeps it, and it is restored
//! only for a process that we start. The note is a zip of the driver's files.

use std::io::{Cursor, Read, Write};
use std::path::Path;

use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::restore::restore;
use crate::common::digest::Key;
use crate::driver::{self, CodeFolder};
use crate::store::folder::Kind;
use crate::store::tiers::Tiers;

/// Each release and model of machine adds about 350 KiB. Past this, the note starts afresh.
const MOST_BYTES: usize = 4 << 20;

fn note(folder: &dyn CodeFolder) -> Key {
    let name = folder.root().file_name().unwrap_or_default();
    Key::of(format!("start-up code of {}", name.display()))
}

/// Has the drivers of `app` use caches that code can be restored to, and restores what they need
/// at their start.
#[cfg(feature = "cli")]
pub(crate) fn prepare_app(tiers: &Tiers, app: &mut std::process::Command) {
    for cache in driver::all().filter_map(|driver| driver.code.prepare_app(app)) {
        restore_all(tiers, &cache);
    }
}

/// Restores each driver's note to the cache at `cache`. If that fails, the driver compiles.
pub(crate) fn restore_all(tiers: &Tiers, cache: &Path) {
    for folder in driver::all().filter_map(|driver| driver.code.start_up_code(cache)) {
        let files = read(tiers, &*folder).unwrap_or_default();
        let _ = restore(&*folder, files.iter().map(|(name, own)| (&**name, &**own)));
    }
}

fn read(tiers: &Tiers, folder: &dyn CodeFolder) -> Option<Vec<(String, Vec<u8>)>> {
    let mut folders = tiers.folders();
    let stored = folders.find_map(|store| store.open(Kind::Note, &note(folder)).ok()?)?;
    let mut archive = ZipArchive::new(stored.file).ok()?;
    let (mut files, mut room) = (Vec::new(), MOST_BYTES);
    for index in 0..archive.len() {
        let (member, mut bytes) = (archive.by_index(index).ok()?, Vec::new());
        let name = member.name().ok()?.into_owned();
        room -= member.take(room as u64).read_to_end(&mut bytes).ok()?;
        files.push((name, bytes));
    }
    Some(files)
}

/// Keeps what is in a worker's `folder`, whose driver has only started, if any of it is new.
pub(crate) fn keep(tiers: &Tiers, folder: &(dyn CodeFolder + 'static)) -> Option<()> {
    // A driver may write from threads of its own.
    crate::host::wait_for_other_threads();
    // Restoring gives a file the earliest time.
    let written = |name: &String| folder.path_of(name).metadata()?.modified();
    let is_new = |name: &String| written(name).is_ok_and(|time| time > std::time::UNIX_EPOCH);
    let names = folder.list();
    names.iter().find(|name| is_new(name))?;
    let mut files = folder.read(0, names);
    let size: usize = files.iter().map(|file| file.bytes.len()).sum();
    files.retain(|file| size <= MOST_BYTES || is_new(&file.name));
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for file in files {
        let options = SimpleFileOptions::default();
        archive.start_file(file.name, options).ok()?;
        archive.write_all(&file.bytes).ok()?;
    }
    let bytes = archive.finish().ok()?.into_inner();
    let store = tiers.writable()?;
    store.write(Kind::Note, &note(folder), &bytes).ok()
}
