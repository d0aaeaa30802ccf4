//! What libpocl exports beside OpenCL: where its cache is, and where a kernel's code goes.

use std::collections::BTreeMap;
use std::ffi::{CStr, OsStr, c_char, c_int, c_uint, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex};

use libloading::os::unix::{Library, RTLD_LAZY};
use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::{cl_kernel, cl_program};

use super::placeholder::HEADER_SIZE;
use crate::host::mutex::lock;
use crate::opencl::{Handle, Platform};

/// More than any release's longest path.
const PATH_ROOM: usize = 8192;

type TemporaryName = unsafe extern "C" fn(*mut c_char, *const c_char, *mut c_int);
type StringOption = unsafe extern "C" fn(*const c_char, *const c_char) -> *const c_char;
type KernelFolder = unsafe extern "C" fn(
    *mut c_char,
    cl_program,
    c_uint,
    cl_kernel,
    *const c_char,
    *const c_void,
    c_int,
);

pub(super) struct Internals {
    /// The root of the cache, which PoCL fixes when it starts.
    pub cache: PathBuf,
    /// The ELF header of libpocl.
    pub header: [u8; HEADER_SIZE],
    kernel_folder: KernelFolder,
    string_option: Option<StringOption>,
    /// What every object of this driver starts with.
    dispatch: usize,
}

impl Internals {
    /// `platform` is PoCL's, of a release whose exports were checked or are on trial, and has listed its devices.
    pub fn of(platform: Platform) -> Option<Arc<Self>> {
        static FOUND: Mutex<BTreeMap<usize, Option<Arc<Internals>>>> = Mutex::new(BTreeMap::new());
        let known = lock(&FOUND).get(&platform.raw().addr()).cloned();
        known.unwrap_or_else(|| {
            let internals = Self::find(platform).map(Arc::new);
            lock(&FOUND).insert(platform.raw().addr(), internals.clone());
            internals
        })
    }

    fn find(platform: Platform) -> Option<Self> {
        // SAFETY: PoCL's platform is a static of libpocl that starts with its dispatch table,
        // and a loaded library starts with its header. The types are those of `pocl_cache.h`.
        unsafe {
            let mut place: libc::Dl_info = std::mem::zeroed();
            if libc::dladdr(platform.raw(), &mut place) == 0 || place.dli_fname.is_null() {
                return None;
            }
            let path = OsStr::from_bytes(CStr::from_ptr(place.dli_fname).to_bytes());
            let library = Library::open(Some(path), RTLD_LAZY | libc::RTLD_NOLOAD).ok()?;
            let temporary_name = *library.get::<TemporaryName>("pocl_cache_tempname").ok()?;
            let kernel_folder = *library.get("pocl_cache_kernel_cachedir_path").ok()?;
            let string_option = library.get("pocl_get_string_option").ok().map(|own| *own);
            // The pointers are kept, so the library must be too.
            library.into_raw();
            let probe = path_from(|path| temporary_name(path, null(), null_mut()));
            let _ = std::fs::remove_file(&probe);
            Some(Self {
                cache: probe.parent()?.into(),
                header: *place.dli_fbase.cast(),
                kernel_folder,
                string_option,
                dispatch: *platform.raw().cast(),
            })
        }
    }

    /// The value that PoCL would use for a variable now, empty if none. PoCL 3 keeps it from then on.
    pub fn value_of(&self, variable: &CStr) -> Option<Vec<u8>> {
        // SAFETY: both strings end in a NUL, and the answer is the default or a value that lives on.
        let value = unsafe { CStr::from_ptr(self.string_option?(variable.as_ptr(), c"".as_ptr())) };
        Some(value.to_bytes().into())
    }

    /// The folder of a kernel's variants, for the device at `index` among those built for.
    ///
    /// # Safety
    /// `kernel` is a live kernel of `program`, and `index` is in range: PoCL asserts that.
    pub unsafe fn kernel_folder(
        &self,
        program: &Handle,
        index: usize,
        kernel: cl_kernel,
    ) -> Option<PathBuf> {
        // The generic variant's path reads nothing of the launch.
        let no_launch = [0_u64; 512];
        // SAFETY: an ICD's object starts with its table. Ours shows that no layer has wrapped it.
        unsafe {
            let table = *program.raw().cast::<*const cl_icd_dispatch>();
            let generic = (table.addr() == self.dispatch).then(|| {
                path_from(|path| {
                    let (index, launch) = (index as c_uint, no_launch.as_ptr().cast());
                    (self.kernel_folder)(
                        path,
                        program.raw(),
                        index,
                        kernel,
                        c"".as_ptr(),
                        launch,
                        0,
                    )
                })
            })?;
            let folder = generic.parent()?;
            folder.starts_with(&self.cache).then(|| folder.into())
        }
    }
}

fn path_from(write: impl FnOnce(*mut c_char)) -> PathBuf {
    let mut path = vec![0_u8; PATH_ROOM];
    write(path.as_mut_ptr().cast());
    let text = CStr::from_bytes_until_nul(&path).unwrap_or_default();
    Path::new(OsStr::from_bytes(text.to_bytes())).into()
}
