//! From an entry to a program, with its launch code back in the driver's cache.

use std::collections::HashSet;

use super::place::Place;
use super::restore::restore;
use crate::common::error::Result;
use crate::common::report::Reporter;
use crate::driver::{Code, Files, Target, bases};
use crate::entry::Entry;
use crate::opencl::Handle;
use crate::recipe::Recipe;
use crate::store::settings::Settings;

/// A program, and the places where the driver will put what it compiles for it.
pub(crate) struct Loaded {
    pub handle: Handle,
    pub places: Vec<Place>,
}

impl From<Handle> for Loaded {
    fn from(handle: Handle) -> Self {
        let places = Vec::new();
        Self { handle, places }
    }
}

/// Loads a verified entry: its native code if that may be used, else its base.
pub(crate) fn load(
    entry: &Entry,
    recipe: &Recipe,
    target: &Target,
    settings: &Settings,
) -> Result<Loaded> {
    let (reporter, names, code) = (
        Reporter(settings.log),
        target.archive_names(),
        target.code(),
    );
    let native: Option<Vec<_>> = names.iter().map(|name| entry.native(name)).collect();
    let is_allowed = || settings.native_code && code.why_no_native_code(target).is_none();
    if let Some(native) = native.filter(|_| is_allowed()) {
        match target.load(recipe, &native) {
            Ok(handle) => return Ok(handle.into()),
            Err(error) => {
                let name = &entry.summary.name;
                let warning = format_args!("{name}: the driver refused native code: {error}");
                reporter.warn("native code refused", warning);
            }
        }
    }
    let bases = bases(entry, target)?.into_iter();
    let bases = Vec::from_iter(bases.map(|base| code.before_load(base)));
    let places = match recipe.is_executable() {
        true => restore_all(entry, target, &bases, reporter),
        false => Vec::new(),
    };
    let handle = target.load(recipe, &bases)?;
    Ok(Loaded { handle, places })
}

/// The files that the entry has for the kind of device at `index`, inside `base` or beside it.
pub(crate) fn files<'a>(
    entry: &'a Entry,
    code: &dyn Code,
    index: usize,
    base: &'a [u8],
) -> Files<'a> {
    let all = code
        .files_in(base)
        .into_iter()
        .chain(entry.launch_files(index));
    let mut seen = HashSet::new();
    all.filter(|(name, _)| seen.insert(*name)).collect()
}

/// Restores the entry's files for `binaries`, one for each kind of device, and gives the places to
/// collect from. A driver's cache that cannot be written costs a warning.
pub(crate) fn restore_all(
    entry: &Entry,
    target: &Target,
    binaries: &[impl AsRef<[u8]>],
    reporter: Reporter,
) -> Vec<Place> {
    let is_collectable = target.code().is_collectable();
    let place = |(index, binary): (usize, &[u8])| {
        let files = files(entry, target.code(), index, binary);
        // Finding the folder can take a while.
        if files.is_empty() && !is_collectable {
            return None;
        }
        let folder = target.code_folder(index, binary)?;
        if let Err(error) = restore(&*folder, files.iter().copied()) {
            let root = folder.root().display();
            let warning = format_args!("cannot restore code to {root}, so it is compiled: {error}");
            reporter.warn("restoring", warning);
        }
        is_collectable.then(|| Place::new(index, folder, files.iter().map(|(name, _)| *name)))
    };
    let binaries = binaries.iter().map(AsRef::as_ref).enumerate();
    binaries.filter_map(place).collect()
}
