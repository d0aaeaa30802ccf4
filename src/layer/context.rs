//! A context's reference count, without the references that hidden programs hold.

use std::collections::BTreeMap;
use std::ffi::c_void;

use opencl_sys::*;

use super::reply::{self, Reply};
use super::{guarded, registry};
use crate::engine::{Part, read_ahead};
use crate::opencl::Handle;

pub(super) unsafe fn context_info(
    context: cl_context,
    name: cl_context_info,
    size: usize,
    value: *mut c_void,
    size_out: *mut usize,
) -> cl_int {
    let count = (name == CL_CONTEXT_REFERENCE_COUNT).then(|| guarded(|| apps_count(context)));
    // SAFETY: these are the app's own arguments.
    unsafe {
        match count.flatten() {
            Some(count) => Reply::new(size, value, size_out).value(count),
            None => next!(clGetContextInfo(context, name, size, value, size_out)),
        }
    }
}

/// The count that the app would see without us. It is `None` if we hold no reference.
fn apps_count(context: cl_context) -> Option<cl_uint> {
    read_ahead::discard();
    let hidden = registry::lock().hidden_programs(context);
    let mut builds = registry::lock().own_builds(context);
    builds.extend(hidden.iter().map(|own| own.built().clone()));
    let failures = registry::lock().failures(context);
    let targets = builds.iter().map(|own| &own.request.target);
    let held = &(targets
        .chain(failures.iter().map(|own| &own.target))
        .next()?)
    .context;
    let mut distinct = BTreeMap::new();
    builds.iter().for_each(|own| gather(&**own, &mut distinct));
    let count = || {
        // SAFETY: a build keeps the context alive, and `read` passes a buffer of `size` bytes.
        let answer = reply::read::<cl_uint>(|size, value, size_out| unsafe {
            next!(clGetContextInfo(
                context,
                CL_CONTEXT_REFERENCE_COUNT,
                size,
                value,
                size_out
            ))
        });
        answer?.first().copied()
    };
    // Some drivers count a context's programs among its references. Making one more
    // program shows whether this driver does.
    let total = count()?;
    let _trial = Handle::from_source(held, b"").ok()?;
    let counts_programs = count()? > total;
    let recompiled = hidden.iter().filter_map(|own| own.recompiled()).count();
    let programs = recompiled + distinct.values().filter(|&&loaded| loaded).count();
    let ours = distinct.len() + failures.len() + if counts_programs { programs } else { 0 };
    Some(total.saturating_sub(ours as cl_uint))
}

/// Notes each build once, with whether it has a program of the driver's.
fn gather(built: &dyn Part, found: &mut BTreeMap<usize, bool>) {
    found.insert(std::ptr::from_ref(built).addr(), built.loaded().is_some());
    built
        .request()
        .parts
        .iter()
        .for_each(|part| gather(&**part, found));
}
