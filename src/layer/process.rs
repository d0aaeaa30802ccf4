//! The app's process: its forks and what its children inherit.

use std::sync::MutexGuard;

use super::registry::{self, Registry};

/// Starts to watch for forks, and for changes to the drivers' variables.
pub(super) fn watch() {
    crate::host::environment::note_loader_start();
    type Guard = MutexGuard<'static, Registry>;
    crate::host::hold_over_fork!(Guard, || Some(registry::lock()), drop);
}

/// The command has a cache of its own, and measures builds that must not be cached.
pub(super) fn is_clstash() -> bool {
    let name = format!("clstash{}", std::env::consts::EXE_SUFFIX);
    std::env::current_exe().is_ok_and(|path| path.ends_with(name))
}

/// ocl-icd cuts `OPENCL_LAYERS` at each colon in place, so children would get only the first
/// layer. `clstash run` keeps a copy of the whole list.
pub(super) fn restore_layers() {
    let (Some(cut), Some(whole)) = (
        crate::host::environment::get("OPENCL_LAYERS"),
        crate::host::environment::get("CLSTASH_RUN_LAYERS"),
    ) else {
        return;
    };
    let rest = whole
        .as_encoded_bytes()
        .strip_prefix(cut.as_encoded_bytes());
    if rest.is_some_and(|rest| rest.starts_with(b":")) {
        // SAFETY: for a variable that the process inherited, the C library swaps one pointer and
        // frees nothing, so the loader and other threads still read whole strings.
        unsafe { std::env::set_var("OPENCL_LAYERS", whole) };
    }
}
