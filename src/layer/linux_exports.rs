//! What the layer's library exports on Linux alone: two functions for the Python package, and the
//! intercepted calls under their own names, for the forwarding loader.

use std::ffi::{CString, c_char};

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use super::exports::intercept;
use super::forwarding_loader::{self, Tables};
use super::table::{self, Missing};
use super::{ENGINE, guarded, state};
use crate::engine::leftovers;

#[doc(hidden)]
#[macro_export]
macro_rules! export_for_linux {
    () => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn clstash_layer_state(
            listener: unsafe extern "C" fn(*const c_char),
        ) -> cl_int {
            // SAFETY: this is the caller's own argument.
            unsafe { $crate::linux_exports::tell_state(listener) }
        }
        #[unsafe(no_mangle)]
        extern "C" fn clstash_collect_for_killed() {
            $crate::linux_exports::collect_for_killed();
        }
        $crate::intercepted_calls!($crate::export_for_linux);
    };
    ($($own:path = $function:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $function($($argument: $type),*) -> $result {
            // SAFETY: these are the app's own arguments.
            $crate::linux_exports::as_loader(|table| Some(unsafe { table.$function?($($argument),*) }))
        }
    )*};
}

/// Gives `listener` the layer's state, as JSON. It is for the Python package of this release.
///
/// # Safety
/// `listener` keeps nothing of the string.
pub unsafe fn tell_state(listener: unsafe extern "C" fn(*const c_char)) -> cl_int {
    let Some(state) = guarded(|| CString::new(state::describe().to_string()).ok()) else {
        return CL_OUT_OF_RESOURCES;
    };
    // SAFETY: the string outlives the call.
    unsafe { listener(state.as_ptr()) };
    CL_SUCCESS
}

/// Collects the launch code of processes that were killed. The Python package calls this as its
/// script ends, since a container's driver cache ends with the script.
pub fn collect_for_killed() {
    guarded(|| Some(leftovers::clear_up(&ENGINE, |_| leftovers::Blame::Entries)));
}

/// Makes a call that came to the forwarding loader. `call` gives `None` if its function is missing.
pub fn as_loader<T: Missing>(call: impl FnOnce(&cl_icd_dispatch) -> Option<T>) -> T {
    let Tables { real, ours } = forwarding_loader::tables(intercept);
    let result = match ours {
        Some(ours) => table::with_next(real, || call(ours)),
        None => call(real),
    };
    result.unwrap_or(T::MISSING)
}
