//! Questions about a kernel whose answers a binary forgets, or that would give the hidden program away.

use std::ffi::c_void;
use std::sync::Arc;

use opencl_sys::*;

use super::hidden::HiddenProgram;
use super::reply::{self, Reply};
use super::{guarded, registry};

/// Where a listed kernel is among those of the source build.
pub(super) fn position(kernel: cl_kernel, hidden: &HiddenProgram) -> Option<usize> {
    // SAFETY: a listed kernel is live, and `read` passes a buffer of `size` bytes.
    let name: Vec<u8> = reply::read(|size, value, size_out| unsafe {
        next!(clGetKernelInfo(
            kernel,
            CL_KERNEL_FUNCTION_NAME,
            size,
            value,
            size_out
        ))
    })?;
    let name = name.split(|&byte| byte == 0).next()?;
    let mut described = hidden.kernels().iter();
    described.position(|kernel| kernel.name.as_bytes() == name)
}

/// A listed kernel's hidden program, unless the driver's own answers about the kernel are right.
fn described_by_entry(kernel: cl_kernel) -> Option<Arc<HiddenProgram>> {
    let hidden = registry::kernel(kernel)?.hidden;
    (!hidden.target().describes_loaded_kernels()).then_some(hidden)
}

pub(super) unsafe fn kernel_info(
    kernel: cl_kernel,
    name: cl_kernel_info,
    size: usize,
    value: *mut c_void,
    size_out: *mut usize,
) -> cl_int {
    // SAFETY: these are the arguments of a query.
    let reply = unsafe { Reply::new(size, value, size_out) };
    let answer = guarded(|| match name {
        CL_KERNEL_PROGRAM => Some(reply.value(registry::kernel(kernel)?.program())),
        CL_KERNEL_ATTRIBUTES => {
            let hidden = described_by_entry(kernel)?;
            let described = &hidden.kernels()[position(kernel, &hidden)?];
            Some(reply.text(described.attributes.as_bytes()))
        }
        _ => None,
    });
    // SAFETY: these are the app's own arguments.
    answer.unwrap_or_else(|| unsafe { next!(clGetKernelInfo(kernel, name, size, value, size_out)) })
}

/// PoCL 7 gives a preferred multiple of 0 for a binary's kernel with local memory, where its source
/// build gives the device's.
pub(super) unsafe fn work_group_info(
    kernel: cl_kernel,
    device: cl_device_id,
    name: cl_kernel_work_group_info,
    size: usize,
    value: *mut c_void,
    size_out: *mut usize,
) -> cl_int {
    // SAFETY: these are the app's own arguments.
    let status = unsafe {
        next!(clGetKernelWorkGroupInfo(
            kernel, device, name, size, value, size_out
        ))
    };
    let is_multiple = name == CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE && !value.is_null();
    // SAFETY: the driver has just written a size there.
    if status == CL_SUCCESS && is_multiple && unsafe { value.cast::<usize>().read_unaligned() } == 0
    {
        guarded(|| {
            let first = registry::kernel(kernel)?.hidden.target().devices[0].raw();
            let device = if device.is_null() { first } else { device };
            let name = CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE;
            // SAFETY: the driver has taken this device, and this buffer for an answer of this type.
            Some(unsafe { next!(clGetDeviceInfo(device, name, size, value, size_out)) })
        });
    }
    status
}

pub(super) unsafe fn argument_info(
    kernel: cl_kernel,
    index: cl_uint,
    name: cl_kernel_arg_info,
    size: usize,
    value: *mut c_void,
    size_out: *mut usize,
) -> cl_int {
    // SAFETY: these are the arguments of a query.
    let reply = unsafe { Reply::new(size, value, size_out) };
    let answer = guarded(|| {
        let hidden = described_by_entry(kernel)?;
        let place = position(kernel, &hidden).filter(|_| hidden.rebuilt().is_none())?;
        let described = &hidden.kernels()[place];
        if index >= described.argument_count {
            return Some(CL_INVALID_ARG_INDEX);
        }
        let arguments = described.arguments.as_ref();
        // PoCL may know a part of the info, and so may any driver for SPIR-V without names. Their
        // binaries keep that part.
        let request = &hidden.built().request;
        let may_be_partial = request.target.driver.quirks.options_hide_arguments
            || request.recipe.source().is_none();
        let is_partial = arguments.is_none() && may_be_partial;
        if is_partial && !hidden.hides_arguments() {
            return None;
        }
        let Some(arguments) = arguments.filter(|_| !hidden.hides_arguments()) else {
            return Some(CL_KERNEL_ARG_INFO_NOT_AVAILABLE);
        };
        let argument = arguments.get(index as usize)?;
        Some(match name {
            CL_KERNEL_ARG_NAME => reply.text(argument.name.as_bytes()),
            CL_KERNEL_ARG_TYPE_NAME => reply.text(argument.type_name.as_bytes()),
            CL_KERNEL_ARG_ADDRESS_QUALIFIER => reply.value(argument.address_qualifier),
            CL_KERNEL_ARG_ACCESS_QUALIFIER => reply.value(argument.access_qualifier),
            CL_KERNEL_ARG_TYPE_QUALIFIER => reply.value(argument.type_qualifier),
            _ => return None,
        })
    });
    // SAFETY: these are the app's own arguments.
    answer.unwrap_or_else(|| unsafe {
        next!(clGetKernelArgInfo(
            kernel, index, name, size, value, size_out
        ))
    })
}
