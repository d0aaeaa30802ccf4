//! The functions that C calls in place of the driver's. No panic gets past them.

use std::any::Any;
use std::ffi::{c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use super::build_call::Callback;
use super::{allocations, build, context, extensions, kernel_info, kernels, link};
use super::{new_context, own_binaries, program_info, programs};

/// What a call returns after a panic that the layer could not hide by leaving it to the driver.
trait AfterPanic {
    const RESULT: Self;
}

impl AfterPanic for cl_int {
    const RESULT: Self = CL_OUT_OF_RESOURCES;
}

impl AfterPanic for *mut c_void {
    const RESULT: Self = std::ptr::null_mut();
}

/// Makes `call`. If that panics, it fails as an OpenCL function with these `arguments` does.
///
/// # Safety
/// If the last argument is a pointer to a status, it is null or may be written.
unsafe fn without_panic<T: AfterPanic>(arguments: &[&dyn Any], call: impl FnOnce() -> T) -> T {
    catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|_| {
        let status = (arguments.last()).and_then(|last| last.downcast_ref::<*mut cl_int>());
        // SAFETY: the caller vouches for the pointer.
        if let Some(status) = status.and_then(|status| unsafe { status.as_mut() }) {
            *status = CL_OUT_OF_RESOURCES;
        }
        T::RESULT
    })
}

macro_rules! define {
    ($($own:path = $function:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        $(
            #[allow(non_snake_case, reason = "it has the name of the call that it answers")]
            unsafe extern "C" fn $function($($argument: $type),*) -> $result {
                // SAFETY: these are the app's own arguments.
                unsafe { without_panic(&[$(&$argument),*], || $own($($argument),*)) }
            }
        )*

        /// `table`, with our function in place of each intercepted one that it has.
        pub(super) fn placed_in(mut table: cl_icd_dispatch) -> cl_icd_dispatch {
            crate::engine::device_memory::promise_to_tell();
            extensions::set_entry_points(|name| match name {
                $(stringify!($function) => Some($function as *mut c_void),)*
                _ => None,
            });
            $(table.$function = table.$function.and(Some($function));)*
            table
        }
    };
}
crate::intercepted_calls!(define);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_opencl_error() {
        let mut status = CL_SUCCESS;
        let arguments: [&dyn Any; 2] = [&c"name".as_ptr(), &&raw mut status];
        // SAFETY: the status is a local variable.
        unsafe {
            assert!(without_panic::<cl_kernel>(&arguments, || panic!()).is_null());
            assert_eq!(
                without_panic::<cl_int>(&[], || panic!()),
                CL_OUT_OF_RESOURCES
            );
        }
        assert_eq!(status, CL_OUT_OF_RESOURCES);
    }
}
