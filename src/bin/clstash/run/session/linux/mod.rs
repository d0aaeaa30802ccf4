//! The app's process and its loader on Linux.

pub mod always_on;
mod attach;
mod caught_signals;
mod child;
mod forwarder;
mod inherited_files;
mod inherited_signals;
mod loader;
mod scratch;
mod search;
mod witness;

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

pub use attach::attach;
pub use child::{end_as, run};
pub use loader::{describe_way, reach};
pub use scratch::folder as scratch_folder;
pub use witness::serve as serve_as_witness;

pub const WHY_NOT_LOADED: &str = "it clears its environment, links a driver directly, picks a \
    loader without layers by its path, or becomes a user who may not read the layer; if a script \
    sets it up, put `clstash run` inside the script";

/// The layer's exit and fork handlers outlive any loader, so it must stay loaded.
pub const LAYER_FLAGS: &[&str] = &["-C", "link-arg=-Wl,-z,nodelete"];

/// Lets any user who knows the name of `folder` make files in it, but nobody list its `parent`.
pub fn let_anyone_write(parent: &Path, folder: &Path) -> std::io::Result<()> {
    std::fs::set_permissions(parent, Permissions::from_mode(0o711))?;
    std::fs::set_permissions(folder, Permissions::from_mode(0o1733))
}

/// Whether a fault ended the app, as opposed to a kill or its own exit.
pub fn has_crashed(status: ExitStatus) -> bool {
    use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};
    let faults = [SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP];
    status.signal().is_some_and(|own| faults.contains(&own))
}
