//! The calls that take a device's memory. Each is passed on as it is, once workers that hold some
//! of that memory have made room.

use std::ffi::c_void;

use opencl_sys::*;

use super::guarded;
use crate::engine::device_memory;

/// No pixel is larger.
const PIXEL_SIZE: usize = 16;

fn make_room(factors: &[usize]) {
    let bytes = (factors.iter()).fold(1, |all: u64, own| all.saturating_mul(*own.max(&1) as u64));
    guarded(|| device_memory::before_allocation(bytes));
}

/// # Safety
/// `image` is null or the app's description of an image.
unsafe fn make_room_for(image: *const cl_image_desc) {
    // SAFETY: the caller vouches for it.
    let Some(image) = (unsafe { image.as_ref() }) else {
        return;
    };
    // The sizes that its type does not have may hold anything.
    let (height, layers) = match image.image_type {
        CL_MEM_OBJECT_IMAGE1D_ARRAY => (1, image.image_array_size),
        CL_MEM_OBJECT_IMAGE2D => (image.image_height, 1),
        CL_MEM_OBJECT_IMAGE2D_ARRAY => (image.image_height, image.image_array_size),
        CL_MEM_OBJECT_IMAGE3D => (image.image_height, image.image_depth),
        _ => (1, 1),
    };
    make_room(&[PIXEL_SIZE, image.image_width, height, layers]);
}

pub(super) unsafe fn buffer(
    context: cl_context,
    flags: cl_mem_flags,
    size: usize,
    host: *mut c_void,
    status: *mut cl_int,
) -> cl_mem {
    make_room(&[size]);
    // SAFETY: these are the app's own arguments.
    unsafe { next!(clCreateBuffer(context, flags, size, host, status)) }
}

pub(super) unsafe fn buffer_with_properties(
    context: cl_context,
    properties: *const cl_mem_properties,
    flags: cl_mem_flags,
    size: usize,
    host: *mut c_void,
    status: *mut cl_int,
) -> cl_mem {
    make_room(&[size]);
    // SAFETY: these are the app's own arguments.
    unsafe {
        next!(clCreateBufferWithProperties(
            context, properties, flags, size, host, status
        ))
    }
}

pub(super) unsafe fn image(
    context: cl_context,
    flags: cl_mem_flags,
    format: *const cl_image_format,
    image: *const cl_image_desc,
    host: *mut c_void,
    status: *mut cl_int,
) -> cl_mem {
    // SAFETY: these are the app's own arguments.
    unsafe {
        make_room_for(image);
        next!(clCreateImage(context, flags, format, image, host, status))
    }
}

pub(super) unsafe fn image_with_properties(
    context: cl_context,
    properties: *const cl_mem_properties,
    flags: cl_mem_flags,
    format: *const cl_image_format,
    image: *const cl_image_desc,
    host: *mut c_void,
    status: *mut cl_int,
) -> cl_mem {
    // SAFETY: these are the app's own arguments.
    unsafe {
        make_room_for(image);
        next!(clCreateImageWithProperties(
            context, properties, flags, format, image, host, status
        ))
    }
}

pub(super) unsafe fn image_2d(
    context: cl_context,
    flags: cl_mem_flags,
    format: *const cl_image_format,
    width: usize,
    height: usize,
    row_pitch: usize,
    host: *mut c_void,
    status: *mut cl_int,
) -> cl_mem {
    make_room(&[PIXEL_SIZE, width, height]);
    // SAFETY: these are the app's own arguments.
    unsafe {
        next!(clCreateImage2D(
            context, flags, format, width, height, row_pitch, host, status
        ))
    }
}

pub(super) unsafe fn image_3d(
    context: cl_context,
    flags: cl_mem_flags,
    format: *const cl_image_format,
    width: usize,
    height: usize,
    depth: usize,
    row_pitch: usize,
    slice_pitch: usize,
    host: *mut c_void,
    status: *mut cl_int,
) -> cl_mem {
    make_room(&[PIXEL_SIZE, width, height, depth]);
    // SAFETY: these are the app's own arguments.
    unsafe {
        next!(clCreateImage3D(
            context,
            flags,
            format,
            width,
            height,
            depth,
            row_pitch,
            slice_pitch,
            host,
            status
        ))
    }
}

pub(super) unsafe fn shared_memory(
    context: cl_context,
    flags: cl_svm_mem_flags,
    size: usize,
    alignment: cl_uint,
) -> *mut c_void {
    make_room(&[size]);
    // SAFETY: these are the app's own arguments.
    unsafe { next!(clSVMAlloc(context, flags, size, alignment)) }
}
