//! PoCL runs a linker for all code that it makes, and aborts the app if there is none. Slim images
//! leave the linker out, and ship PoCL's cache instead.

use std::path::{Path, PathBuf};

use crate::common::system::DRIVERS_RUN_A_LINKER;

pub(super) const NAME: &str = "ld";

/// Whether there is no linker in the system's folder or on the `PATH`.
pub(super) fn is_missing() -> bool {
    let has_linker = |folder: PathBuf| folder.join(NAME).is_file();
    let is_on_path = || {
        let path = crate::host::environment::get("PATH").unwrap_or_default();
        std::env::split_paths(&path).any(has_linker)
    };
    DRIVERS_RUN_A_LINKER && !has_linker("/usr/bin".into()) && !is_on_path()
}

/// Whether the PoCL at `library` came with a linker, as conda's and PyPI's do.
pub(super) fn is_bundled_with(library: &Path) -> bool {
    let folders = [library.with_file_name(""), library.with_file_name("../bin")];
    folders.iter().flat_map(|own| children(own)).any(|file| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        (name.ends_with("-ld") || name == "ld.lld") && file.is_file()
    })
}

/// Whether PoCL's `cache` has kernels of programs that were built without clstash. PoCL names their
/// folders in capitals, and we name ours in hex digits.
pub(super) fn has_foreign_code(cache: &Path) -> bool {
    let is_pocls = |folder: &PathBuf| {
        let name = folder.file_name().unwrap_or_default().as_encoded_bytes();
        name.len() == 2 && name.iter().all(u8::is_ascii_uppercase)
    };
    let programs = children(cache)
        .filter(is_pocls)
        .flat_map(|own| children(&own));
    programs
        .flat_map(|own| children(&own))
        .any(|own| own.is_dir())
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let listing = std::fs::read_dir(folder).into_iter().flatten().flatten();
    listing.map(|child| child.path())
}
