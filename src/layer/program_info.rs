//! Questions about a program, answered as its source build would.

use std::ffi::c_void;

use opencl_sys::*;

use super::hidden::HiddenProgram;
use super::registry::{self, Program};
use super::reply::{self, Reply};
use super::{guarded, hand_over};

const RESULTS_OF_A_BUILD: [cl_program_info; 4] = [
    CL_PROGRAM_BINARY_SIZES,
    CL_PROGRAM_BINARIES,
    CL_PROGRAM_NUM_KERNELS,
    CL_PROGRAM_KERNEL_NAMES,
];

pub(super) unsafe fn program_info(
    program: cl_program,
    name: cl_program_info,
    size: usize,
    value: *mut c_void,
    size_out: *mut usize,
) -> cl_int {
    // SAFETY: these are the app's own arguments, but for a program that stands for the app's.
    let ask = |program| unsafe { next!(clGetProgramInfo(program, name, size, value, size_out)) };
    // SAFETY: these are the arguments of a query.
    let reply = unsafe { Reply::new(size, value, size_out) };
    let answer = guarded(|| {
        let tracked = registry::program(program)?;
        if RESULTS_OF_A_BUILD.contains(&name) {
            hand_over::repeat_failure(program);
        }
        let hidden = tracked.hidden.as_deref()?;
        let devices = || match tracked.is_linked() {
            true => Some(hidden.target().devices.iter().map(|d| d.raw()).collect()),
            false => devices_of(program),
        };
        Some(match name {
            CL_PROGRAM_CONTEXT => return None,
            CL_PROGRAM_SOURCE | CL_PROGRAM_IL if !tracked.is_linked() => return None,
            CL_PROGRAM_REFERENCE_COUNT => reply.value(reference_count(&tracked, hidden)),
            _ if hidden.rebuilt().is_some() => ask(hidden.raw()?),
            CL_PROGRAM_NUM_DEVICES => reply.value(devices()?.len() as cl_uint),
            CL_PROGRAM_DEVICES => reply.items(&devices()?),
            CL_PROGRAM_BINARY_SIZES | CL_PROGRAM_BINARIES => {
                match binaries(hidden, &devices()?) {
                    // SAFETY: for this name, the app passes buffers of the sizes that it was told.
                    Ok(all) if name == CL_PROGRAM_BINARIES => unsafe { reply.binaries(&all) },
                    Ok(all) => reply.items(&Vec::from_iter(all.iter().map(|binary| binary.len()))),
                    Err(status) => status,
                }
            }
            CL_PROGRAM_KERNEL_NAMES if !hidden.kernels().is_empty() => {
                let names = hidden.kernels().iter().map(|kernel| kernel.name.as_str());
                reply.text(Vec::from_iter(names).join(";").as_bytes())
            }
            CL_PROGRAM_NUM_KERNELS | CL_PROGRAM_KERNEL_NAMES => ask(hidden.kernel_source()?.raw()),
            _ => ask(hidden.raw()?),
        })
    });
    answer.unwrap_or_else(|| ask(program))
}

pub(super) unsafe fn build_info(
    program: cl_program,
    device: cl_device_id,
    name: cl_program_build_info,
    size: usize,
    value: *mut c_void,
    size_out: *mut usize,
) -> cl_int {
    // SAFETY: these are the app's own arguments, but for a program that stands for the app's.
    let ask_about = |program, device| unsafe {
        next!(clGetProgramBuildInfo(
            program, device, name, size, value, size_out
        ))
    };
    let ask = |program| ask_about(program, device);
    // SAFETY: these are the arguments of a query.
    let reply = unsafe { Reply::new(size, value, size_out) };
    let answer = guarded(|| {
        let tracked = registry::program(program)?;
        if let Some(failure) = &tracked.failure {
            let answer = failure.answer(device, name, reply);
            answer.is_none().then(|| hand_over::repeat_failure(program));
            return answer;
        }
        let hidden = tracked.hidden.as_deref()?;
        if let Some(rebuilt) = hidden.rebuilt() {
            return Some(ask(rebuilt.raw()));
        }
        let index = hidden.index_of(device);
        let is_size = name == CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE;
        let is_in_doubt = !tracked.is_linked() && (index.is_none() || is_size);
        match is_in_doubt
            .then(|| hidden.place_in_shared_state(device))
            .flatten()
        {
            // PoCL stores these sizes in the order of the build's devices, but looks them up by
            // the device's place in the context.
            Some(place) if is_size => {
                return Some(match hidden.target().devices.get(place) {
                    Some(other) => ask_about(hidden.raw()?, other.raw()),
                    None => reply.value(0_usize),
                });
            }
            Some(_) if name == CL_PROGRAM_BUILD_LOG => return Some(reply.text(b"")),
            Some(_) => {}
            // PoCL 3 answers even for a device that is not in the context.
            None if index.is_some() || hidden.counts_as_built_for(device) => {}
            None if tracked.is_linked() => return Some(ask(hidden.raw()?)),
            None => return None,
        }
        Some(match (name, index) {
            (CL_PROGRAM_BUILD_STATUS, _) => reply.value::<cl_build_status>(CL_BUILD_SUCCESS),
            (CL_PROGRAM_BUILD_OPTIONS, _) => reply.text(&hidden.options_as_reported()),
            (CL_PROGRAM_BUILD_LOG, Some(index)) => {
                reply.text(hidden.built().logs()[index].text.as_bytes())
            }
            // PoCL gives no log of an object that it has only loaded.
            (CL_PROGRAM_BUILD_LOG, None) => ask(hidden.kernel_source()?.raw()),
            (CL_PROGRAM_BINARY_TYPE, _) => reply.value(hidden.binary_type()),
            _ => ask(hidden.raw()?),
        })
    });
    answer.unwrap_or_else(|| ask(program))
}

/// The devices that the driver lists for a listed program.
pub(super) fn devices_of(program: cl_program) -> Option<Vec<cl_device_id>> {
    ask_driver(program, CL_PROGRAM_DEVICES)
}

pub(super) fn context_of(program: cl_program) -> Option<cl_context> {
    ask_driver(program, CL_PROGRAM_CONTEXT)?.pop()
}

fn ask_driver<T>(program: cl_program, name: cl_program_info) -> Option<Vec<*mut T>> {
    // SAFETY: the app has passed this program, and `read` passes a buffer of `size` bytes.
    reply::read(|size, value, size_out| unsafe {
        next!(clGetProgramInfo(program, name, size, value, size_out))
    })
}

/// One for each of `devices`, and empty where nothing was built, unless the driver skips those.
fn binaries<'a>(
    hidden: &'a HiddenProgram,
    devices: &[cl_device_id],
) -> Result<Vec<&'a [u8]>, cl_int> {
    let built = hidden.binaries()?;
    let target = hidden.target();
    if (target.driver.quirks.skips_unbuilt_devices)(&target.platform_identity) {
        return Ok(built.iter().map(Vec::as_slice).collect());
    }
    let of = |&device| hidden.index_of(device).map(|index| &built[index][..]);
    Ok(devices.iter().map(|d| of(d).unwrap_or_default()).collect())
}

/// Some drivers count a program's kernels among its references. The hidden program's own count
/// shows whether this one does.
fn reference_count(tracked: &Program, hidden: &HiddenProgram) -> cl_uint {
    let holder = hidden.kernel_holder();
    match holder.and_then(|handle| handle.reference_count().ok()) {
        Some(2..) => tracked.references,
        _ => tracked.references.saturating_sub(tracked.kernels),
    }
}
