//! What the layer's library exports: a layer's entry points.
//!
//! A macro defines the symbols, in that library alone. If they were defined here, every program
//! that is built with this feature would have them in place of the loader's.

use std::ffi::c_void;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::cl_layer::*;
use opencl_sys::*;

use super::reply::Reply;
#[cfg(windows)]
use super::windows::{note_start, watch_loaders};
use super::{ENGINE, entry_points, guarded, process, table};
#[cfg(target_os = "linux")]
use super::{other_loaders::watch as watch_loaders, state::note_start};
use crate::event::{self, Event, Kind};
use crate::store::settings::Mode;

/// The types in the exports' signatures.
pub mod types {
    pub use std::ffi::{c_char, c_void};

    pub use opencl_sys::cl_icd::cl_icd_dispatch;
    pub use opencl_sys::*;

    /// The callback of a build, a compile or a link.
    pub type Callback = Option<unsafe extern "C" fn(cl_program, *mut c_void)>;
}

#[doc(hidden)]
#[macro_export]
macro_rules! export_layer {
    () => {
        const _: () = {
            use $crate::exports::types::*;

            $crate::export_layer! { entry_points:
                layer_info = clGetLayerInfo(
                    name: cl_uint, size: usize, value: *mut c_void, size_out: *mut usize);
                start_layer = clInitLayer(
                    count: cl_uint, target: *const cl_icd_dispatch,
                    count_out: *mut cl_uint, table_out: *mut *const cl_icd_dispatch);
                start_layer_with_properties = clInitLayerWithProperties(
                    count: cl_uint, target: *const cl_icd_dispatch,
                    count_out: *mut cl_uint, table_out: *mut *const cl_icd_dispatch,
                    properties: *const c_void);
                stop_layer = clDeinitLayer();
            }
            #[cfg(target_os = "linux")]
            $crate::export_for_linux!();
        };
    };
    (entry_points: $($own:ident = $function:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $function($($argument: $type),*) -> cl_int {
            // SAFETY: these are the caller's own arguments.
            unsafe { $crate::exports::$own($($argument),*) }
        }
    )*};
}

#[cfg(clstash_as_layer)]
export_layer!();

/// # Safety
/// The arguments are those of a query.
pub unsafe fn layer_info(
    name: cl_layer_info,
    size: usize,
    value: *mut c_void,
    size_out: *mut usize,
) -> cl_int {
    // SAFETY: the caller vouches for them.
    let reply = unsafe { Reply::new(size, value, size_out) };
    match name {
        CL_LAYER_API_VERSION => reply.value(CL_LAYER_API_VERSION_100),
        CL_LAYER_NAME => reply.text(concat!("clstash ", env!("CARGO_PKG_VERSION")).as_bytes()),
        _ => CL_INVALID_VALUE,
    }
}

/// # Safety
/// Each pointer is null or valid, and `target` has `count` entries.
pub unsafe fn start_layer(
    count: cl_uint,
    target: *const cl_icd_dispatch,
    count_out: *mut cl_uint,
    table_out: *mut *const cl_icd_dispatch,
) -> cl_int {
    if target.is_null() || count_out.is_null() || table_out.is_null() {
        return CL_INVALID_VALUE;
    }
    // SAFETY: the caller vouches for the table.
    let (target, count) = unsafe { table::copy(target, count) };
    table::set_next(target);
    let ours = intercept(target).map_or(target, watch_loaders);
    // SAFETY: both were checked above, and the table is never freed.
    unsafe {
        count_out.write(count);
        table_out.write(Box::leak(Box::new(ours)));
    }
    CL_SUCCESS
}

/// The newest loaders pass over a layer that lacks this.
///
/// # Safety
/// As [`start_layer`].
pub unsafe fn start_layer_with_properties(
    count: cl_uint,
    target: *const cl_icd_dispatch,
    count_out: *mut cl_uint,
    table_out: *mut *const cl_icd_dispatch,
    _properties: *const c_void,
) -> cl_int {
    // SAFETY: the arguments mean the same to both.
    unsafe { start_layer(count, target, count_out, table_out) }
}

/// # Safety
/// The loader makes no more calls.
pub unsafe fn stop_layer() -> cl_int {
    // Khronos's loader calls this from its own exit handler.
    crate::engine::presence::end_process();
    CL_SUCCESS
}

/// `target` with our functions in place of those that concern programs, unless the cache is off.
pub(super) fn intercept(target: cl_icd_dispatch) -> Option<cl_icd_dispatch> {
    guarded(|| {
        #[cfg(target_os = "linux")]
        if super::standing_aside::is_due() {
            return None;
        }
        let version = env!("CARGO_PKG_VERSION").into();
        event::write(None, Event::new(Kind::LayerLoaded { version }));
        note_start();
        process::restore_layers();
        if ENGINE.settings.mode == Mode::Off || process::is_clstash() {
            return None;
        }
        process::watch();
        Some(entry_points::placed_in(target))
    })
}
