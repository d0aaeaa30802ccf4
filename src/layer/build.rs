//! `clBuildProgram` and `clCompileProgram`.

use std::cell::Cell;
use std::ffi::{c_char, c_void};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use opencl_sys::*;

use super::build_call::{self, BuildCall, Callback, decline};
use super::hidden::HiddenProgram;
use super::registry::{self, Program};
use super::{ENGINE, guarded, hand_over, own_binaries, program_info, pyopencl};
use crate::common::outcome::{Cause, Reason};
use crate::engine::Request;
use crate::host::lock_unless_in_dlopen;
use crate::recipe::{Embedded, Input, Step, embedded_name};

/// Each header program of a compile, and its name.
type Headers<'a> = (&'a [cl_program], &'a [*const c_char]);

enum Verdict {
    Served,
    /// The compiler has refused the source, and the driver need not find that out again.
    Failed(cl_int),
    /// The program has kernels, so the driver would refuse.
    InUse(Arc<HiddenProgram>),
    /// Another thread is building it, and this one must not wait for that.
    Busy,
    /// The driver is to build the app's own program.
    Direct,
}

pub(super) unsafe fn build(
    program: cl_program,
    count: cl_uint,
    devices: *const cl_device_id,
    options: *const c_char,
    callback: Callback,
    data: *mut c_void,
) -> cl_int {
    // SAFETY: these are the app's own arguments, but for a program that stands for the app's.
    unsafe {
        let call = BuildCall::new(Step::Build, (count, devices), options, (callback, data));
        let call = call.map(|call| (call, Headers::default()));
        run(
            program,
            call,
            (callback, data),
            |program, callback, data| {
                next!(clBuildProgram(
                    program, count, devices, options, callback, data
                ))
            },
        )
    }
}

pub(super) unsafe fn compile(
    program: cl_program,
    count: cl_uint,
    devices: *const cl_device_id,
    options: *const c_char,
    header_count: cl_uint,
    headers: *const cl_program,
    names: *mut *const c_char,
    callback: Callback,
    data: *mut c_void,
) -> cl_int {
    // SAFETY: these are the app's own arguments, but for a program that stands for the app's.
    unsafe {
        let call = BuildCall::new(Step::Compile, (count, devices), options, (callback, data));
        let given =
            build_call::list(header_count, headers).zip(build_call::list(header_count, names));
        run(
            program,
            call.zip(given),
            (callback, data),
            |program, callback, data| {
                next!(clCompileProgram(
                    program,
                    count,
                    devices,
                    options,
                    header_count,
                    headers,
                    names,
                    callback,
                    data
                ))
            },
        )
    }
}

