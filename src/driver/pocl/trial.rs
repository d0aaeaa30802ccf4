//! Finding out whether launch code can be collected and restored on a release that is not listed.
//!
//! Only a worker tries, since the exports of such a release may have changed. Each base that it
//! stores after a trial that passed says so by the name of its folder.

use std::collections::BTreeMap;
use std::fs;
use std::ptr::{null, null_mut};
use std::sync::Mutex;

use opencl_sys::*;

use super::{binary, cache};
use crate::common::error::Result;
use crate::driver::code::Work;
use crate::driver::code_folder::DeviceBinary;
use crate::entry::LaunchFile;
use crate::host::mutex::lock;
use crate::opencl::{DeviceSet, Handle, check};

pub(super) fn passes(work: &Work) -> bool {
    static RESULTS: Mutex<BTreeMap<usize, bool>> = Mutex::new(BTreeMap::new());
    let (target, mut has_passed) = (work.target, false);
    let run = || {
        (work.risk)(&mut || has_passed = try_once(target).is_some());
        has_passed
    };
    matches!(&target.kinds[..], [kind] if kind.is_cpu())
        && *(lock(&RESULTS).entry(target.platform.raw().addr())).or_insert_with(run)
}

/// Gives one program the files of another's launch. If it then computes the other's value, PoCL
/// has run those files, and has not compiled.
fn try_once(target: &DeviceSet) -> Option<()> {
    let (device, mut files) = (target.devices[0], Vec::new());
    for value in [1, 2] {
        let source = format!("kernel void trial(global int *out) {{ *out = {value}; }}");
        let compiled = Handle::from_source(&target.context, source.as_bytes()).ok()?;
        compiled.build(&[device], "").ok()?;
        let base = binary::as_tried(compiled.binaries(&[device]).ok()?.first()?)?;
        let folder = cache::code_folder(&DeviceBinary::new(target, 0, &base))?;
        for LaunchFile { name, bytes, .. } in &files {
            let path = folder.path_of(name);
            fs::create_dir_all(path.parent()?).ok()?;
            fs::write(path, &bytes[..]).ok()?;
        }
        let program = Handle::from_binaries(&target.context, &[(device, &base)]).ok()?;
        program.build(&[device], "").ok()?;
        (launch(target, &program).ok()? == 1).then_some(())?;
        files = folder.read(0, folder.list());
    }
    Some(())
}

/// What the trial's kernel writes. A failure leaks its objects, once in a worker's life.
fn launch(target: &DeviceSet, program: &Handle) -> Result<i32> {
    let (api, context) = (target.context.api(), target.context.raw());
    let (kernel, device) = (program.create_kernel("trial")?, target.devices[0].raw());
    let (mut value, mut status) = (0_i32, CL_SUCCESS);
    // SAFETY: the handles are live, and the read blocks until `value` is filled.
    unsafe {
        let queue = call!(api, clCreateCommandQueue(context, device, 0, &mut status))?;
        check("clCreateCommandQueue", status)?;
        let out = call!(api, clCreateBuffer(context, 0, 4, null_mut(), &mut status))?;
        check("clCreateBuffer", status)?;
        let (argument, into) = ((&raw const out).cast(), (&raw mut value).cast());
        checked!(api, clSetKernelArg(kernel, 0, size_of_val(&out), argument))?;
        checked!(
            api,
            clEnqueueNDRangeKernel(queue, kernel, 1, null(), &1, &1, 0, null(), null_mut())
        )?;
        checked!(
            api,
            clEnqueueReadBuffer(queue, out, CL_TRUE, 0, 4, into, 0, null(), null_mut())
        )?;
        checked!(api, clReleaseKernel(kernel))?;
        checked!(api, clReleaseMemObject(out))?;
        checked!(api, clReleaseCommandQueue(queue))?;
    }
    Ok(value)
}
