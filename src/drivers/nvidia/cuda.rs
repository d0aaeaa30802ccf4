//! The few calls of libcuda that compile PTX. The library comes with the driver, and is
//! opened at run time.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::ptr::{null_mut, without_provenance_mut};
use std::sync::OnceLock;

use crate::drivers::JitRefusal;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum JitOption {
    MaxRegisters(u32),
    OptimizationLevel(u32),
}

const CU_JIT_MAX_REGISTERS: c_uint = 0;
const CU_JIT_OPTIMIZATION_LEVEL: c_uint = 7;
const CU_JIT_INPUT_PTX: c_uint = 1;

type Opaque = *mut c_void;

/// Calls a function of libcuda, each argument given with its C type.
macro_rules! cuda {
    ($function:ident($($argument:expr => $type:ty),*)) => {
        symbol::<unsafe extern "C" fn($($type),*) -> c_int>(stringify!($function))
            .and_then(|function| check(stringify!($function), function($($argument),*)))
    };
}

/// # Safety
/// `F` is the type of the function called `name`.
unsafe fn symbol<F: Copy>(name: &str) -> Result<F, JitRefusal> {
    // Never unloaded: libcuda starts threads of its own.
    static LIBRARY: OnceLock<Result<libloading::Library, libloading::Error>> = OnceLock::new();
    let missing = |error: &libloading::Error| JitRefusal::ForNow(format!("libcuda: {error}"));
    // SAFETY: this is the driver's own library, which its OpenCL driver loads as well.
    let library = LIBRARY.get_or_init(|| unsafe { libloading::Library::new("libcuda.so.1") });
    // SAFETY: the caller vouches for the type.
    let symbol = unsafe { library.as_ref().map_err(missing)?.get::<F>(name) };
    Ok(*symbol.map_err(|error| missing(&error))?)
}

fn check(function: &str, status: c_int) -> Result<(), JitRefusal> {
    let failure = || format!("{function} failed with CUDA error {status}");
    match status {
        0 => Ok(()),
        // An invalid value, image, PTX or PTX version, or a symbol that only OpenCL supplies.
        1 | 200 | 209 | 218 | 222 | 300..=303 | 500 => Err(JitRefusal::Always(failure())),
        _ => Err(JitRefusal::ForNow(failure())),
    }
}

/// Compiles `ptx` to a cubin for the device with this UUID.
pub(super) fn compile(
    uuid: [u8; 16],
    ptx: &[u8],
    options: &[JitOption],
) -> Result<Vec<u8>, JitRefusal> {
    let device = find_device(uuid)?;
    let mut context: Opaque = null_mut();
    // SAFETY: the types are those of cuda.h. The context is pushed and popped in pairs, so
    // the calling thread's own CUDA state is as it was.
    unsafe {
        cuda!(cuDevicePrimaryCtxRetain(&mut context => *mut Opaque, device => c_int))?;
        let cubin = cuda!(cuCtxPushCurrent_v2(context => Opaque)).and_then(|()| {
            let cubin = link(ptx, options);
            cuda!(cuCtxPopCurrent_v2(&mut context => *mut Opaque)).and(cubin)
        });
        cuda!(cuDevicePrimaryCtxRelease_v2(device => c_int)).and(cubin)
    }
}

fn find_device(uuid: [u8; 16]) -> Result<c_int, JitRefusal> {
    let mut count = 0;
    // SAFETY: the types are those of cuda.h, and each pointer leads to a live local.
    unsafe {
        cuda!(cuInit(0 => c_uint))?;
        cuda!(cuDeviceGetCount(&mut count => *mut c_int))?;
        for ordinal in 0..count {
            let (mut device, mut its_uuid) = (0, [0_u8; 16]);
            cuda!(cuDeviceGet(&mut device => *mut c_int, ordinal => c_int))?;
            cuda!(cuDeviceGetUuid(&mut its_uuid => *mut [u8; 16], device => c_int))?;
            if its_uuid == uuid {
                return Ok(device);
            }
        }
    }
    Err(JitRefusal::ForNow("CUDA does not list the device".into()))
}

fn link(ptx: &[u8], options: &[JitOption]) -> Result<Vec<u8>, JitRefusal> {
    let encode = |option: &JitOption| match *option {
        JitOption::MaxRegisters(count) => (CU_JIT_MAX_REGISTERS, count),
        JitOption::OptimizationLevel(level) => (CU_JIT_OPTIMIZATION_LEVEL, level),
    };
    let (mut names, mut values): (Vec<c_uint>, Vec<Opaque>) = options
        .iter()
        .map(encode)
        .map(|(name, value)| (name, without_provenance_mut(value as usize)))
        .unzip();
    let (count, names, values) = (
        names.len() as c_uint,
        names.as_mut_ptr(),
        values.as_mut_ptr(),
    );
    let mut text = [ptx, b"\0"].concat();
    let (mut state, mut cubin, mut size): (Opaque, Opaque, usize) = (null_mut(), null_mut(), 0);
    // SAFETY: the types are those of cuda.h. The option arrays outlive the link state, and the
    // cubin, which the state owns, is copied before the state is destroyed.
    unsafe {
        cuda!(cuLinkCreate_v2(
            count => c_uint, names => *mut c_uint, values => *mut Opaque, &mut state => *mut Opaque
        ))?;
        let linked = cuda!(cuLinkAddData_v2(
            state => Opaque, CU_JIT_INPUT_PTX => c_uint,
            text.as_mut_ptr() => *mut u8, text.len() => usize, c"program".as_ptr() => *const c_char,
            0 => c_uint, null_mut() => *mut c_uint, null_mut() => *mut Opaque
        ))
        .and_then(|()| {
            cuda!(cuLinkComplete(state => Opaque, &mut cubin => *mut Opaque, &mut size => *mut usize))
        })
        .map(|()| std::slice::from_raw_parts(cubin.cast::<u8>(), size).to_vec());
        cuda!(cuLinkDestroy(state => Opaque)).and(linked)
    }
}
