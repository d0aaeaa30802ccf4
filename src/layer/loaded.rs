//! The shared libraries that the process has loaded.

use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libloading::os::unix::Library;

use crate::host::each_library;

/// How many times a library has been loaded. Asking costs about as much as taking a lock.
pub(super) fn count() -> u64 {
    let mut count = 0;
    each_library(&mut |info| {
        count = info.dlpi_adds;
        true
    });
    count
}

/// The paths that they were loaded by.
pub(super) fn paths() -> Vec<PathBuf> {
    let mut paths = Vec::new();
    each_library(&mut |info| {
        // SAFETY: a library stays loaded while it is visited.
        paths.push(unsafe { path_at(info.dlpi_name) });
        false
    });
    paths
}

/// The library at `path`, if it is loaded. It stays so for as long as the result lives.
pub(super) fn hold(path: &Path) -> Option<Library> {
    // SAFETY: nothing is loaded, so no initialiser runs.
    unsafe { Library::open(Some(path), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.ok()
}

/// Which of `library` and those that it links defines `symbol`.
pub(super) fn definer(library: &Library, symbol: &CStr) -> Option<PathBuf> {
    // SAFETY: the address is only looked up, and `library` keeps its definer's name alive.
    unsafe {
        let address = *library.get::<*const c_void>(symbol).ok()?;
        let mut info = std::mem::zeroed();
        (libc::dladdr(address, &mut info) != 0).then(|| path_at(info.dli_fname))
    }
}

/// # Safety
/// `name` ends in a NUL.
unsafe fn path_at(name: *const libc::c_char) -> PathBuf {
    // SAFETY: the caller vouches for the string.
    OsStr::from_bytes(unsafe { CStr::from_ptr(name) }.to_bytes()).into()
}
