//! The dynamic linker's lock, which is held while a plugin's constructors and destructors run.
//!
//! Any other thread may need that lock at any time: to start, or because a driver loads code. So
//! a thread that holds it must never wait for another. It has no function that tells, but its
//! frames on the stack do.

use std::ffi::{c_int, c_void};
use std::ops::Range;

use super::each_library;

unsafe extern "C" {
    fn _Unwind_Backtrace(
        step: unsafe extern "C" fn(*mut c_void, *mut Walk) -> c_int,
        walk: *mut Walk,
    ) -> c_int;
    fn _Unwind_GetIP(frame: *mut c_void) -> usize;
}

#[repr(C)]
struct Walk {
    linker_start: usize,
    linker_end: usize,
    has_met_linker: bool,
    is_inside_a_call: bool,
}

/// Whether this thread is inside `dlopen` or `dlclose`. It walks the stack, so ask only before a
/// wait or a compile.
pub(crate) fn holds_linker_lock() -> bool {
    unsafe extern "C" fn step(frame: *mut c_void, walk: *mut Walk) -> c_int {
        // SAFETY: the unwinder passes a frame, and the walk that it was given.
        let (address, walk) = unsafe { (_Unwind_GetIP(frame), &mut *walk) };
        let is_linkers = (walk.linker_start..walk.linker_end).contains(&address);
        // When the program starts, the linker runs constructors with no caller and no lock.
        walk.is_inside_a_call = walk.has_met_linker && !is_linkers && is_in_a_library(address);
        walk.has_met_linker |= is_linkers;
        walk.is_inside_a_call.into()
    }
    // SAFETY: it only answers a question.
    let base = unsafe { libc::getauxval(libc::AT_BASE) } as usize;
    let Some(linker) = extent_around(base) else {
        return false;
    };
    let mut walk = Walk {
        linker_start: linker.start,
        linker_end: linker.end,
        has_met_linker: false,
        is_inside_a_call: false,
    };
    // SAFETY: the walk outlives the call.
    unsafe { _Unwind_Backtrace(step, &mut walk) };
    walk.is_inside_a_call
}

/// Returns once no other thread is loading or closing a plugin.
pub(crate) fn wait_for_plugins() {
    // SAFETY: the address is only looked up, which takes the linker's lock.
    unsafe { libc::dladdr(wait_for_plugins as *const c_void, &mut std::mem::zeroed()) };
}

fn is_in_a_library(address: usize) -> bool {
    extent_around(address).is_some()
}

/// The addresses of the loaded library that holds `address`.
fn extent_around(address: usize) -> Option<Range<usize>> {
    let mut found = None;
    each_library(&mut |library| {
        // SAFETY: a library's segments are described for as long as it is visited.
        let segments =
            unsafe { std::slice::from_raw_parts(library.dlpi_phdr, library.dlpi_phnum.into()) };
        let loaded = segments.iter().filter(|own| own.p_type == libc::PT_LOAD);
        let starts = loaded.clone().map(|own| own.p_vaddr);
        let ends = loaded.map(|own| own.p_vaddr + own.p_memsz);
        let place =
            |offset: Option<_>| library.dlpi_addr.wrapping_add(offset.unwrap_or(0)) as usize;
        found = Some(place(starts.min())..place(ends.max())).filter(|own| own.contains(&address));
        found.is_some()
    });
    found
}
