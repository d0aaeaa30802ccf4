//! This process's place on the machine, and starting another that the app cannot notice.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(not(any(target_os = "linux", windows)), path = "other_unix.rs")]
mod system;

pub(crate) use system::*;
