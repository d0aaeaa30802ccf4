//! The rules in which systems differ. The code that differs is in a file for each system.

pub(crate) const FILES_IGNORE_CASE: bool = cfg!(any(windows, target_vendor = "apple"));

pub(crate) const VARIABLES_IGNORE_CASE: bool = cfg!(windows);

/// Otherwise it escapes the next letter.
pub(crate) const BACKSLASH_SEPARATES_FOLDERS: bool = cfg!(windows);

/// In a path it names a drive, or a stream of another file.
pub(crate) const COLON_IS_SPECIAL: bool = cfg!(windows);

/// A process knows its working folder by its real path, however it came there.
pub(crate) const WORKING_FOLDER_IS_RESOLVED: bool = cfg!(unix);

/// Otherwise a driver's compiler is known by the names of its libraries.
pub(crate) const COMPILER_IS_FOUND_BY_PLACE: bool = cfg!(windows);

/// PoCL runs a linker from the `PATH` for each kernel.
pub(crate) const DRIVERS_RUN_A_LINKER: bool = cfg!(unix);

/// Whether the GPU tests have passed on this system.
pub(crate) const NATIVE_CODE_IS_CHECKED: bool = cfg!(target_os = "linux");

/// A variable, and the folder in it where NVIDIA's driver has its cache.
pub(crate) const NVIDIA_CACHE: (&str, &str) = match cfg!(windows) {
    true => ("APPDATA", "NVIDIA/ComputeCache"),
    false => ("HOME", ".nv/ComputeCache"),
};
