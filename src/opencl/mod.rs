//! The one seam to OpenCL.
//!
//! The library calls the system's loader. Inside the layer that would come straight back
//! to us, so there the same calls go to the next layer's table. opencl3's own program
//! functions are not used: they crash on several sources or binaries, and on an empty source.

/// Calls an OpenCL function through an [`Api`]; an `Err` means that the function is missing.
macro_rules! call {
    ($api:expr, $function:ident($($argument:expr),* $(,)?)) => {
        match $api {
            $crate::opencl::Api::Loader(loader) => loader.$function($($argument),*),
            $crate::opencl::Api::Table(table) => table.$function.map(|f| f($($argument),*)),
        }
        .ok_or_else(|| {
            let status = cl3::error_codes::DLOPEN_FUNCTION_NOT_AVAILABLE;
            $crate::common::error::Error::opencl(stringify!($function), status)
        })
    };
}

/// Calls a function that returns a status.
macro_rules! checked {
    ($api:expr, $function:ident($($argument:expr),* $(,)?)) => {
        call!($api, $function($($argument),*))
            .and_then(|status| $crate::opencl::check(stringify!($function), status))
    };
}

/// Calls a `clGet…Info` function, given its leading arguments, and returns the whole answer.
macro_rules! query {
    ($api:expr, $function:ident($($argument:expr),*)) => {
        $crate::opencl::Answer::read(|size, value, size_out| {
            // SAFETY: the handles are live, and `Answer::read` passes a buffer of `size` bytes.
            unsafe { checked!($api, $function($($argument,)* size, value, size_out)) }
        })
    };
}

mod context;
mod device;
mod device_set;
mod kernels;
#[cfg_attr(windows, path = "libraries_windows.rs")]
#[cfg_attr(target_vendor = "apple", path = "libraries_apple.rs")]
#[cfg_attr(
    not(any(
        target_os = "linux",
        target_os = "android",
        windows,
        target_vendor = "apple"
    )),
    path = "libraries_unknown.rs"
)]
mod libraries;
mod program;

use std::ffi::c_void;

use opencl_sys::cl_icd::cl_icd_dispatch;

pub(crate) use context::Context;
pub(crate) use device::{Device, DeviceIdentity, Platform, PlatformIdentity};
pub(crate) use device_set::DeviceSet;
pub(crate) use libraries::{compiler_libraries, find_library, layer_beneath};
pub(crate) use program::Handle;

use crate::common::error::{Error, ErrorKind, Result};

