//! Forwarding to a `libOpenCL` that has no layers.
//!
//! `clstash run` writes a library of that name which has no code, and links first this one and
//! then the real one. So an app finds the intercepted calls here, and all others there.

use std::ffi::{CStr, c_void};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use libloading::os::unix::Library;
use opencl_sys::cl_icd::cl_icd_dispatch;

use super::{guarded, loaded};

/// The name of the folder that `clstash run` writes those libraries in.
const FOLDER: &str = "clstash-loader";

pub(super) struct Tables {
    pub real: cl_icd_dispatch,
    /// `None` if calls are only passed on.
    pub ours: Option<cl_icd_dispatch>,
}

/// The real library's table, and ours, which the first call makes with `intercept`.
pub(super) fn tables(intercept: fn(cl_icd_dispatch) -> Option<cl_icd_dispatch>) -> &'static Tables {
    static TABLES: OnceLock<Tables> = OnceLock::new();
    if let Some(tables) = TABLES.get() {
        return tables;
    }
    // This takes the dynamic linker's lock, so it comes before the cell's. Another thread may hold
    // the linker's lock in a constructor, and wait for the cell.
    let library = guarded(|| loaded::hold(&real_library()?));
    // With no forwarder, this library was preloaded by hand, and only passes calls on.
    let is_forwarding = library.is_some();
    let real = table_of(library.map_or(libc::RTLD_NEXT, Library::into_raw));
    TABLES.get_or_init(|| Tables {
        real,
        ours: is_forwarding.then_some(real).and_then(intercept),
    })
}

pub(super) fn is_forwarder(library: &Path) -> bool {
    library
        .parent()
        .is_some_and(|folder| folder.ends_with(FOLDER))
}

/// The library that calls are forwarded to, if the process has loaded one.
pub(super) fn real_library() -> Option<PathBuf> {
    let forwarder = loaded::paths()
        .into_iter()
        .find(|path| is_forwarder(path))?;
    loaded::definer(&loaded::hold(&forwarder)?, c"clGetPlatformIDs")
}

/// The functions of `library` that the engine calls, and those that are intercepted.
fn table_of(library: *mut c_void) -> cl_icd_dispatch {
    // SAFETY: an entry of zero is `None`.
    let mut table: cl_icd_dispatch = unsafe { std::mem::zeroed() };
    macro_rules! look_up {
        ($($function:ident)*) => {$(
            let name = CStr::from_bytes_with_nul(concat!(stringify!($function), "\0").as_bytes());
            // SAFETY: the library stays loaded, and its function has the type of that entry.
            unsafe {
                let address = libc::dlsym(library, name.unwrap_or_default().as_ptr());
                (&raw mut table.$function).cast::<*mut c_void>().write(address);
            }
        )*};
    }
    look_up! {
        clGetPlatformIDs clGetPlatformInfo
        clGetDeviceIDs clGetDeviceInfo clRetainDevice clReleaseDevice
        clCreateContext clRetainContext clReleaseContext
    }
    macro_rules! look_up_intercepted {
        ($($own:path = $function:ident $arguments:tt -> $result:ty;)*) => {
            look_up! { $($function)* }
        };
    }
    crate::intercepted_calls!(look_up_intercepted);
    table
}
