//! From C's pointers to checked values.

#[cfg_attr(unix, path = "arguments/unix.rs")]
#[cfg_attr(not(unix), path = "arguments/windows.rs")]
mod system;

use std::ffi::{CStr, c_char};

pub use system::os_text;

use crate::report::Failure;

/// # Safety
/// `items` is null or has `count` items, which outlive `'a`.
pub unsafe fn list<'a, T>(name: &str, count: usize, items: *const T) -> Result<&'a [T], Failure> {
    match (count, items.is_null()) {
        (0, true) => Ok(&[]),
        (0, false) => Err(Failure::invalid(format!(
            "{name} is given, with a size of 0"
        ))),
        (_, true) => Err(Failure::null(name)),
        _ if count > isize::MAX as usize / size_of::<T>() => {
            Err(Failure::invalid(format!("{name} has a size of {count}")))
        }
        // SAFETY: the caller vouches for the array.
        _ => Ok(unsafe { std::slice::from_raw_parts(items, count) }),
    }
}

/// # Safety
/// `text` is null or ends in a NUL, and outlives `'a`.
pub unsafe fn string<'a>(name: &str, text: *const c_char) -> Result<&'a [u8], Failure> {
    match text.is_null() {
        true => Err(Failure::null(name)),
        // SAFETY: the caller vouches for the string.
        false => Ok(unsafe { CStr::from_ptr(text) }.to_bytes()),
    }
}
