//! When the layer leaves a process alone. After `clstash enable` it is loaded into every OpenCL
//! app, also into those that nobody meant.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::ENGINE;
use crate::host::{self, environment};
use crate::store::folder::Ownership;
use crate::store::settings::{MACHINE_CONFIG_FOLDER, exclusion_marker, user_config_folder};

/// Only the last of these questions reads the settings.
pub(super) fn is_due() -> bool {
    is_privileged() || has_rival() || (!is_asked_for() && (is_excluded() || is_in_anothers_home()))
}

/// Whether root would make its cache in another user's home, as under `sudo -E`. That user could
/// then neither use the folder nor remove it.
fn is_in_anothers_home() -> bool {
    let settings = &ENGINE.settings;
    let is_default = settings.ownership == Ownership::Private;
    let is_anothers = |folder: &Path| {
        let nearest = folder.ancestors().find_map(|own| own.metadata().ok());
        nearest.is_some_and(|own| own.uid() != 0)
    };
    let is_root = rustix::process::geteuid().is_root();
    is_default && is_root && settings.dir.as_deref().is_some_and(is_anothers)
}

/// A setuid or setgid program, or one with capabilities. Its environment is a stranger's, and
/// could name a cache full of that stranger's code.
fn is_privileged() -> bool {
    // SAFETY: it only answers a question.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

/// Whether `clstash run` or Python's `enable` has put the layer here.
fn is_asked_for() -> bool {
    environment::get("CLSTASH_RUN_LAYERS").is_some()
}

fn is_excluded() -> bool {
    let folders = [user_config_folder(), Some(MACHINE_CONFIG_FOLDER.into())];
    let has_marker = |folder: PathBuf| exclusion_marker(&folder, host::app_name()).is_file();
    folders.into_iter().flatten().any(has_marker)
}

/// Whether `OPENCL_LAYERS` starts with another copy of the layer, which is then the one to serve.
fn has_rival() -> bool {
    static IN_THIS_LIBRARY: u8 = 0;
    let file = |path: PathBuf| path.metadata().ok().map(|own| (own.dev(), own.ino()));
    let list = environment::get("OPENCL_LAYERS").unwrap_or_default();
    let first = std::env::split_paths(&list).next();
    let named = first.filter(|path| path.ends_with("libclstash_layer.so"));
    let own = || host::library_at((&raw const IN_THIS_LIBRARY).addr()).and_then(file);
    (named.and_then(file)).is_some_and(|named| own().is_some_and(|own| own != named))
}
