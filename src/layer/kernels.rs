//! A kernel's life. It is the hidden program's kernel, and it keeps the app's program alive.

use std::ffi::{CStr, c_char};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use opencl_sys::*;

use super::hidden::HiddenProgram;
use super::{guarded, kernel_info, own_binaries, programs, registry};

/// The hidden program of `program`, and its handle.
fn source_of(program: cl_program) -> Option<(Arc<HiddenProgram>, cl_program)> {
    guarded(|| {
        let hidden = registry::hidden(program)?;
        hidden.is_used.store(true, Ordering::Relaxed);
        let source = hidden.kernel_source()?.raw();
        Some((hidden, source))
    })
}

/// # Safety
/// `program` is live.
unsafe fn adopt(kernel: cl_kernel, program: cl_program, hidden: &Arc<HiddenProgram>) {
    if !kernel.is_null() {
        // SAFETY: the caller vouches for the program.
        unsafe { programs::retain(program) };
        registry::lock().add_kernel(kernel, program, hidden.clone());
    }
}

pub(super) unsafe fn create(
    program: cl_program,
    name: *const c_char,
    status: *mut cl_int,
) -> cl_kernel {
    // SAFETY: these are the app's own arguments, but for a program that stands for the app's.
    unsafe {
        let Some((hidden, source)) = source_of(program) else {
            let kernel = next!(clCreateKernel(program, name, status));
            if !kernel.is_null() {
                let name = CStr::from_ptr(name).to_str();
                guarded(|| own_binaries::note_created(program, Some(name.ok()?)));
            }
            return kernel;
        };
        let kernel = next!(clCreateKernel(source, name, status));
        adopt(kernel, program, &hidden);
        if !kernel.is_null() {
            let name = CStr::from_ptr(name).to_str();
            guarded(|| name.ok().map(|name| hidden.built().note_created([name])));
        }
        kernel
    }
}

pub(super) unsafe fn create_all(
    program: cl_program,
    room: cl_uint,
    kernels: *mut cl_kernel,
    count_out: *mut cl_uint,
) -> cl_int {
    // SAFETY: these are the app's own arguments, but for a program that stands for the app's.
    let make =
        |program, count| unsafe { next!(clCreateKernelsInProgram(program, room, kernels, count)) };
    let Some((hidden, source)) = source_of(program) else {
        let status = make(program, count_out);
        if status == CL_SUCCESS && !kernels.is_null() {
            guarded(|| own_binaries::note_created(program, None));
        }
        return status;
    };
    let mut own_count = 0;
    // SAFETY: the pointer is null or the app's.
    let count = unsafe { count_out.as_mut() }.unwrap_or(&mut own_count);
    let status = make(source, count);
    if status != CL_SUCCESS || kernels.is_null() {
        return status;
    }
    // SAFETY: the driver has just filled this many, and the app holds `program`.
    let made = unsafe {
        let made = std::slice::from_raw_parts_mut(kernels, room.min(*count) as usize);
        made.iter()
            .for_each(|&kernel| adopt(kernel, program, &hidden));
        made
    };
    // Apps pick kernels by position, and a binary need not keep the source's order.
    guarded(|| {
        made.sort_by_cached_key(|&kernel| kernel_info::position(kernel, &hidden));
        let names = hidden.kernels().iter().map(|kernel| kernel.name.as_str());
        hidden.built().note_created(names);
        Some(())
    });
    status
}

pub(super) unsafe fn clone(original: cl_kernel, status: *mut cl_int) -> cl_kernel {
    // SAFETY: these are the app's own arguments, and a listed kernel keeps its program alive.
    unsafe {
        let kernel = next!(clCloneKernel(original, status));
        if let Some(original) = registry::kernel(original) {
            adopt(kernel, original.program(), &original.hidden);
        }
        kernel
    }
}

pub(super) unsafe fn retain(kernel: cl_kernel) -> cl_int {
    // SAFETY: this is the app's own argument.
    let status = unsafe { next!(clRetainKernel(kernel)) };
    if status == CL_SUCCESS {
        registry::lock().retain_kernel(kernel);
    }
    status
}

pub(super) unsafe fn release(kernel: cl_kernel) -> cl_int {
    // It is unlisted first, because after the release another thread may be given the same address.
    let ended = guarded(|| registry::lock().release_kernel(kernel));
    // SAFETY: this is the app's own argument.
    let status = unsafe { next!(clReleaseKernel(kernel)) };
    // The kernel may be the last owner of the hidden program, whose drop does real work.
    guarded(move || {
        let (ended, _) = ended.filter(|(_, has_program)| *has_program)?;
        // SAFETY: this gives back the reference that `adopt` took.
        Some(unsafe { programs::release(ended.program()) })
    });
    status
}
