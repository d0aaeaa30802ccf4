//! The code that a driver compiles for itself when it starts: seconds of it, in Mesa's case.
//!
//! It is no program's, and is needed before any is built. So a note keeps it, and it is restored
//! only for a process that we start. The note is a zip of the driver's files.

use std::io::{Cursor, Read, Write};
use std::path::Path;

use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::place::Place;
use super::restore::restore;
use crate::common::digest::Key;
use crate::driver::Shaders;
use crate::store::folder::Kind;
use crate::store::tiers::Tiers;

const FLAVOUR: &str = "start-up";
/// Each release and model of machine adds about 350 KiB. Past this, the note starts afresh.
const MOST_BYTES: usize = 4 << 20;

fn note(shaders: &Shaders) -> Key {
    Key::of(format!("start-up code of {}", shaders.cache_name))
}

/// Has the drivers of `app` use caches that code can be restored to, and restores what they need
/// at their start.
#[cfg(feature = "cli")]
pub(crate) fn prepare_app(tiers: &Tiers, app: &mut std::process::Command) {
    for shaders in crate::driver::all().filter_map(|driver| driver.shaders()) {
        if let Some(folder) = (shaders.prepare_app)(app) {
            give(tiers, shaders, &folder);
        }
    }
}

/// Restores the note to the cache in `folder`. If that fails, the driver compiles.
pub(crate) fn give(tiers: &Tiers, shaders: &Shaders, folder: &Path) {
    let files = read(tiers, shaders).unwrap_or_default();
    let files = files.iter().map(|(name, bytes)| (&**name, &**bytes));
    let _ = restore(&*(shaders.cache_in)(folder, FLAVOUR), files);
}

fn read(tiers: &Tiers, shaders: &Shaders) -> Option<Vec<(String, Vec<u8>)>> {
    let mut folders = tiers.folders();
    let stored = folders.find_map(|store| store.open(Kind::Note, &note(shaders)).ok()?)?;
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

/// Keeps what is in a private cache in `folder`, whose driver has only started, if any of it is new.
pub(super) fn keep(tiers: &Tiers, shaders: &Shaders, folder: &Path) -> Option<()> {
    let mut files = Place::new(0, (shaders.cache_in)(folder, FLAVOUR), []).new_files();
    // Restoring gives a file the earliest time.
    let is_new = |(_, time): &(_, _)| *time > std::time::UNIX_EPOCH;
    files.iter().find(|file| is_new(file))?;
    let size: usize = files.iter().map(|(file, _)| file.bytes.len()).sum();
    files.retain(|file| size <= MOST_BYTES || is_new(file));
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (file, _) in files {
        let options = SimpleFileOptions::default();
        archive.start_file(file.name, options).ok()?;
        archive.write_all(&file.bytes).ok()?;
    }
    let bytes = archive.finish().ok()?.into_inner();
    let store = tiers.writable()?;
    store.write(Kind::Note, &note(shaders), &bytes).ok()
}
