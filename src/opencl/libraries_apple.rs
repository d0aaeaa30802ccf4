//! Apple's driver and its compiler come with the system, so its build names both. Untested.

use std::ffi::CStr;
use std::path::{Path, PathBuf};

use crate::opencl::{Api, Library, Platform};

pub(crate) fn compiler_libraries(_: Platform, _: bool, _: &[&str]) -> Vec<Library> {
    // Without a build the framework has no id, and nothing is cached.
    vec![Library {
        path: "/System/Library/Frameworks/OpenCL.framework".into(),
        build_id: system_build(),
    }]
}

/// Such as `23F79`.
fn system_build() -> Option<String> {
    let mut text = [0_u8; 64];
    let (name, mut size) = (c"kern.osversion".as_ptr(), text.len());
    let (buffer, no_new_value) = (text.as_mut_ptr().cast(), std::ptr::null_mut());
    // SAFETY: the name ends in a NUL, and the buffer has `size` bytes.
    let status = unsafe { libc::sysctlbyname(name, buffer, &mut size, no_new_value, 0) };
    let build = CStr::from_bytes_until_nul(&text).ok()?;
    (status == 0).then(|| build.to_string_lossy().into_owned())
}

pub(crate) fn find_library(_: &str, _: &Path) -> Option<PathBuf> {
    None
}

pub(super) fn build_id_of(_: &Path) -> Option<String> {
    None
}

/// There is no loader with layers.
pub(crate) fn layer_beneath(_: Api) -> Option<PathBuf> {
    None
}
