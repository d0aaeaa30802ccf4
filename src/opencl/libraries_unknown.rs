//! On other systems a driver is known by its version strings alone.

use std::path::{Path, PathBuf};

use crate::opencl::{Api, Library, Platform};

pub(crate) fn compiler_libraries(_: Platform, _: bool, _: &[&str]) -> Vec<Library> {
    Vec::new()
}

pub(crate) fn find_library(_: &str, _: &Path) -> Option<PathBuf> {
    None
}

pub(super) fn build_id_of(_: &Path) -> Option<String> {
    None
}

/// There is no loader with layers.
pub(crate) fn layer_beneath(_: Api) -> Option<PathBuf> {
    None
}
