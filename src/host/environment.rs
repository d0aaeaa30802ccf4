//! The environment as the user gave it.
//!
//! Some loaders split a list by writing a NUL over its first colon, in the process's own copy.
//! The CUDA toolkit's does so, and a child would then see only the first driver.

use std::ffi::{CStr, OsStr, OsString};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use super::system::address_of_value;

const LISTS: [&CStr; 2] = [c"OCL_ICD_FILENAMES", c"OPENCL_LAYERS"];

/// Where each list's value lay when it was first seen there, and what it said. Setting a variable
/// moves its value, so one that changed without moving was cut.
static SEEN: Mutex<[Option<(usize, OsString)>; 2]> = Mutex::new([None, None]);

/// Call before a loader may start. It also runs before `main`, where the system allows.
pub(crate) fn note_lists() {
    whole_lists().for_each(drop);
}

fn whole_lists() -> impl Iterator<Item = (&'static str, OsString)> {
    let whole = |(index, name): (usize, &'static CStr)| {
        let (address, name) = (address_of_value(name), name.to_str().ok()?);
        let now = std::env::var_os(name)?;
        let seen = &mut SEEN.lock().unwrap_or_else(PoisonError::into_inner)[index];
        let was_cut = |(at, whole): &(usize, OsString)| {
            let rest = whole.as_encoded_bytes();
            let rest = rest.strip_prefix(now.as_encoded_bytes());
            *at == address && address != 0 && rest.is_some_and(|rest| rest.starts_with(b":"))
        };
        let kept = seen.take().filter(was_cut);
        Some((name, seen.insert(kept.unwrap_or((address, now))).1.clone()))
    };
    LISTS.into_iter().enumerate().filter_map(whole)
}

/// A command for a child that gets the environment which the user gave this process.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.envs(whole_lists());
    command
}
