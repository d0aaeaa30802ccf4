//! On other systems a driver is known by its version strings alone.

use crate::opencl::{Library, Platform};

pub(crate) fn compiler_libraries(_: Platform, _: bool, _: &[&str]) -> Vec<Library> {
    Vec::new()
}
