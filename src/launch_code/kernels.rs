//! Machine code for a driver whose cache files do not tell which program they belong to: Mesa.
//!
//! A child process compiles the kernels again with an empty cache, so every new file there is this
//! program's. An entry keeps each as `FLAVOUR/FILE`, with an empty `FLAVOUR/kernels/DIGEST` for
//! each kernel that is done. The flavour is a digest of what changes the machine code but not the
//! key.

use std::collections::BTreeSet;
use std::path::Path;

use super::grow::Collected;
use super::load::{bases, load_binaries};
use super::place::Place;
use super::start_up;
use crate::common::digest::Digest;
use crate::common::error::{Error, ErrorKind, Result};
use crate::common::outcome::Outcome;
use crate::driver::Shaders;
use crate::driver::Target;
use crate::entry::Entry;
use crate::host::wait_for_other_threads;
use crate::recipe::Recipe;
use crate::store::tiers::Tiers;

/// A pending record lists under this variant the kernels that it waits for.
pub(crate) const WANTED: &str = "machine code";

fn markers(flavour: &str) -> String {
    format!("{flavour}/kernels/")
}

fn marker(flavour: &str, kernel: &str) -> String {
    format!("{}{:.16}", markers(flavour), Digest::of(kernel))
}

/// The kernels that `entry` has no code for, in the flavour of this process.
pub(crate) fn lacking(entry: &Entry, target: &Target, shaders: &Shaders) -> BTreeSet<String> {
    let is_done = |kernel: &String| {
        target.kinds.iter().enumerate().all(|(index, kind)| {
            // Most entries that lack code have none, and are spared working out the flavour.
            entry.launch_files(index).next().is_some()
                && entry.has_launch_file(index, &marker(&(shaders.flavour)(kind), kernel))
        })
    };
    let kernels = entry.kernels().unwrap_or_default().into_iter();
    let names = kernels.map(|kernel| kernel.name);
    names.filter(|name| !is_done(name)).collect()
}

/// `outcome`, with the reason if `entry` brings the driver no machine code at all.
pub(crate) fn remark(outcome: Outcome, entry: &Entry, target: &Target) -> Outcome {
    let none = "the entry has no machine code for this machine; `clstash run` or `prewarm` adds it";
    let why = |shaders: &Shaders| {
        let has_code = |(index, kind)| {
            let mut names = entry.launch_files(index).map(|(name, _)| name).peekable();
            let start = names.peek().map(|_| markers(&(shaders.flavour)(kind)));
            start.is_some_and(|start| names.any(|name| name.starts_with(&start)))
        };
        match target.kinds.iter().enumerate().all(has_code) {
            true => (shaders.objection)(),
            false => (!entry.kernels().ok()?.is_empty()).then_some(none),
        }
    };
    match target.driver.shaders().and_then(why) {
        Some(why) => outcome.and(format_args!("the driver may compile, because {why}")),
        None => outcome,
    }
}

/// The files that the driver makes of `kernels`. This process was started with its cache in
/// `folder`, and has built nothing yet.
pub(crate) fn generate(
    tiers: &Tiers,
    (entry, recipe): (&Entry, &Recipe),
    (target, shaders): (&Target, &Shaders),
    kernels: &BTreeSet<String>,
    folder: &Path,
) -> Result<Vec<Collected>> {
    let bases = bases(entry, target)?;
    if target.code_folder(0, bases[0]).is_none() {
        let why = "the driver's cache has an unknown layout";
        return Err(Error::new(ErrorKind::OpenCl, why));
    }
    // The driver writes from threads of its own, and has made files for itself by now.
    wait_for_other_threads();
    start_up::keep(tiers, shaders, folder);
    let flavours = Vec::from_iter(target.kinds.iter().map(shaders.flavour));
    let place = |(index, flavour): (usize, &String)| {
        let cache = (shaders.cache_in)(folder, flavour);
        let before = cache.list();
        Place::new(index, cache, before.iter().map(String::as_str))
    };
    let mut places = Vec::from_iter(flavours.iter().enumerate().map(place));

    let program = load_binaries(recipe, target, &bases)?;
    let mut files = Vec::new();
    for kernel in kernels {
        (shaders.compile)(&program, target, kernel)?;
        let done = |(device, flavour): (usize, &String)| Collected {
            device,
            name: marker(flavour, kernel),
            bytes: Default::default(),
            launch: None,
        };
        files.extend(flavours.iter().enumerate().map(done));
    }
    wait_for_other_threads();
    let code = places.iter_mut().flat_map(Place::new_files);
    Ok(code.map(|(file, _)| file).chain(files).collect())
}
