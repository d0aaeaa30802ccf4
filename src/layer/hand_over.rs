//! Handing programs over to the driver: it builds the app's own, as if the layer were not there.

use std::ffi::CStr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use opencl_sys::*;

use super::hidden::HiddenProgram;
use super::registry::{self, Program};
use super::{ENGINE, guarded, reply};
use crate::engine::{Part, Target};
use crate::host::lock_unless_in_dlopen;
use crate::opencl::Handle;
use crate::recipe::{Input, Recipe, Step};

static REASON_FOR_ALL: OnceLock<String> = OnceLock::new();

/// Why no build of this process may use the cache any more, once [`all`] has been called.
pub(super) fn reason_for_all() -> Option<&'static str> {
    REASON_FOR_ALL.get().map(String::as_str)
}

/// Has the driver build every program of the app's, now and from now on. This is for an app that
/// can give a program to the driver in a way that we do not see.
pub(super) fn all(reason: String) {
    if REASON_FOR_ALL.set(reason).is_ok() {
        let programs = registry::lock().program_handles();
        programs.into_iter().for_each(|own| _ = catch_up(own));
    }
}

/// Builds the app's own program as its hidden one was built.
fn catch_up(program: cl_program) -> Option<()> {
    repeat_failure(program);
    let Program { turn, .. } = registry::program(program)?;
    let _turn = lock_unless_in_dlopen(&turn)?;
    let tracked = registry::program(program).filter(|own| !own.is_linked())?;
    let hidden = tracked.hidden?;
    repeat_build(program, &hidden)?;
    // The hidden program goes on serving if it may hold values of the program's variables, or if
    // a header has changed since it was built.
    let key_now = ENGINE.key_maker.make_key(&hidden.built().request).ok();
    let is_same = key_now.map(|keyed| keyed.key()) == hidden.built().key();
    let can_go = |_: &mut _| is_same && !hidden.is_used.load(Ordering::Relaxed);
    registry::update(program, |tracked| tracked.hidden.take_if(can_go))?.map(drop)
}

/// Has the driver answer a `call` with wrong arguments. Some drivers undo the earlier build as they
/// refuse one, so the app's own program is built first, unless it has kernels or came from a link.
pub(super) fn for_wrong_call(program: cl_program, call: impl FnOnce() -> cl_int) -> cl_int {
    let hidden = guarded(|| {
        let Program { turn, .. } = registry::program(program)?;
        let _turn = lock_unless_in_dlopen(&turn)?;
        let tracked = registry::program(program)?;
        let is_free = tracked.kernels == 0 && !tracked.is_linked();
        let hidden = tracked.hidden.filter(|_| is_free)?;
        repeat_build(program, &hidden);
        Some(hidden)
    });
    let status = call();
    guarded(move || {
        let hidden = hidden?;
        // If the build has survived, so must the values of the program's variables.
        let stays = status != CL_SUCCESS
            && hidden.is_used.load(Ordering::Relaxed)
            && is_built(program, hidden.target().devices[0].raw());
        registry::update(program, |tracked| tracked.hidden.take_if(|_| !stays))?.map(drop)
    });
    status
}

/// Has the driver build the app's own program as `earlier` was built. Later builds of that
/// program go to the driver too.
pub(super) fn repeat_build(program: cl_program, earlier: &HiddenProgram) -> Option<()> {
    registry::update(program, |tracked| tracked.is_direct = true);
    let recipe = &earlier.built().request.recipe;
    repeat(
        program,
        earlier.target(),
        recipe,
        earlier.options.as_deref(),
    )
}

/// Has the driver fail on the app's own program too, if we have answered for it so far. Drivers
/// differ on what a failure leaves of a program, and few apps ask for more than the log.
pub(super) fn repeat_failure(program: cl_program) -> Option<()> {
    let Program { turn, failure, .. } = registry::program(program)?;
    failure?;
    let _turn = lock_unless_in_dlopen(&turn)?;
    let failure = registry::update(program, |tracked| tracked.failure.take())??;
    let options = failure.options.as_deref();
    repeat(program, &failure.target, &failure.recipe, options)
}

fn repeat(
    program: cl_program,
    target: &Target,
    recipe: &Recipe,
    options: Option<&CStr>,
) -> Option<()> {
    let (count, devices) = (target.devices.len() as u32, target.devices.as_ptr().cast());
    let options = options.map_or(std::ptr::null(), CStr::as_ptr);
    let (mut handles, mut names) = (Vec::new(), Vec::new());
    if let Input::Source { embedded, .. } = &recipe.input {
        for (name, text) in embedded {
            handles.push(Handle::from_source(&target.context, text).ok()?);
            names.push(std::ffi::CString::new(name.as_str()).ok()?);
        }
    }
    let headers: Vec<_> = handles.iter().map(Handle::raw).collect();
    let mut names: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
    let (header_count, no_data) = (headers.len() as u32, std::ptr::null_mut());
    let (headers, names) = match header_count {
        0 => (std::ptr::null(), std::ptr::null_mut()),
        _ => (headers.as_ptr(), names.as_mut_ptr()),
    };
    // SAFETY: each array has the count given with it, and every string ends in a NUL.
    let status = unsafe {
        match recipe.step {
            Step::Compile => next!(clCompileProgram(
                program,
                count,
                devices,
                options,
                header_count,
                headers,
                names,
                None,
                no_data
            )),
            _ => next!(clBuildProgram(
                program, count, devices, options, None, no_data
            )),
        }
    };
    (status == CL_SUCCESS).then_some(())
}

/// Whether the driver itself calls a listed program built.
fn is_built(program: cl_program, device: cl_device_id) -> bool {
    let name = CL_PROGRAM_BUILD_STATUS;
    // SAFETY: the app holds the program, and `read` passes a buffer of `size` bytes.
    let status = reply::read::<cl_build_status>(|size, value, size_out| unsafe {
        next!(clGetProgramBuildInfo(
            program, device, name, size, value, size_out
        ))
    });
    status.is_some_and(|status| status == [CL_BUILD_SUCCESS])
}
