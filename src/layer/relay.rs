//! Relaying calls to an extension's function, with hidden programs in place of the app's.
//!
//! The function's type need not be known. A relay takes more integers and floats than any OpenCL
//! function has, and passes them all on. In the C calling conventions that the layer is built for
//! the caller removes the arguments, so the surplus ones only copy registers and words of the
//! caller's stack, which the function never reads.

use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use opencl_sys::cl_program;

use super::{guarded, registry};

/// Which of a function's arguments may be programs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Programs {
    Second,
    Anywhere,
}

/// A C function pointer carries no data, so each relay is a function with a slot of its own.
static SLOTS: [OnceLock<(usize, Programs)>; RELAYS.len()] = [const { OnceLock::new() }; _];

/// A pointer that calls `function`, or `None` if every relay is taken.
pub(super) fn to(function: *mut c_void, programs: Programs) -> Option<*mut c_void> {
    let wanted = (function.expose_provenance(), programs);
    let slot = (SLOTS.iter()).position(|slot| *slot.get_or_init(|| wanted) == wanted)?;
    Some(RELAYS[slot] as *mut c_void)
}

/// Makes `call` with the function of `slot`, and with `arguments` as the driver should see them.
fn call_with_hidden<const N: usize>(
    slot: usize,
    mut arguments: [cl_program; N],
    call: impl FnOnce(*const c_void, [cl_program; N]) -> u64,
) -> u64 {
    let (function, programs) = *SLOTS[slot].wait();
    let candidates = match programs {
        Programs::Second => &mut arguments[1..2],
        Programs::Anywhere => &mut arguments[..],
    };
    let swap = |argument: &mut cl_program| {
        let hidden = registry::hidden(*argument)?;
        hidden.is_used.store(true, Ordering::Relaxed);
        *argument = hidden.kernel_source()?.raw();
        Some(hidden)
    };
    let in_use = guarded(|| Some(Vec::from_iter(candidates.iter_mut().filter_map(swap))));
    let result = call(std::ptr::with_exposed_provenance(function), arguments);
    guarded(move || in_use.map(drop));
    result
}

macro_rules! define_relays {
    (words: $($word:ident)*; floats: $($float:ident)*; slots: $($slot:literal)*) => {
        type Relay = unsafe extern "C" fn($($word: cl_program,)* $($float: f64),*) -> u64;

        const RELAYS: &[Relay] = &[$(relay::<$slot>),*];

        unsafe extern "C" fn relay<const SLOT: usize>(
            $($word: cl_program,)* $($float: f64),*
        ) -> u64 {
            // SAFETY: the function gets the app's arguments, each where the app put it.
            call_with_hidden(SLOT, [$($word),*], |function, [$($word),*]| unsafe {
                std::mem::transmute::<*const c_void, Relay>(function)($($word,)* $($float),*)
            })
        }
    };
}
define_relays! {
    words: w0 w1 w2 w3 w4 w5 w6 w7 w8 w9 w10 w11 w12 w13 w14 w15 w16 w17 w18 w19;
    floats: f0 f1 f2 f3 f4 f5 f6 f7;
    slots: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31
}
