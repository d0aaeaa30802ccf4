//! Functions that an app asks for by name. Calls through such a pointer go around the loader and
//! its layers, and would find the app's program unbuilt. So the pointer that the app gets depends
//! on what the function does with programs.

use std::ffi::{c_char, c_void};
use std::sync::OnceLock;

use opencl_sys::*;

use super::relay::{self, Programs};
use super::{build_call, guarded, hand_over, reply};

/// The functions that neither take nor return a program that the cache could serve.
const PASSED_ON: &str = include_str!("extensions_passed_on.txt");

/// The functions that use the built program which is their second argument, and take no other.
const TAKE_A_BUILT_PROGRAM: [&str; 6] = [
    "clEnqueueReadGlobalVariableINTEL",
    "clEnqueueReadHostPipeINTEL",
    "clEnqueueWriteGlobalVariableINTEL",
    "clEnqueueWriteHostPipeINTEL",
    "clGetDeviceFunctionPointerINTEL",
    "clGetDeviceGlobalVariablePointerINTEL",
];

/// The older name of `clCreateProgramWithIL`.
const FROM_IL_KHR: &str = "clCreateProgramWithILKHR";

type FindEntryPoint = fn(&str) -> Option<*mut c_void>;

static FIND_ENTRY_POINT: OnceLock<FindEntryPoint> = OnceLock::new();

/// Says how to find our function for an intercepted call, given the call's name.
pub(super) fn set_entry_points(find: FindEntryPoint) {
    let _ = FIND_ENTRY_POINT.set(find);
}

pub(super) unsafe fn look_up(name: *const c_char) -> *mut c_void {
    // SAFETY: this is the app's own argument.
    unsafe { pointer_for(name, next!(clGetExtensionFunctionAddress(name)), None) }
}

pub(super) unsafe fn look_up_for_platform(
    platform: cl_platform_id,
    name: *const c_char,
) -> *mut c_void {
    // SAFETY: these are the app's own arguments.
    unsafe {
        let drivers = next!(clGetExtensionFunctionAddressForPlatform(platform, name));
        pointer_for(name, drivers, Some(platform))
    }
}

/// What the app gets in place of the pointer that the driver gave.
///
/// # Safety
/// The arguments are those of a look-up, and `drivers` is its result.
unsafe fn pointer_for(
    name: *const c_char,
    drivers: *mut c_void,
    platform: Option<cl_platform_id>,
) -> *mut c_void {
    let choose = || {
        // SAFETY: the driver has just read the name.
        let name = unsafe { build_call::text(name) }?.to_string_lossy();
        if PASSED_ON.split_ascii_whitespace().any(|own| own == name) {
            return None;
        }
        let core_name = if name == FROM_IL_KHR {
            "clCreateProgramWithIL"
        } else {
            &name
        };
        let ours = FIND_ENTRY_POINT.get()?(core_name);
        // SAFETY: the driver has just taken the platform.
        if ours.is_some() && platform.is_some_and(|own| unsafe { has_every_core_call(own) }) {
            return ours;
        }
        // A program that we do not see being created stays the driver's.
        if name == FROM_IL_KHR {
            return None;
        }
        let is_known = TAKE_A_BUILT_PROGRAM.contains(&&*name);
        if let Some(relay) = is_known
            .then(|| relay::to(drivers, Programs::Second))
            .flatten()
        {
            return Some(relay);
        }
        hand_over::all(format!(
            "the app asked for the function {name}, which clstash does not know"
        ));
        // The programs that keep their hidden ones still need this.
        relay::to(drivers, Programs::Anywhere)
    };
    match drivers.is_null() {
        true => drivers,
        false => guarded(choose).unwrap_or(drivers),
    }
}

/// Our functions call through the dispatch table, which an older driver leaves partly empty.
///
/// # Safety
/// The driver takes `platform`.
unsafe fn has_every_core_call(platform: cl_platform_id) -> bool {
    // SAFETY: the caller vouches for the platform, and `read` passes a buffer of `size` bytes.
    let version = reply::read::<u8>(|size, value, size_out| unsafe {
        next!(clGetPlatformInfo(
            platform,
            CL_PLATFORM_VERSION,
            size,
            value,
            size_out
        ))
    });
    version.is_some_and(|text| text.starts_with(b"OpenCL ") && *text >= b"OpenCL 2.2"[..])
}
