//! `clLinkProgram`. The app is given a placeholder, so that every program works the same way.

use std::ffi::{c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::Arc;

use opencl_sys::*;

use super::build_call::{self, BuildCall, Callback, decline};
use super::hidden::HiddenProgram;
use super::registry::{self, Program};
use super::{guarded, hand_over};
use crate::common::outcome::{Cause, Reason};
use crate::engine::{BuiltProgram, Target};
use crate::recipe::{Input, Step};

pub(super) unsafe fn link(
    context: cl_context,
    count: cl_uint,
    devices: *const cl_device_id,
    options: *const c_char,
    part_count: cl_uint,
    parts: *const cl_program,
    callback: Callback,
    data: *mut c_void,
    status: *mut cl_int,
) -> cl_program {
    // SAFETY: these are the app's own arguments.
    let (call, given) = unsafe {
        (
            BuildCall::new(Step::Link, (count, devices), options, (callback, data)),
            build_call::list(part_count, parts).unwrap_or_default(),
        )
    };
    let hidden_programs: Vec<_> = given.iter().map(|&part| registry::hidden(part)).collect();
    if let Some(program) = guarded(|| serve(context, call.as_ref()?, &hidden_programs)) {
        // SAFETY: the status is null or the app's, and so are the callback and its data.
        unsafe {
            if let Some(status) = status.as_mut() {
                *status = CL_SUCCESS;
            }
            callback.inspect(|callback| callback(program, data));
        }
        return program;
    }
    let real = |(&part, hidden): (&cl_program, &Option<Arc<HiddenProgram>>)| {
        guarded(|| hand_over::repeat_failure(part));
        guarded(|| hidden.as_ref()?.for_linking()).unwrap_or(part)
    };
    let real: Vec<_> = given.iter().zip(&hidden_programs).map(real).collect();
    let parts = if real.is_empty() {
        parts
    } else {
        real.as_ptr()
    };
    // SAFETY: these are the app's own arguments, but for programs that stand for the app's.
    let program = unsafe {
        next!(clLinkProgram(
            context, count, devices, options, part_count, parts, callback, data, status
        ))
    };
    // The clstash library records its own links, and here they look just like the app's.
    if !program.is_null()
        && hidden_programs.iter().all(Option::is_none)
        && !build_call::has_met_library()
    {
        let reason = Reason::new(Cause::Unsettled, "no part was compiled through the cache");
        // SAFETY: the driver has just taken the context, which the app holds.
        guarded(|| unsafe { call?.record_bypass(context, "linked", reason) });
    }
    program
}

fn serve(
    context: cl_context,
    call: &BuildCall,
    parts: &[Option<Arc<HiddenProgram>>],
) -> Option<cl_program> {
    let mut ours = parts.iter().flatten();
    ours.find(|part| part.target().context.raw() == context)?;
    // SAFETY: one of the parts keeps the context alive.
    let mut request = unsafe { call.request(context, Input::Parts) }?;
    let fitting = |part: &Option<Arc<HiddenProgram>>| {
        let built = part.as_ref().filter(|own| own.rebuilt().is_none())?.built();
        fits(built, &request.target).then(|| built.clone() as _)
    };
    request.name = format!(
        "{} (linked)",
        parts.iter().flatten().last()?.built().request.name
    );
    if let Some(why) = hand_over::reason_for_all() {
        return decline(&request, why);
    }
    let Some(parts) = parts.iter().map(fitting).collect() else {
        return decline(
            &request,
            "a part was not compiled through the cache for these devices",
        );
    };
    request.parts = parts;
    let hidden = call.serve(request)?.ok()?;
    // SAFETY: the one string ends in a NUL.
    let program = unsafe {
        let mut texts = [c"\n".as_ptr()];
        next!(clCreateProgramWithSource(
            context,
            1,
            texts.as_mut_ptr(),
            null(),
            null_mut()
        ))
    };
    (!program.is_null()).then(|| {
        let tracked = Program::new(context, Input::Parts, Some(hidden));
        registry::lock().add_program(program, tracked);
        program
    })
}

fn fits(part: &BuiltProgram, link: &Target) -> bool {
    let own = &part.request.target;
    !part.request.recipe.is_executable()
        && own.context.raw() == link.context.raw()
        && own.kinds == link.kinds
        && link
            .devices
            .iter()
            .all(|device| own.devices.contains(device))
}
