//! Manners in the app's process, whose descriptors, signals and environment are its own.

mod app_name;
mod background;
#[cfg(target_os = "linux")]
pub mod empty_library;
pub(crate) mod environment;
mod fork;
mod kept_file;
#[cfg(any(target_os = "linux", target_os = "android"))]
mod libraries;
#[cfg(all(target_os = "linux", not(target_arch = "arm")))]
mod linker_lock;
#[cfg_attr(not(target_os = "linux"), path = "not_linux.rs")]
mod linux;
mod memory;
pub mod mutex;
mod process;
pub(crate) mod resources;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(not(unix), path = "windows.rs")]
mod system;
mod threads;

use std::sync::{Mutex, MutexGuard, TryLockError};

pub(crate) use app_name::app_name;
pub(crate) use background::{SideWork, spawn, threads_can_start};
pub use environment::command;
pub(crate) use fork::hold_over_fork;
pub(crate) use kept_file::KeptFile;
#[cfg(any(target_os = "linux", target_os = "android"))]
pub(crate) use libraries::each_library;
#[cfg(all(target_os = "linux", not(target_arch = "arm")))]
pub(crate) use linker_lock::{holds_linker_lock, wait_for_plugins};
#[cfg(feature = "http")]
pub(crate) use linux::leave_all_descriptors;
pub use linux::name_by_number;
pub(crate) use linux::populate;
pub(crate) use memory::{check_room, fill_heap_gaps, populate_heap};
pub(crate) use process::*;
#[cfg(feature = "layer")]
pub(crate) use system::keep_loaded;
pub(crate) use system::{
    at_fork, can_work_at_exit, changed_at, is_own, quietly, with_own_descriptors, write_stderr,
};
pub use threads::wait_for_other_threads;

/// Our threads get the stack that a C thread has. With none named, `std` reads the environment.
const STACK_SIZE: usize = 8 << 20;

/// Other systems cannot tell, and 32-bit ARM unwinds in another way.
#[cfg(not(all(target_os = "linux", not(target_arch = "arm"))))]
pub(crate) fn holds_linker_lock() -> bool {
    false
}

#[cfg(not(all(target_os = "linux", not(target_arch = "arm"))))]
pub(crate) fn wait_for_plugins() {}

/// Has `handler` run at exit, or when a library that has started no thread is unloaded. It runs
/// before every handler that was registered earlier. In a DLL on Windows it never runs.
pub(crate) fn at_exit(handler: extern "C" fn()) {
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> std::ffi::c_int;
    }
    if can_work_at_exit() {
        atexit(handler);
    }
}

/// Locks `shared` as [`mutex::lock`] does. It is for a lock whose holder may start a thread or call the
/// driver, and so gives `None` where waiting for that holder could be a deadlock.
pub(crate) fn lock_unless_in_dlopen<T>(shared: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    match shared.try_lock() {
        Ok(guard) => Some(guard),
        Err(TryLockError::WouldBlock) if holds_linker_lock() => None,
        Err(TryLockError::WouldBlock) => Some(mutex::lock(shared)),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
    }
}
