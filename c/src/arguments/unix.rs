//! On Unix a path is any bytes.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::report::Failure;

pub fn os_text(bytes: &[u8]) -> Result<&OsStr, Failure> {
    Ok(OsStr::from_bytes(bytes))
}
