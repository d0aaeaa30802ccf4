//! Making a context, with the code that the driver compiles for each one kept for the next.

use std::ffi::{c_char, c_void};
use std::time::SystemTime;

use opencl_sys::*;

use super::{ENGINE, guarded};
use crate::driver;
use crate::launch_code::start_up;
use crate::store::settings::Mode;

pub(super) type Notify =
    Option<unsafe extern "C" fn(*const c_char, *const c_void, usize, *mut c_void)>;

fn with_context_code(create: impl FnOnce() -> cl_context) -> cl_context {
    let code = guarded(|| {
        let code = driver::all().find_map(|driver| driver.code.context_code())?;
        if matches!(ENGINE.settings.mode, Mode::On | Mode::ReadOnly) {
            start_up::restore_one(&ENGINE.tiers, &code);
        }
        Some(code)
    });
    let (began, context) = (SystemTime::now(), create());
    code.and_then(|code| guarded(|| start_up::keep(&ENGINE.tiers, &code, began)));
    context
}

pub(super) unsafe fn for_devices(
    properties: *const cl_context_properties,
    count: cl_uint,
    devices: *const cl_device_id,
    notify: Notify,
    data: *mut c_void,
    status: *mut cl_int,
) -> cl_context {
    // SAFETY: these are the app's own arguments.
    with_context_code(|| unsafe {
        next!(clCreateContext(
            properties, count, devices, notify, data, status
        ))
    })
}

pub(super) unsafe fn for_type(
    properties: *const cl_context_properties,
    kind: cl_device_type,
    notify: Notify,
    data: *mut c_void,
    status: *mut cl_int,
) -> cl_context {
    // SAFETY: these are the app's own arguments.
    with_context_code(|| unsafe {
        next!(clCreateContextFromType(
            properties, kind, notify, data, status
        ))
    })
}
