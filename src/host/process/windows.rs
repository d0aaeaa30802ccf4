//! Processes on Windows, where a child does not concern its parent.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::windows::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::process::Command;
use std::ptr::{null, without_provenance};

use windows_sys::Win32::Foundation::CloseHandle;
use windows_sys::Win32::System::LibraryLoader::{GetModuleFileNameW, GetModuleHandleW};
use windows_sys::Win32::System::Threading::*;

use crate::host::system::keep_loaded;

/// Starts `command`, whose arguments are plain words and whose whole environment is set. The
/// standard library would hand it the app's inheritable handles.
pub(crate) fn start_detached(command: Command) -> io::Result<()> {
    let ended = |text: &OsStr| Vec::from_iter(text.encode_wide().chain([0]));
    let words = [OsStr::new("clstash")]
        .into_iter()
        .chain(command.get_args());
    let mut line = ended(&Vec::from_iter(words).join(" ".as_ref()));
    let pairs = command.get_envs();
    let pairs = pairs.filter_map(|(name, value)| Some(ended(&[name, value?].join("=".as_ref()))));
    let variables = Vec::from_iter(pairs.flatten().chain([0]));
    let start = STARTUPINFOW {
        cb: size_of::<STARTUPINFOW>() as u32,
        ..Default::default()
    };
    let mut started = PROCESS_INFORMATION::default();
    // SAFETY: each text ends in a NUL and outlives the call, and the two new handles are ours.
    unsafe {
        let has_started = CreateProcessW(
            ended(command.get_program()).as_ptr(),
            line.as_mut_ptr(),
            null(),
            null(),
            false.into(),
            CREATE_NO_WINDOW | CREATE_UNICODE_ENVIRONMENT,
            variables.as_ptr().cast(),
            null(),
            &start,
            &mut started,
        );
        if has_started == 0 {
            return Err(io::Error::last_os_error());
        }
        CloseHandle(started.hThread);
        CloseHandle(started.hProcess);
    }
    Ok(())
}

/// Nothing of the app's was inherited.
pub(crate) fn leave_app() {}

/// Keeps the lock on `file` until this process ends.
pub(crate) fn hold_until_exit(file: File) -> io::Result<()> {
    std::mem::forget(file);
    Ok(())
}

/// Equal for processes of one user on one machine.
pub(crate) fn confinement() -> String {
    format!(
        "{:?}",
        ["COMPUTERNAME", "USERNAME"].map(crate::host::environment::get)
    )
}

/// Empty, which stands for all that a child inherits.
pub(crate) fn allowed_cpus() -> Vec<usize> {
    Vec::new()
}

pub(crate) fn keep_to_cpus(_: &[usize]) {}

/// Makes this process the last to get a CPU, if it `yields_cpu`.
pub(crate) fn give_way(yields_cpu: bool) {
    if yields_cpu {
        // SAFETY: the handle stands for this process.
        unsafe { SetPriorityClass(GetCurrentProcess(), BELOW_NORMAL_PRIORITY_CLASS) };
    }
}

/// The file of the DLL that holds `address`.
pub(crate) fn library_at(address: usize) -> Option<PathBuf> {
    let (module, mut path) = (keep_loaded(without_provenance(address)), vec![0; 32_768]);
    // SAFETY: no name asks for the program's own module, and the buffer has the size given.
    let (program, length) = unsafe {
        let length = GetModuleFileNameW(module, path.as_mut_ptr(), path.len() as u32);
        (GetModuleHandleW(null()), length as usize)
    };
    (!module.is_null() && module != program).then(|| OsString::from_wide(&path[..length]).into())
}

/// No process has this id.
pub(crate) fn parent_id() -> u32 {
    0
}
