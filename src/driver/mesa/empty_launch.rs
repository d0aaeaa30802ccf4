//! Making llvmpipe compile a kernel without running it. Mesa's GPU drivers compile a kernel when
//! it is created, but this one waits for a launch.

use std::ptr::{null, null_mut};

use opencl_sys::*;

use crate::common::error::Result;
use crate::opencl::{Api, Device, DeviceSet, Handle, check};

/// Rusticl drops a launch of no work-groups. llvmpipe counts these in 32 bits, which gives none,
/// and finds that out after compiling. If it did run one, the null buffers would end our child.
const GROUPS: [usize; 3] = [2048, 2048, 1024];
/// Releases after 22 have separate code for launches with and without an offset.
const OFFSETS: [[usize; 3]; 2] = [[0; 3], [1, 0, 0]];
/// Larger than any argument that Rusticl takes.
const ZEROS: [u8; 4096] = [0; 4096];

/// False if the kernel is left for the app's own launches to compile.
pub(super) fn compile(program: &Handle, target: &DeviceSet, name: &str) -> Result<bool> {
    let (api, kernel) = (target.context.api(), program.create_kernel(name)?);
    let mut is_made = true;
    for (device, kind) in target.by_kind(target.each()) {
        if kind.is_cpu() && kind.name.starts_with("llvmpipe") {
            // A kernel that cannot be launched needs no code.
            let offsets = if super::flavour::is_release_22(kind) {
                &OFFSETS[..1]
            } else {
                &OFFSETS
            };
            is_made &= launch(target, device, kernel, offsets).unwrap_or(true);
        }
    }
    // SAFETY: this gives back the one reference that we hold.
    unsafe { checked!(api, clReleaseKernel(kernel)) }.map(|()| is_made)
}

/// A kernel with an image or a sampler is left out, as its code depends on the ones it is given.
fn launch(
    target: &DeviceSet,
    device: Device,
    kernel: cl_kernel,
    offsets: &[[usize; 3]],
) -> Result<bool> {
    let api = target.context.api();
    let count = query!(api, clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS))?.number();
    if !(0..count as u32).all(|index| set_to_nothing(api, kernel, index)) {
        return Ok(false);
    }
    let required = CL_KERNEL_COMPILE_WORK_GROUP_SIZE;
    let required = query!(
        api,
        clGetKernelWorkGroupInfo(kernel, device.raw(), required)
    )?
    .words();
    let local = [0, 1, 2].map(|at| required.get(at).map_or(1, |size| *size.max(&1)));
    let global = [0, 1, 2].map(|at| local[at] * GROUPS[at]);
    let (context, mut status) = (target.context.raw(), CL_SUCCESS);
    // SAFETY: the handles are live, and each list holds three sizes.
    unsafe {
        let queue = call!(
            api,
            clCreateCommandQueue(context, device.raw(), 0, &mut status)
        )?;
        check("clCreateCommandQueue", status)?;
        let launched = offsets.iter().try_for_each(|offset| {
            let (offset, global, local) = (offset.as_ptr(), global.as_ptr(), local.as_ptr());
            checked!(
                api,
                clEnqueueNDRangeKernel(
                    queue,
                    kernel,
                    3,
                    offset,
                    global,
                    local,
                    0,
                    null(),
                    null_mut()
                )
            )
        });
        let finished = launched.and(checked!(api, clFinish(queue)));
        finished.and(checked!(api, clReleaseCommandQueue(queue)))?;
    }
    Ok(true)
}

/// A binary does not tell an argument's type. So this tries a byte of local memory, and then
/// zeros of every size, which are also a null buffer.
fn set_to_nothing(api: Api, kernel: cl_kernel, index: u32) -> bool {
    // SAFETY: `value` is null, or leads to at least `size` bytes.
    let set = |size, value: *const u8| unsafe {
        checked!(api, clSetKernelArg(kernel, index, size, value.cast())).is_ok()
    };
    set(1, null()) || (1..=ZEROS.len()).any(|size| set(size, ZEROS.as_ptr()))
}
