//! How much of a GPU's memory is free. NVML tells that without a context, which would take some.

use std::ffi::{CString, c_char, c_int, c_void};

use libloading::Library;

use crate::driver::FreeMemory;

const LIBRARY: &str = if cfg!(windows) {
    "nvml.dll"
} else {
    "libnvidia-ml.so.1"
};

type Init = unsafe extern "C" fn() -> c_int;
type Find = unsafe extern "C" fn(*const c_char, *mut *mut c_void) -> c_int;
/// It fills in the total, free and used bytes.
type Measure = unsafe extern "C" fn(*mut c_void, *mut [u64; 3]) -> c_int;

pub(super) fn free_memory(uuid: [u8; 16]) -> Option<FreeMemory> {
    let groups = [0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hex::encode(&uuid[group]));
    let name = CString::new(format!("GPU-{}", groups.join("-"))).ok()?;
    // SAFETY: these are NVML's documented functions, and the library is never closed.
    unsafe {
        let library = Box::leak(Box::new(Library::new(LIBRARY).ok()?));
        let init = *library.get::<Init>("nvmlInit_v2").ok()?;
        let find = *library.get::<Find>("nvmlDeviceGetHandleByUUID").ok()?;
        let measure = *library.get::<Measure>("nvmlDeviceGetMemoryInfo").ok()?;
        let mut device = std::ptr::null_mut();
        (init() == 0 && find(name.as_ptr(), &mut device) == 0).then_some(())?;
        Some(Box::new(move || {
            let mut bytes = [0; 3];
            (measure(device, &mut bytes) == 0).then_some(bytes[1])
        }))
    }
}
