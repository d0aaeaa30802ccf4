//! From an entry to a program, with its launch code back in the driver's cache.

use std::borrow::Cow;
use std::collections::HashSet;

use super::place::Place;
use super::plan::objection;
use super::restore::restore;
use crate::common::error::{Error, ErrorKind, Result};
use crate::common::report::Reporter;
use crate::driver::Files;
use crate::driver::Target;
use crate::entry::Entry;
use crate::opencl::Handle;
use crate::recipe::Recipe;
use crate::recipe::options::{self, salt_option};
use crate::store::settings::Settings;

/// A program, and the places where the driver will put what it compiles for it.
pub(crate) struct Loaded {
    pub handle: Handle,
    pub places: Vec<Place>,
}

/// Loads a verified entry: its native code if that may be used, else its base.
pub(crate) fn load(
    entry: &Entry,
    recipe: &Recipe,
    target: &Target,
    settings: &Settings,
) -> Result<Loaded> {
    let (reporter, names) = (Reporter(settings.log), target.archive_names());
    let native: Option<Vec<_>> = names.iter().map(|name| entry.native(name)).collect();
    if let Some(native) = native.filter(|_| objection(target, settings).is_none()) {
        match load_binaries(recipe, target, &native) {
            Ok(handle) => {
                return Ok(Loaded {
                    handle,
                    places: Vec::new(),
                });
            }
            Err(error) => reporter.warn(
                "native code refused",
                format_args!(
                    "{}: the driver refused native code: {error}",
                    entry.summary.name
                ),
            ),
        }
    }
    let placed = placed_bases(entry, target)?;
    let bases = placed.iter().map(|base| (target.driver.before_load)(base));
    let bases: Vec<Cow<_>> = bases.collect();
    let places = match recipe.is_executable() {
        true => restore_all(entry, target, &bases, reporter),
        false => Vec::new(),
    };
    let handle = load_binaries(recipe, target, &bases)?;
    Ok(Loaded { handle, places })
}

/// The entry's binary for each kind of device.
pub(crate) fn bases<'a>(entry: &'a Entry, target: &Target) -> Result<Vec<&'a [u8]>> {
    let bases = target.kinds.iter().map(|kind| {
        let missing = || format!("it has no binary for {}", kind.name);
        let base = entry.binary(&kind.archive_name());
        base.ok_or_else(|| Error::new(ErrorKind::NoDevice, missing()))
    });
    bases.collect()
}

/// The bases as they are loaded. Code from before a refresh is restored to a folder apart, so that
/// it is never taken for new, and is not found again once the entry has dropped it.
pub(crate) fn placed_bases<'a>(entry: &'a Entry, target: &Target) -> Result<Vec<Cow<'a, [u8]>>> {
    let launches = target
        .driver
        .launches()
        .filter(|_| entry.has_earlier_code());
    let place =
        |base: &'a [u8]| launches.map_or(base.into(), |own| (own.with_side_folder)(base).into());
    Ok(bases(entry, target)?.into_iter().map(place).collect())
}

/// The files that the entry has for the kind of device at `index`, inside `base` or beside it.
pub(crate) fn files<'a>(
    entry: &'a Entry,
    target: &Target,
    index: usize,
    base: &'a [u8],
) -> Files<'a> {
    let inside = target.driver.launches().map(|own| (own.files_in)(base));
    let all = inside
        .into_iter()
        .flatten()
        .chain(entry.launch_files(index));
    let mut seen = HashSet::new();
    all.filter(|(name, _)| seen.insert(*name)).collect()
}

/// Restores the entry's files for `binaries`, one for each kind of device. A driver's cache that
/// cannot be written costs a warning.
pub(crate) fn restore_all(
    entry: &Entry,
    target: &Target,
    binaries: &[impl AsRef<[u8]>],
    reporter: Reporter,
) -> Vec<Place> {
    let place = |(index, binary): (usize, &[u8])| {
        let files = files(entry, target, index, binary);
        // A shader cache is only restored to, and finding it takes a while.
        if files.is_empty() && target.driver.shaders().is_some() {
            return None;
        }
        let folder = target.code_folder(index, binary)?;
        let needed = files.iter().filter(|(name, _)| folder.is_needed(name));
        if let Err(error) = restore(&*folder, needed.copied()) {
            let root = folder.root().display();
            let warning = format_args!("cannot restore code to {root}, so it is compiled: {error}");
            reporter.warn("restoring", warning);
        }
        Some(Place::new(
            index,
            folder,
            files.iter().map(|(name, _)| *name),
        ))
    };
    let binaries = binaries.iter().map(AsRef::as_ref).enumerate();
    let places = binaries.filter_map(place);
    places.filter(|own| own.folder.is_collectable()).collect()
}

/// Creates the program from one binary for each kind of device, and builds it.
pub(crate) fn load_binaries(
    recipe: &Recipe,
    target: &Target,
    by_kind: &[impl AsRef<[u8]>],
) -> Result<Handle> {
    let binaries = target.by_device(by_kind);
    let binaries = Vec::from_iter(binaries.map(|(device, bytes)| (device, bytes.as_ref())));
    let handle = Handle::from_binaries(&target.context, &binaries)?;
    if recipe.is_executable() {
        handle.build(&target.devices, &load_options(recipe, target))?;
    }
    Ok(handle)
}

/// A binary is built with its original options, less the folders that may be gone by now.
/// The salt tells the layer, if this app has one, that the load is already accounted for.
pub(crate) fn load_options(recipe: &Recipe, target: &Target) -> String {
    let options = recipe.options.iter().filter(|own| !own.is_include_dir());
    let ours = [salt_option("0")]
        .into_iter()
        .chain(target.driver.fixed_option());
    options::join(Vec::from_iter(ours).iter().chain(options))
}