/// # Safety
/// The arguments are those of the app's call, which `pass_on` makes to the driver.
unsafe fn run(
    program: cl_program,
    call: Option<(BuildCall, Headers)>,
    (callback, data): (Callback, *mut c_void),
    pass_on: impl Fn(cl_program, Callback, *mut c_void) -> cl_int,
) -> cl_int {
    let notify = |status| {
        // SAFETY: this is the app's callback, with its program and its data. No lock is held.
        callback.inspect(|callback| unsafe { callback(program, data) });
        status
    };
    // Some drivers call back even when they refuse.
    let refuse = |target| {
        thread_local!(static WAS_CALLED: Cell<bool> = const { Cell::new(false) });
        extern "C" fn note(_: cl_program, _: *mut c_void) {
            WAS_CALLED.set(true);
        }
        let status = pass_on(target, Some(note), std::ptr::null_mut());
        (status, WAS_CALLED.take())
    };
    let refused = |(status, calls_back)| if calls_back { notify(status) } else { status };
    // A malformed call is refused at once, and leaves the earlier build and its variables alone.
    let Some((call, headers)) = call else {
        // A driver may first notice that the program has kernels or came from a link.
        let tracked = registry::program(program).filter(|own| own.kernels > 0 || own.is_linked());
        let hidden = tracked
            .as_ref()
            .and_then(|own| Some((own.hidden.as_ref()?, own.kernels)));
        let alike = guarded(|| match hidden? {
            (hidden, 0) => hidden.compiled(),
            (hidden, _) => hidden.kernel_source(),
        });
        return match alike {
            Some(alike) if callback.is_some() => refused(refuse(alike.raw())),
            Some(alike) => pass_on(alike.raw(), None, data),
            None => pass_on(program, callback, data),
        };
    };
    if registry::program(program).is_none() {
        let build = || own_binaries::build(program, &call, || pass_on(program, callback, data));
        // SAFETY: this is the app's own argument.
        return unsafe { retaining(program, callback, build) };
    }
    // Drivers differ on whether a linked program can be built, so the call goes to one that the
    // driver has really linked. PoCL would abort on one that it loaded from a binary.
    let linked = guarded(|| {
        let tracked =
            registry::program(program).filter(|own| own.is_linked() && own.kernels == 0)?;
        let hidden = tracked.hidden?;
        Some((hidden.compiled()?.raw(), hidden))
    });
    if let Some((linked, hidden)) = linked {
        guarded(|| {
            let reason = Reason::new(Cause::Unsettled, "the program came from a link");
            // SAFETY: the program keeps its context alive.
            unsafe { call.record_bypass(program_info::context_of(program)?, "linked", reason) }
        });
        return match pass_on(linked, None, std::ptr::null_mut()) {
            CL_INVALID_OPERATION => refused(refuse(linked)),
            status => {
                hidden.is_rebuilt.store(true, Ordering::Relaxed);
                notify(status)
            }
        };
    }
    // SAFETY: the caller vouches for the headers.
    match guarded(|| unsafe { decide(program, &call, headers) }) {
        Some(Verdict::Served) => notify(CL_SUCCESS),
        Some(Verdict::Failed(status)) => notify(status),
        Some(Verdict::Busy) => CL_INVALID_OPERATION,
        Some(Verdict::InUse(hidden)) => {
            // We hold a kernel, so the driver refuses even if the app releases its own meanwhile.
            let source = guarded(|| hidden.kernel_source());
            let status = source.and_then(|own| own.while_in_use(|| refuse(own.raw())));
            status.map_or(CL_INVALID_OPERATION, refused)
        }
        Some(Verdict::Direct) => {
            let mark = |tracked: &mut Program| std::mem::replace(&mut tracked.is_direct, true);
            let was_direct = registry::update(program, mark);
            let build = || {
                let status = pass_on(program, callback, data);
                if status != CL_SUCCESS && was_direct == Some(false) {
                    registry::update(program, |tracked| tracked.is_direct = false);
                }
                status
            };
            // SAFETY: a listed program is live.
            unsafe { retaining(program, callback, build) }
        }
        None => {
            let call = || hand_over::for_wrong_call(program, || pass_on(program, callback, data));
            // SAFETY: a listed program is live.
            unsafe { retaining(program, callback, call) }
        }
    }
}

/// Keeps `program` alive to the end of `build`, though the app's callback may release it.
///
/// # Safety
/// The app has passed `program` to the driver as one.
unsafe fn retaining(
    program: cl_program,
    callback: Callback,
    build: impl FnOnce() -> cl_int,
) -> cl_int {
    // SAFETY: the caller vouches for it.
    let is_held = callback.is_some() && unsafe { super::programs::retain(program) } == CL_SUCCESS;
    let status = build();
    if is_held {
        // SAFETY: this gives back the reference taken above.
        unsafe { super::programs::release(program) };
    }
    status
}

