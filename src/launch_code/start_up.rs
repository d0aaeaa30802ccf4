//! The code that a driver compiles for itself: seconds of it when Mesa starts, and a tenth of one
//! for each of NVIDIA's contexts.
//!
//! It is no program's, and is needed before any is built. So a note keeps it, as a zip of the
//! driver's files.

use std::collections::BTreeMap;
use std::io::{Cursor, Read, Write};
use std::path::Path;
use std::time::SystemTime;

use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::restore::restore;
use crate::common::digest::Key;
use crate::driver::{self, StartUpCode};
use crate::store::folder::Kind;
use crate::store::tiers::Tiers;

/// Each release and model of machine adds about 350 KiB. Past this, the note starts afresh.
const MOST_BYTES: usize = 4 << 20;

fn note(code: &StartUpCode) -> Key {
    Key::of(format!("start-up code of {}", code.name))
}

/// Has the drivers of `app` use caches that code can be restored to, and restores what they need
/// at their start.
#[cfg(feature = "cli")]
pub(crate) fn prepare_app(tiers: &Tiers, app: &mut std::process::Command) {
    let prepare = |own: &driver::Driver| own.code.start_up_code(&own.code.prepare_app(app)?);
    (driver::all().filter_map(prepare)).for_each(|code| restore_one(tiers, &code));
}

/// Restores each driver's note to a worker's `cache`.
pub(crate) fn restore_all(tiers: &Tiers, cache: &Path) {
    let all = driver::all().filter_map(|driver| driver.code.start_up_code(cache));
    all.for_each(|code| restore_one(tiers, &code));
}

/// If this fails, the driver compiles.
pub(crate) fn restore_one(tiers: &Tiers, code: &StartUpCode) {
    let files = read(tiers, code).unwrap_or_default();
    let files = files.iter().map(|(name, own)| (&**name, &**own));
    let _ = restore(&*code.folder, files);
}

fn read(tiers: &Tiers, code: &StartUpCode) -> Option<BTreeMap<String, Vec<u8>>> {
    let mut folders = tiers.folders();
    let stored = folders.find_map(|store| store.open(Kind::Note, &note(code)).ok()?)?;
    let mut archive = ZipArchive::new(stored.file).ok()?;
    let (mut files, mut room) = (BTreeMap::new(), MOST_BYTES);
    for index in 0..archive.len() {
        let (member, mut bytes) = (archive.by_index(index).ok()?, Vec::new());
        let name = member.name().ok()?.into_owned();
        room -= member.take(room as u64).read_to_end(&mut bytes).ok()?;
        files.insert(name, bytes);
    }
    Some(files)
}

/// Adds to the note what the driver has written after `began`, while it built no program. Restored
/// files have the earliest time, and so are left out.
pub(crate) fn keep(tiers: &Tiers, code: &StartUpCode, began: SystemTime) -> Option<()> {
    let (store, folder) = (tiers.writable()?, &*code.folder);
    let written = |name: &String| folder.path_of(name).metadata()?.modified();
    let mut names = folder.list();
    names.retain(|name| written(name).is_ok_and(|time| time > began));
    let new = Some(folder.read(0, names)).filter(|own| !own.is_empty())?;
    let mut files = read(tiers, code).unwrap_or_default();
    let sizes = (files.values().map(Vec::len)).chain(new.iter().map(|own| own.bytes.len()));
    if sizes.sum::<usize>() > MOST_BYTES {
        files.clear();
    }
    files.extend(new.into_iter().map(|own| (own.name, own.bytes.to_vec())));
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        let options = SimpleFileOptions::default();
        archive.start_file(name, options).ok()?;
        archive.write_all(&bytes).ok()?;
    }
    let bytes = archive.finish().ok()?.into_inner();
    store.write(Kind::Note, &note(code), &bytes).ok()
}
