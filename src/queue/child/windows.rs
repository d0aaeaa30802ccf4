//! What stands for a process group on Windows, and a child's input.

use std::ffi::{c_char, c_int};
use std::fs::File;
use std::io;
use std::os::windows::io::{AsHandle, IntoRawHandle};
use std::os::windows::process::CommandExt;
use std::process::Command;
use std::ptr::null;

use windows_sys::Win32::Foundation::HANDLE;
use windows_sys::Win32::System::Console::{STD_INPUT_HANDLE, SetStdHandle};
use windows_sys::Win32::System::JobObjects::*;
use windows_sys::Win32::System::Threading::{
    CREATE_NO_WINDOW, GetCurrentProcess, TerminateProcess,
};

/// A console of its own keeps Ctrl-C from the child, and a window from opening for it.
pub(super) fn lead(command: &mut Command) {
    command.creation_flags(CREATE_NO_WINDOW);
}

pub(super) fn begin() {
    Family::found();
}

/// Leaves `NUL` in its place. While we wait to read a pipe, every other use of it waits too, and
/// the C library in a driver's DLL looks at the standard input as it loads.
pub(super) fn take_input() -> io::Result<File> {
    unsafe extern "C" {
        fn _open(path: *const c_char, flags: c_int, ...) -> c_int;
        fn _dup2(from: c_int, to: c_int) -> c_int;
    }
    let input = io::stdin().as_handle().try_clone_to_owned()?;
    let nothing = File::open("NUL")?.into_raw_handle();
    // SAFETY: the name ends in a NUL, and nothing else reads the standard input.
    unsafe {
        _dup2(_open(c"NUL".as_ptr(), 0), 0);
        SetStdHandle(STD_INPUT_HANDLE, nothing);
    }
    Ok(input.into())
}

/// The leader's family ends when it does. An orderly exit would run the driver's `DllMain` in the
/// middle of a compile, which can hang.
pub(super) fn end(leader: u32) {
    if leader == std::process::id() {
        // SAFETY: the handle stands for this process.
        unsafe { TerminateProcess(GetCurrentProcess(), 1) };
    }
}

/// This process and all that it starts from now on, which end when it does, however that is.
pub struct Family(HANDLE);

impl Family {
    /// `None` if the system refuses. The handle is left for the process's end to close.
    pub fn found() -> Option<Self> {
        // SAFETY: a job needs no attributes and no name.
        let family = Self(unsafe { CreateJobObjectW(null(), null()) });
        family.set_limits(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE);
        // SAFETY: a job that could not be made is null, for which this fails.
        let has_joined = unsafe { AssignProcessToJobObject(family.0, GetCurrentProcess()) } != 0;
        has_joined.then_some(family)
    }

    /// Lets the others outlive this process.
    #[cfg(feature = "cli")]
    pub fn disband(&self) {
        self.set_limits(0);
    }

    fn set_limits(&self, flags: u32) {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        // Otherwise an app could not start a process that asks to leave its job.
        limits.BasicLimitInformation.LimitFlags = flags | JOB_OBJECT_LIMIT_BREAKAWAY_OK;
        let (buffer, size) = ((&raw const limits).cast(), size_of_val(&limits) as u32);
        // SAFETY: the buffer is of the type that is named.
        unsafe { SetInformationJobObject(self.0, JobObjectExtendedLimitInformation, buffer, size) };
    }
}
