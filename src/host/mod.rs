//! Manners in the app's process, whose descriptors, signals and environment are its own.

mod environment;
mod fork;
mod kept_file;
#[cfg_attr(not(target_os = "linux"), path = "not_linux.rs")]
mod linux;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(not(unix), path = "windows.rs")]
mod system;
mod threads;

pub use environment::command;
pub(crate) use environment::note_lists;
pub(crate) use fork::hold_over_fork;
pub(crate) use kept_file::KeptFile;
pub use linux::name_by_number;
pub(crate) use linux::populate;
pub(crate) use system::{
    at_fork, can_work_at_exit, is_own, quietly, with_own_descriptors, without_signals, write_stderr,
};
pub use threads::wait_for_other_threads;

/// Has `handler` run at exit, or when the library that holds this code is unloaded. It runs
/// before every handler that was registered earlier. In a DLL on Windows it never runs.
pub(crate) fn at_exit(handler: extern "C" fn()) {
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> std::ffi::c_int;
    }
    if can_work_at_exit() {
        atexit(handler);
    }
}
