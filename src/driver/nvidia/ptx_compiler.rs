//! The driver's own PTX compiler, through the `nvPTXCompiler` interface that it exports.
//!
//! libcuda's `cuLink` calls are no substitute. They compile for linking, and without the options
//! that the OpenCL driver adds, so their code differs from a source build's.

use std::ffi::{CString, c_char, c_int, c_void};
use std::sync::OnceLock;

use crate::driver::JitRefusal;

pub(super) const LIBRARY: &str = "libnvidia-ptxjitcompiler.so.1";

const NVPTXCOMPILE_ERROR_OUT_OF_MEMORY: c_int = 5;

type Compiler = *mut c_void;

/// Calls a function of the library, each argument given with its C type.
macro_rules! call {
    ($function:ident($($argument:expr => $type:ty),*)) => {
        symbol::<unsafe extern "C" fn($($type),*) -> c_int>(stringify!($function))
            .and_then(|function| check(stringify!($function), function($($argument),*)))
    };
}

/// # Safety
/// `F` is the type of the function called `name`.
unsafe fn symbol<F: Copy>(name: &str) -> Result<F, JitRefusal> {
    static OPENED: OnceLock<Result<libloading::Library, libloading::Error>> = OnceLock::new();
    let missing = |error: &libloading::Error| JitRefusal::ForNow(format!("{LIBRARY}: {error}"));
    // SAFETY: this is part of the driver, which loads it too whenever it compiles.
    let library = OPENED.get_or_init(|| unsafe { libloading::Library::new(LIBRARY) });
    // SAFETY: the caller vouches for the type.
    let symbol = unsafe { library.as_ref().map_err(missing)?.get::<F>(name) };
    Ok(*symbol.map_err(|error| missing(&error))?)
}

fn check(function: &str, status: c_int) -> Result<(), JitRefusal> {
    let failure = || format!("{function} failed with status {status}");
    match status {
        0 => Ok(()),
        NVPTXCOMPILE_ERROR_OUT_OF_MEMORY => Err(JitRefusal::ForNow(failure())),
        _ => Err(JitRefusal::Always(failure())),
    }
}

/// Compiles `ptx` to a cubin. It needs no context, and no GPU.
pub(super) fn compile(ptx: &[u8], options: &[String]) -> Result<Vec<u8>, JitRefusal> {
    let text = ptx.split(|&byte| byte == 0).next().unwrap_or_default();
    let (length, text) = (text.len(), [text, b"\0"].concat());
    let options: Vec<_> = options
        .iter()
        .flat_map(|option| CString::new(option.as_str()))
        .collect();
    let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
    let (mut compiler, mut size): (Compiler, usize) = (std::ptr::null_mut(), 0);
    // SAFETY: the types are those of nvPTXCompiler.h. The text and the options end in NULs and
    // outlive the compiler, and the cubin's buffer has the size that the compiler asks for.
    unsafe {
        call!(nvPTXCompilerCreate(
            &mut compiler => *mut Compiler, length => usize, text.as_ptr() => *const u8
        ))?;
        let mut run = || {
            call!(nvPTXCompilerCompile(
                compiler => Compiler,
                options.len() as c_int => c_int,
                options.as_ptr() => *const *const c_char
            ))?;
            call!(nvPTXCompilerGetCompiledProgramSize(compiler => Compiler, &mut size => *mut usize))?;
            let mut cubin = vec![0_u8; size];
            call!(nvPTXCompilerGetCompiledProgram(compiler => Compiler, cubin.as_mut_ptr() => *mut u8))?;
            Ok(cubin)
        };
        let cubin = run();
        call!(nvPTXCompilerDestroy(&mut compiler => *mut Compiler)).and(cubin)
    }
}
