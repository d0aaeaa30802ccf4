//! On Windows a write raises no signal, and no app closes handles that it did not open.

use std::ffi::c_void;
use std::fs::File;
use std::io;

use windows_sys::Win32::Foundation::HMODULE;
use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleHandleExW,
    GetModuleHandleW,
};

pub(super) type FileId = ();

pub(super) fn file_id(_: &File) -> io::Result<FileId> {
    Ok(())
}

pub(crate) fn quietly<T>(write: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    write()
}

pub(super) fn without_signals<T>(spawn: impl FnOnce() -> T) -> T {
    spawn()
}

/// Drivers keep their caches in the user's profile, which others cannot write.
pub(crate) fn is_own(_: &std::fs::Metadata) -> bool {
    true
}

/// The standard library tells only the time that a program can set.
pub(crate) fn changed_at(_: &std::fs::Metadata) -> Option<std::time::Duration> {
    None
}

/// There is no `fork`.
pub(crate) fn at_fork(_: extern "C" fn(), _: extern "C" fn(), _: extern "C" fn()) {}

pub(crate) fn write_stderr(text: &str) {
    let _ = io::Write::write_all(&mut io::stderr(), text.as_bytes());
}

pub(crate) fn with_own_descriptors(work: impl Fn() + Sync) {
    work();
}

/// Keeps the module that holds `address` in memory, even after the app has freed it.
pub(crate) fn keep_loaded(address: *const c_void) -> HMODULE {
    let flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
    let mut module = std::ptr::null_mut();
    // SAFETY: the address is only compared.
    unsafe { GetModuleHandleExW(flags, address.cast(), &mut module) };
    module
}

/// Not in a DLL, nor after `ExitProcess`. Handlers then run under the system's loader lock, once
/// every other thread has been killed with whatever locks it held.
pub(crate) fn can_work_at_exit() -> bool {
    #[link(name = "ntdll")]
    unsafe extern "system" {
        safe fn RtlDllShutdownInProgress() -> u8;
    }
    static IN_THIS_MODULE: u8 = 0;
    // SAFETY: no name asks for the program's own module.
    let program = unsafe { GetModuleHandleW(std::ptr::null()) };
    keep_loaded((&raw const IN_THIS_MODULE).cast()) == program && RtlDllShutdownInProgress() == 0
}
