//! Questions about a kernel whose answers a binary forgets, or that would give the stand-in away.

use std::ffi::c_void;

use opencl_sys::*;

use super::reply::{self, Reply};
use super::stand_in::StandIn;
use super::{guarded, registry};

/// Where a listed kernel is among those of the source build.
pub(super) fn position(kernel: cl_kernel, stand_in: &StandIn) -> Option<usize> {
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
    let mut described = stand_in.kernels().iter();
    described.position(|kernel| kernel.name.as_bytes() == name)
}

pub(super) unsafe extern "C" fn kernel_info(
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
            let stand_in = registry::kernel(kernel)?.stand_in;
            let described = &stand_in.kernels()[position(kernel, &stand_in)?];
            Some(reply.text(described.attributes.as_bytes()))
        }
        _ => None,
    });
    // SAFETY: these are the app's own arguments.
    answer.unwrap_or_else(|| unsafe { next!(clGetKernelInfo(kernel, name, size, value, size_out)) })
}

pub(super) unsafe extern "C" fn argument_info(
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
        let stand_in = registry::kernel(kernel)?.stand_in;
        let described = &stand_in.kernels()[position(kernel, &stand_in)?];
        if index >= described.argument_count {
            return Some(CL_INVALID_ARG_INDEX);
        }
        let arguments = described.arguments.as_ref();
        let Some(arguments) = arguments.filter(|_| !stand_in.hides_arguments()) else {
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
