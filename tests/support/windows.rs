//! A lab on Windows, as `scripts/test-windows` sets it up.

use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
use std::path::{Path, PathBuf};
use std::process::Command;

use windows_sys::Win32::Foundation::WAIT_OBJECT_0;
use windows_sys::Win32::System::Threading::{
    OpenProcess, PROCESS_SYNCHRONIZE, WaitForSingleObject,
};

use super::Runtime;

/// The registry chooses the driver, so every runtime is the one that is installed.
pub fn set_up(command: &mut Command, root: &Path, _: Runtime) {
    for name in ["SystemRoot", "ComSpec"] {
        command.envs(std::env::var_os(name).map(|value| (name, value)));
    }
    command.env("TMP", std::env::temp_dir());
    command.env("USERPROFILE", root.join("home"));
    command.env("LOCALAPPDATA", root.join("home"));
}

/// No compiler runs here, so the script has built it.
pub fn compile_c(source: &Path, flags: &[&str], _: &Path) -> PathBuf {
    let is_library = flags.contains(&"-shared");
    let built = Path::new(r"C:\built").join(source.file_name().unwrap());
    let built = built.with_extension(if is_library { "dll" } else { "exe" });
    assert!(built.exists(), "scripts/test-windows must build {built:?}");
    built
}

/// There is only one, so it poses as another release of itself.
pub fn switch_driver(command: &mut Command, runtime: Runtime) -> &mut Command {
    command.env("OPENCL_LAYERS", r"C:\built\release.dll");
    command.env("DRIVER_RELEASE", format!("{runtime:?}"))
}

/// The registry gives the driver's bare name, which is looked for along `PATH`.
pub fn hide_drivers<'a>(command: &'a mut Command, empty_folder: &Path) -> &'a mut Command {
    command.env("PATH", empty_folder)
}

pub fn has_ended(process: u32) -> bool {
    // SAFETY: the handle is null or ours, and is open while it is asked about.
    unsafe {
        let handle = HandleOrNull::from_raw_handle(OpenProcess(PROCESS_SYNCHRONIZE, 0, process));
        let is_over =
            |own: OwnedHandle| WaitForSingleObject(own.as_raw_handle(), 0) == WAIT_OBJECT_0;
        OwnedHandle::try_from(handle).map_or(true, is_over)
    }
}
