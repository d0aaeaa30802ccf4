//! Programs that the app makes from binaries of its own. They stay the driver's, and have no
//! hidden program: only their code is restored before the build, and collected after it.

use std::ffi::c_uchar;
use std::slice::from_raw_parts;
use std::sync::Arc;

use opencl_sys::*;

use super::build_call::{self, BuildCall, list};
use super::registry::{self, OwnBinaries};
use super::{ENGINE, guarded, program_info, reply, table};
use crate::common::outcome::{Cause, Reason};
use crate::driver::{self, Target};
use crate::engine::{BuiltProgram, own_binaries};
use crate::launch_code::restore;
use crate::opencl::{Api, Context, Device, Handle};
use crate::recipe::{Input, Step};
use crate::store::settings::Mode;

pub(super) unsafe fn create(
    context: cl_context,
    count: cl_uint,
    devices: *const cl_device_id,
    lengths: *const usize,
    binaries: *mut *const c_uchar,
    statuses: *mut cl_int,
    status: *mut cl_int,
) -> cl_program {
    // SAFETY: these are the app's own arguments.
    guarded(|| unsafe { unpack(context, count, lengths, binaries) });
    // SAFETY: the same.
    let program = unsafe {
        next!(clCreateProgramWithBinary(
            context, count, devices, lengths, binaries, statuses, status
        ))
    };
    // SAFETY: the driver has taken these arrays, each of `count` items.
    let copy = |index: usize| unsafe {
        let (bytes, length) = (*binaries.add(index), *lengths.add(index));
        let bytes = (!bytes.is_null()).then(|| from_raw_parts(bytes, length).to_vec())?;
        Some((Device::from_raw(*devices.add(index)), bytes))
    };
    guarded(|| {
        let copies = (!program.is_null()).then(|| (0..count as usize).filter_map(copy))?;
        let created = OwnBinaries::Created(copies.collect());
        let earlier = registry::lock()
            .own_binaries
            .insert(program.addr(), created);
        earlier.map(drop)
    });
    program
}

/// Unpacks the binaries in the driver's place.
///
/// # Safety
/// The arguments are those of `clCreateProgramWithBinary`.
unsafe fn unpack(
    context: cl_context,
    count: cl_uint,
    lengths: *const usize,
    binaries: *const *const c_uchar,
) -> Option<()> {
    matches!(ENGINE.settings.mode, Mode::On | Mode::ReadOnly).then_some(())?;
    // SAFETY: each array has `count` items, each binary has its length, and the context is live.
    unsafe {
        for (bytes, length) in list(count, binaries)?.iter().zip(list(count, lengths)?) {
            let bytes = (!bytes.is_null()).then(|| from_raw_parts(*bytes, *length))?;
            driver::all().find(|own| !own.code.files_in(bytes).is_empty())?;
            let context = Context::retain(Api::Table(table::next()), context).ok()?;
            restore::unpack(&Target::new(context.into(), None).ok()?, bytes);
        }
    }
    Some(())
}

/// Has the driver `build` a program that is not listed, and gives its status.
pub(super) fn build(
    program: cl_program,
    call: &BuildCall,
    build: impl FnOnce() -> cl_int,
) -> cl_int {
    let prepared = guarded(|| {
        let binaries = registry::lock().own_binaries.remove(&program.addr());
        let context = program_info::context_of(program).filter(|_| !call.is_from_library())?;
        // SAFETY: the program keeps its context alive.
        let mut request = unsafe { call.request(context, Input::Parts) }?;
        request.name = own_binaries::NAMELESS_BINARY.into();
        let listed = request.target.context.devices().ok()?;
        let member = |device| request.target.context.member(&listed, device);
        let of = |device: &Device| match &binaries {
            Some(OwnBinaries::Created(all)) if call.step == Step::Build => all
                .iter()
                .find(|own| member(own.0) == Some(*device))
                .map(|own| &own.1[..]),
            _ => None,
        };
        let by_device: Option<Vec<_>> = request.target.devices.iter().map(of).collect();
        let by_kind = request.target.by_kind(by_device.iter().flatten().copied());
        // An entry has one binary for each kind of device.
        if by_device.is_some_and(|all| request.target.by_device(&by_kind).map(|own| *own.1).eq(all))
        {
            return own_binaries::prepare(&ENGINE, request, &by_kind);
        }
        build_call::record_bypass(
            &request,
            Reason::new(Cause::OwnBinaries, "the app gave its own binaries"),
        );
        None
    });
    let status = build();
    guarded(|| {
        let kernel_names = (status == CL_SUCCESS).then_some(|| kernel_names(program));
        let built = prepared?.adopt(kernel_names, call.started)?;
        let earlier = registry::lock()
            .own_binaries
            .insert(program.addr(), OwnBinaries::Built(built));
        earlier.map(drop)
    });
    status
}

/// Notes that the app has created the kernel `name` of a program, or else all of them.
pub(super) fn note_created(program: cl_program, name: Option<&str>) -> Option<()> {
    let built = match registry::lock().own_binaries.get(&program.addr())? {
        OwnBinaries::Built(built) => built.clone(),
        OwnBinaries::Created(_) => return None,
    };
    match name {
        Some(name) => built.note_created([name]),
        None => built.note_created(built.kernels().ok()?.iter().map(|own| &*own.name)),
    }
    Some(())
}

fn kernel_names(program: cl_program) -> Vec<String> {
    let what = CL_PROGRAM_KERNEL_NAMES;
    // SAFETY: the app holds the program, and `read` passes a buffer of `size` bytes.
    let text: Option<Vec<u8>> = reply::read(|size, value, size_out| unsafe {
        next!(clGetProgramInfo(program, what, size, value, size_out))
    });
    let text = String::from_utf8_lossy(text.as_deref().unwrap_or_default());
    let names = text.split([';', '\0']).filter(|name| !name.is_empty());
    names.map(Into::into).collect()
}

/// At the app's last release, gives the build that collects this program's code, which now holds
/// a reference of its own. Dropping it collects once more, before the driver can delete the files.
///
/// # Safety
/// `program` is the argument of the app's release, which the driver has yet to see.
pub(super) unsafe fn release(program: cl_program) -> Option<Arc<BuiltProgram>> {
    let ended = registry::lock().release_own(program)?;
    let OwnBinaries::Built(built) = ended else {
        return None;
    };
    // SAFETY: a listed program is live.
    built.take_over(unsafe { Handle::retain(built.request.target.context.api(), program) }.ok()?);
    Some(built)
}
