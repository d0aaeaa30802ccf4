//! In place of `linux.rs`.

use std::fs::File;
use std::mem::MaybeUninit;

#[allow(dead_code, reason = "Windows has no descriptors")]
pub(super) fn leave_descriptors() {}

/// On Windows no app closes or inherits a socket that it did not open.
#[cfg(feature = "http")]
pub(crate) fn leave_all_descriptors() -> bool {
    cfg!(windows)
}

/// There is no such path.
pub fn name_by_number(_: File, _: i32) -> Option<(File, String)> {
    None
}

pub(crate) fn populate(_: &mut [MaybeUninit<u8>]) {}
