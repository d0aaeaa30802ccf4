//! The dispatch table that our calls go to: the next layer's, or the forwarding loader's.

use std::cell::Cell;
use std::sync::atomic::{AtomicPtr, Ordering};

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

/// Replaced if an app closes its loader and opens it again, perhaps at another address.
static NEXT: AtomicPtr<cl_icd_dispatch> = AtomicPtr::new(std::ptr::null_mut());

thread_local! {
    static NEXT_OF_THIS_CALL: Cell<Option<&'static cl_icd_dispatch>> = const { Cell::new(None) };
}

pub(super) fn next() -> &'static cl_icd_dispatch {
    // SAFETY: a function that calls this is handed to a loader only after `set_next`,
    // and is called otherwise only inside `with_next`.
    (NEXT_OF_THIS_CALL.get()).unwrap_or_else(|| unsafe { &*NEXT.load(Ordering::Acquire) })
}

/// The entries of `target` that we know, and their number. The rest of the copy is empty.
///
/// # Safety
/// `target` has `count` entries.
pub(super) unsafe fn copy(target: *const cl_icd_dispatch, count: u32) -> (cl_icd_dispatch, u32) {
    let count = count.min((size_of::<cl_icd_dispatch>() / size_of::<usize>()) as u32);
    let mut table = std::mem::MaybeUninit::<cl_icd_dispatch>::zeroed();
    let entries = table.as_mut_ptr().cast::<*const ()>();
    // SAFETY: both tables have `count` entries, and an entry of zero is `None`.
    unsafe {
        entries.copy_from_nonoverlapping(target.cast(), count as usize);
        (table.assume_init(), count)
    }
}

/// Makes `target` the next table of the calls that come through a loader.
pub(super) fn set_next(target: cl_icd_dispatch) {
    NEXT.store(Box::leak(Box::new(target)), Ordering::Release);
}

/// Makes `target` the next table for the length of `call`. A driver in the loader's place takes
/// only its own handles, and a loader beside it may not take those.
#[cfg(target_os = "linux")]
pub(super) fn with_next<T>(target: &'static cl_icd_dispatch, call: impl FnOnce() -> T) -> T {
    // It also serves our own threads, unless a loader has given a table.
    let (none, own) = (std::ptr::null_mut(), std::ptr::from_ref(target).cast_mut());
    let _ = NEXT.compare_exchange(none, own, Ordering::AcqRel, Ordering::Relaxed);
    let outer = NEXT_OF_THIS_CALL.replace(Some(target));
    let result = call();
    NEXT_OF_THIS_CALL.set(outer);
    result
}

/// What a call returns if the next table has no such function.
pub trait Missing {
    const MISSING: Self;
}

impl Missing for cl_int {
    const MISSING: Self = CL_INVALID_OPERATION;
}

impl<T> Missing for *mut T {
    const MISSING: Self = std::ptr::null_mut();
}
