//! Generating launch code from an entry's base, which needs neither source nor headers.

use super::grow::Collected;
use super::load::{bases, load_binaries, restore_all};
use super::place::Place;
use crate::common::error::Result;
use crate::common::report::Reporter;
use crate::driver::Target;
use crate::driver::{Launches, Wanted};
use crate::entry::Entry;
use crate::recipe::Recipe;

/// Has the driver compile what is wanted of the generic code and of the variants that its
/// variable names. Only a process of our own has that variable, and may crash for a kernel.
pub(crate) fn generate(
    entry: &Entry,
    recipe: &Recipe,
    target: &Target,
    launches: &Launches,
    is_wanted: Wanted,
) -> Result<Vec<Collected>> {
    let bare = |base: &[u8]| {
        let bare = (launches.with_files)(base, &Vec::new());
        (launches.with_own_folder)(bare.as_deref().unwrap_or(base))
    };
    let bases = Vec::from_iter(bases(entry, target)?.into_iter().map(bare));
    let mut places = restore_all(
        &entry.to_pending(),
        target,
        &bases,
        Reporter(Default::default()),
    );
    let program = load_binaries(recipe, target, &bases)?;
    let generated = (launches.generate)(&program, target, is_wanted);
    let files = places.iter_mut().flat_map(Place::new_files);
    let files = files.map(|(file, _)| file).collect();
    drop(program);
    for place in places {
        let _ = std::fs::remove_dir_all(place.folder.root());
    }
    generated.map(|()| files)
}
