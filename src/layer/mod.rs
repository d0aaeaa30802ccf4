//! The loader layer: the cache for apps that know nothing of it.
//!
//! The app keeps the driver's own source program, which is never built. The engine builds or
//! loads a second, [hidden] program, and kernels and answers come from that. Whatever
//! the cache cannot take, or gets wrong, goes to the driver as the app gave it. Launches and other
//! hot calls are not intercepted.

#![cfg(any(target_os = "linux", windows))]
#![allow(
    clippy::too_many_arguments,
    reason = "the functions have OpenCL's own arguments"
)]

/// Calls the next layer, or the driver. A function that the loader's table lacks fails.
macro_rules! next {
    ($function:ident($($argument:expr),* $(,)?)) => {
        match $crate::layer::table::next().$function {
            Some(function) => function($($argument),*),
            None => $crate::layer::table::Missing::MISSING,
        }
    };
}

mod allocations;
mod build;
mod build_call;
mod calls;
mod context;
mod entry_points;
pub mod exports;
mod extensions;
mod failure;
#[cfg(target_os = "linux")]
mod forwarding_loader;
mod hand_over;
mod hidden;
mod kernel_info;
mod kernels;
mod link;
#[cfg(target_os = "linux")]
pub mod linux_exports;
#[cfg(target_os = "linux")]
mod loaded;
mod new_context;
#[cfg(target_os = "linux")]
mod other_loaders;
mod own_binaries;
mod process;
mod program_info;
mod programs;
mod pyopencl;
mod registry;
mod relay;
mod reply;
#[cfg(target_os = "linux")]
mod standing_aside;
#[cfg(target_os = "linux")]
mod state;
mod table;
#[cfg(windows)]
mod windows;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

use crate::Cache;
use crate::engine::Engine;

/// Never dropped: apps release programs up to the very end of the process.
static ENGINE: LazyLock<Arc<Engine>> = LazyLock::new(|| Cache::new().engine);

/// Does the layer's part of a call. A panic gives `None`, which leaves the call to the driver.
fn guarded<T>(work: impl FnOnce() -> Option<T>) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok().flatten()
}
