//! A program's life: creation, references and release.

use std::ffi::{CStr, c_char, c_void};
use std::slice::from_raw_parts;

use opencl_sys::*;

use super::guarded;
use super::registry::{self, Program};
use crate::recipe::Input;

/// Lists `program`, unless the driver made none. `input` reads the app's arguments, which is safe
/// only once the driver has accepted them.
fn track(program: cl_program, context: cl_context, input: impl FnOnce() -> Input) -> cl_program {
    guarded(|| {
        let tracked = (!program.is_null()).then(|| Program::new(context, input(), None))?;
        registry::lock().add_program(program, tracked);
        Some(())
    });
    program
}

pub(super) unsafe fn from_source(
    context: cl_context,
    count: cl_uint,
    texts: *mut *const c_char,
    lengths: *const usize,
    status: *mut cl_int,
) -> cl_program {
    // SAFETY: these are the app's own arguments.
    let program = unsafe {
        next!(clCreateProgramWithSource(
            context, count, texts, lengths, status
        ))
    };
    // SAFETY: there are `count` strings, each with a length or else a NUL.
    let piece = |index: usize| unsafe {
        let text = *texts.add(index);
        match lengths.as_ref().map_or(0, |_| *lengths.add(index)) {
            0 => CStr::from_ptr(text).to_bytes(),
            length => from_raw_parts(text.cast(), length),
        }
    };
    track(program, context, || {
        let text = Vec::from_iter((0..count as usize).map(piece)).concat();
        // Apps often count the final NUL in a length.
        let end = text.iter().rposition(|&byte| byte != 0);
        Input::Source {
            text: text[..end.map_or(0, |last| last + 1)].into(),
            embedded: Default::default(),
        }
    })
}

pub(super) unsafe fn from_il(
    context: cl_context,
    module: *const c_void,
    length: usize,
    status: *mut cl_int,
) -> cl_program {
    // SAFETY: these are the app's own arguments.
    let program = unsafe { next!(clCreateProgramWithIL(context, module, length, status)) };
    track(program, context, || Input::Il {
        // SAFETY: the module has `length` bytes.
        module: unsafe { from_raw_parts(module.cast::<u8>(), length) }.into(),
        constants: Default::default(),
    })
}

pub(super) unsafe fn specialize(
    program: cl_program,
    id: cl_uint,
    size: usize,
    value: *const c_void,
) -> cl_int {
    // SAFETY: these are the app's own arguments.
    let status = unsafe { next!(clSetProgramSpecializationConstant(program, id, size, value)) };
    if status == CL_SUCCESS && !value.is_null() {
        // SAFETY: the value has `size` bytes.
        let value = unsafe { from_raw_parts(value.cast::<u8>(), size) }.to_vec();
        registry::update(program, |tracked| {
            if let Input::Il { constants, .. } = &mut tracked.input {
                constants.insert(id, value);
            }
        });
    }
    status
}

pub(super) unsafe fn retain(program: cl_program) -> cl_int {
    // SAFETY: this is the app's own argument.
    let status = unsafe { next!(clRetainProgram(program)) };
    if status == CL_SUCCESS {
        registry::update(program, |tracked| tracked.references += 1);
        registry::lock().retain_own(program);
    }
    status
}

pub(super) unsafe fn release(program: cl_program) -> cl_int {
    // It is unlisted first, because after the release another thread may be given the same address.
    // SAFETY: this is the app's own argument.
    let own = guarded(|| unsafe { super::own_binaries::release(program) });
    let ended = guarded(|| registry::lock().release_program(program));
    // SAFETY: this is the app's own argument.
    let status = unsafe { next!(clReleaseProgram(program)) };
    guarded(move || ended.map(drop).or(own.map(drop)));
    status
}
