//! On Windows a path is given as UTF-8.

use std::ffi::OsStr;

use crate::report::Failure;

pub fn os_text(bytes: &[u8]) -> Result<&OsStr, Failure> {
    let not_text = |_| Failure::invalid(format!("{} is not UTF-8", bytes.escape_ascii()));
    str::from_utf8(bytes).map(OsStr::new).map_err(not_text)
}
