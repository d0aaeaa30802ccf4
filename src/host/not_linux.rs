//! In place of `linux.rs`.

use std::fs::File;
use std::mem::MaybeUninit;

#[allow(dead_code, reason = "Windows has no descriptors")]
pub(super) fn leave_descriptors() {}

/// There is no such path.
pub fn name_by_number(_: File, _: i32) -> Option<(File, String)> {
    None
}

pub(crate) fn populate(_: &mut [MaybeUninit<u8>]) {}