/// Where OpenCL calls go.
#[derive(Clone, Copy)]
pub(crate) enum Api {
    Loader(&'static cl3::OpenClRuntime),
    #[cfg_attr(not(feature = "layer"), allow(dead_code))]
    Table(&'static cl_icd_dispatch),
}

// SAFETY: both variants are tables of function pointers that are never written after loading.
unsafe impl Send for Api {}
// SAFETY: as above.
unsafe impl Sync for Api {}

impl Api {
    /// The system's loader: the one that opencl3 uses.
    pub fn loader() -> Result<Self> {
        let missing = "no OpenCL loader was found (libOpenCL.so.1, OpenCL.dll)";
        let install = "on Debian or Ubuntu, `apt install ocl-icd-libopencl1 pocl-opencl-icd` \
                       brings one, and a driver for the CPU";
        crate::host::environment::note_drivers_in_use();
        match cl3::load_library() {
            Ok(loader) => Ok(Self::Loader(loader)),
            Err(_) => (androids_loader().map(Self::Loader))
                .ok_or_else(|| Error::new(ErrorKind::NoRuntime, missing).hint(install)),
        }
    }
}

/// Android's has no version in its name, which cl3 does not try.
fn androids_loader() -> Option<&'static cl3::OpenClRuntime> {
    static LOADER: std::sync::OnceLock<Option<cl3::OpenClRuntime>> = std::sync::OnceLock::new();
    // SAFETY: the library of that name is OpenCL, whose functions the table declares.
    let load = || unsafe { cl3::OpenClRuntime::load("libOpenCL.so") }.ok();
    cfg!(target_os = "android").then(|| LOADER.get_or_init(load).as_ref())?
}

/// A shared library of a driver or its compiler.
#[derive(Clone)]
pub(crate) struct Library {
    pub path: std::path::PathBuf,
    pub build_id: Option<String>,
}

impl Library {
    /// The file at `path`, which need not be a library, with its build id if it has one.
    pub fn at(path: std::path::PathBuf) -> Self {
        let build_id = libraries::build_id_of(&path);
        Self { path, build_id }
    }
}

/// A loader layer that exports this symbol says that it changes no program.
const HARMLESS_LAYER_MARK: &std::ffi::CStr = c"clstash_layer_changes_no_program";

/// Whether the layer in this file has that symbol.
pub(crate) fn is_harmless_layer(path: &std::path::Path) -> bool {
    let has_mark =
        |bytes: Vec<u8>| memchr::memmem::find(&bytes, HARMLESS_LAYER_MARK.to_bytes()).is_some();
    path.is_file() && std::fs::read(path).is_ok_and(has_mark)
}

/// The addresses of the functions through which a layer could change a program.
#[cfg(any(target_os = "linux", target_os = "android", windows))]
fn calls_that_make_programs(table: &cl_icd_dispatch) -> [Option<usize>; 8] {
    macro_rules! addresses {
        ($($function:ident)*) => { [$(table.$function.map(|own| own as usize)),*] };
    }
    addresses!(
        clCreateProgramWithSource clCreateProgramWithIL clCreateProgramWithBinary
        clSetProgramSpecializationConstant clBuildProgram clCompileProgram clLinkProgram
        clGetProgramInfo
    )
}

#[cfg(any(target_os = "linux", target_os = "android", windows))]
impl Platform {
    /// The address of the driver's `clGetPlatformInfo`. The platform must have `cl_khr_icd`.
    fn entry_point(self) -> usize {
        // SAFETY: cl_khr_icd makes every handle begin with a pointer to the driver's dispatch table.
        let table = unsafe { self.raw().cast::<*const [usize; 2]>().read() };
        // SAFETY: the table lives as long as the driver, and has far more than two slots.
        unsafe { table.as_ref() }.map_or(0, |slots| slots[1])
    }
}

pub(crate) fn check(function: &str, status: i32) -> Result<()> {
    match status {
        opencl_sys::CL_SUCCESS => Ok(()),
        _ => Err(Error::opencl(function, status)),
    }
}

/// Whether an error says that memory is short, which may pass as other threads release theirs.
pub(crate) fn is_shortage(error: &Error) -> bool {
    use opencl_sys::{CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY};
    matches!(
        error.code(),
        Some(CL_OUT_OF_HOST_MEMORY..=CL_MEM_OBJECT_ALLOCATION_FAILURE)
    )
}

/// Gives the creation of a program or kernel three tries while memory is short.
fn with_retries<T>(mut create: impl FnMut() -> Result<T>) -> Result<T> {
    for pause_ms in [10, 50] {
        match create() {
            Err(error) if is_shortage(&error) => {
                std::thread::sleep(std::time::Duration::from_millis(pause_ms));
            }
            result => return result,
        }
    }
    create()
}

/// The bytes that a `clGet…Info` call returned.
pub(crate) struct Answer(Vec<u8>);

impl Answer {
    pub fn read(get: impl Fn(usize, *mut c_void, *mut usize) -> Result<()>) -> Result<Self> {
        let mut size = 0;
        get(0, std::ptr::null_mut(), &mut size)?;
        let mut bytes = vec![0_u8; size];
        if size > 0 {
            get(size, bytes.as_mut_ptr().cast(), std::ptr::null_mut())?;
        }
        Ok(Self(bytes))
    }

    /// The text up to the first NUL, untrimmed.
    pub fn text(self) -> String {
        let end = memchr::memchr(0, &self.0).unwrap_or(self.0.len());
        String::from_utf8_lossy(&self.0[..end]).into_owned()
    }

    /// An array of sizes or handles.
    pub fn words(self) -> Vec<usize> {
        let (words, _) = self.0.as_chunks();
        words.iter().copied().map(usize::from_ne_bytes).collect()
    }

    /// An unsigned number of either width; drivers disagree on the width of some.
    pub fn number(self) -> u64 {
        let wide = self.0.first_chunk().copied().map(u64::from_ne_bytes);
        let narrow = self.0.first_chunk().copied().map(u32::from_ne_bytes);
        wide.or(narrow.map(u64::from)).unwrap_or(0)
    }
}
