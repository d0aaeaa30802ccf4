//! From an entry's binaries to a program of the driver's.

use crate::common::error::{Error, ErrorKind, Result};
use crate::entry::Entry;
use crate::opencl::{DeviceSet, Handle};
use crate::recipe::Recipe;
use crate::recipe::options::{self, BuildOption, salt_option};

/// The entry's binary for each kind of device.
pub(crate) fn bases<'a>(entry: &'a Entry, target: &DeviceSet) -> Result<Vec<&'a [u8]>> {
    let bases = target.kinds.iter().map(|kind| {
        let missing = || format!("it has no binary for {}", kind.name);
        let base = entry.binary(&kind.archive_name());
        base.ok_or_else(|| Error::new(ErrorKind::NoDevice, missing()))
    });
    bases.collect()
}

/// Creates the program from one binary for each kind of device, and builds it.
pub(crate) fn load_binaries(
    recipe: &Recipe,
    target: &DeviceSet,
    by_kind: &[impl AsRef<[u8]>],
    fixed_option: Option<BuildOption>,
) -> Result<Handle> {
    let binaries = target.by_device(by_kind);
    let binaries = Vec::from_iter(binaries.map(|(device, bytes)| (device, bytes.as_ref())));
    let handle = Handle::from_binaries(&target.context, &binaries)?;
    if recipe.is_executable() {
        handle.build(&target.devices, &load_options(recipe, fixed_option))?;
    }
    Ok(handle)
}

/// A binary is built with its original options, less the folders that may be gone by now.
/// The salt tells the layer, if this app has one, that the load is already accounted for.
pub(crate) fn load_options(recipe: &Recipe, fixed_option: Option<BuildOption>) -> String {
    let options = recipe.options.iter().filter(|own| !own.is_include_dir());
    let ours = Vec::from_iter([salt_option("0")].into_iter().chain(fixed_option));
    options::join(ours.iter().chain(options))
}