/// Serves the call from the cache if it can. Gives `None` if the program is not listed, or if
/// the driver is going to refuse the arguments.
///
/// # Safety
/// The headers' names are strings or null.
unsafe fn decide(program: cl_program, call: &BuildCall, headers: Headers) -> Option<Verdict> {
    let Program { turn, .. } = registry::program(program)?;
    let Some(_turn) = lock_unless_in_dlopen(&turn) else {
        return Some(Verdict::Busy);
    };
    registry::update(program, |tracked| tracked.failure = None);
    let tracked = registry::program(program)?;
    if call.is_from_library() && tracked.hidden.is_none() {
        return Some(Verdict::Direct);
    }
    if tracked.kernels > 0 {
        return tracked.hidden.map(Verdict::InUse);
    }
    // SAFETY: a listed program keeps its context alive.
    let request = unsafe { call.request(tracked.context(), tracked.input.clone()) }?;
    if tracked.is_linked() {
        return None;
    }
    let earlier = registry::update(program, |tracked| tracked.hidden.take())?;
    let is_covered = |earlier: &HiddenProgram| {
        let mut devices = earlier.target().devices.iter();
        devices.all(|device| request.target.devices.contains(device))
    };
    let obstacle = earlier
        .as_ref()
        .and_then(|earlier| match is_covered(earlier) {
            false => Some("the program is built one device at a time"),
            // Drivers differ on what is left of the earlier step.
            true => (earlier.built().request.recipe.step != call.step)
                .then_some("the program is both compiled and built"),
        });
    let served = guarded(|| {
        if let Some(why) = obstacle {
            return decline(&request, why);
        }
        // SAFETY: the caller vouches for the names.
        let request = unsafe { complete(request, program, &tracked, headers) }?;
        call.serve(request)
    });
    let hidden = match served {
        // Drivers differ on what a failure leaves of an earlier build.
        Some(Err(failure)) if earlier.is_none() => {
            let verdict = Verdict::Failed(failure.status);
            registry::update(program, |tracked| tracked.failure = Some(failure.into()));
            return Some(verdict);
        }
        served => served.and_then(Result::ok),
    };
    if let Some(earlier) = earlier.filter(|_| hidden.is_none()) {
        hand_over::repeat_build(program, &earlier);
    }
    let verdict = hidden.as_ref().map_or(Verdict::Direct, |_| Verdict::Served);
    registry::update(program, |tracked| tracked.hidden = hidden);
    Some(verdict)
}

/// `request` with its headers, if the cache can take it.
///
/// # Safety
/// The headers' names are strings or null.
unsafe fn complete(
    mut request: Request,
    program: cl_program,
    tracked: &Program,
    headers: Headers,
) -> Option<Request> {
    if let Some(why) = hand_over::reason_for_all() {
        return decline(&request, why);
    }
    if tracked.is_direct {
        return decline(&request, "the driver has built this program before");
    }
    let listed = program_info::devices_of(program)?;
    if !request
        .target
        .devices
        .iter()
        .all(|d| listed.contains(&d.raw()))
    {
        return decline(
            &request,
            "the program does not list the devices it is built for",
        );
    }
    let Input::Source { text, .. } = &tracked.input else {
        return Some(request);
    };
    if text.contains(&0) {
        return decline(&request, "the source holds a NUL, where some drivers stop");
    }
    // SAFETY: the caller vouches for the names.
    let Some(embedded) = (unsafe { embedded(headers) }) else {
        return decline(
            &request,
            "a header is not source with a plain name of its own",
        );
    };
    let with = |text| Input::Source {
        text,
        embedded: embedded.clone(),
    };
    if let Some(source) =
        pyopencl::without_suffix(text).filter(|_| request.recipe.step == Step::Build)
    {
        request.recipe.input = with(source.into());
        // A bypass gets no salt, so it still needs the suffix to get past the driver's cache.
        if ENGINE.key_maker.make_key(&request).is_ok() {
            return Some(request);
        }
    }
    request.recipe.input = with(text.clone());
    Some(request)
}

/// # Safety
/// The names are strings or null.
unsafe fn embedded((programs, names): Headers) -> Option<Embedded> {
    let header = |(&program, &name): (&cl_program, &*const c_char)| {
        // SAFETY: the caller vouches for the name.
        let name = unsafe { build_call::text(name) }?.to_str().ok()?;
        let name = embedded_name(name).filter(|plain| plain == name)?;
        match registry::program(program)?.input {
            Input::Source { text, .. } if !text.contains(&0) => Some((name, text)),
            _ => None,
        }
    };
    let embedded: Embedded = programs
        .iter()
        .zip(names)
        .map(header)
        .collect::<Option<_>>()?;
    (embedded.len() == programs.len()).then_some(embedded)
}
