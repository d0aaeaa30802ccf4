//! Visiting the process's ELF libraries, while other threads load, close and fork.

use std::ffi::{c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard};

use super::mutex::lock;

/// Held while libraries are listed. A child of `fork` would inherit the C library's own lock for
/// that, and never get it.
static LISTING: Mutex<()> = Mutex::new(());

#[cfg_attr(target_os = "android", allow(dead_code))]
pub(super) fn guard_fork() {
    super::hold_over_fork!(MutexGuard<'static, ()>, || Some(lock(&LISTING)), drop);
}

/// Calls `visit` for each loaded library, until it gives true. No library is closed meanwhile, and
/// `visit` must not load one.
pub(crate) fn each_library(mut visit: &mut dyn FnMut(&libc::dl_phdr_info) -> bool) {
    unsafe extern "C" fn step(
        info: *mut libc::dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        let visit = visit.cast::<&mut dyn FnMut(&libc::dl_phdr_info) -> bool>();
        // SAFETY: the C library passes a valid description, and `visit` is the closure below.
        let step = || unsafe { (*visit)(&*info) };
        // A panic must not cross the C library. It ends the visit.
        catch_unwind(AssertUnwindSafe(step)).unwrap_or(true).into()
    }
    let _no_fork = lock(&LISTING);
    // SAFETY: the closure outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(step), (&raw mut visit).cast()) };
}
