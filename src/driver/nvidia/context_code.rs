//! The kernels that the driver compiles for itself while it makes a context. They go into one file
//! of its cache.

use std::path::{Path, PathBuf};

use super::cache::{self, CacheFile};
use crate::driver::code::StartUpCode;
use crate::driver::code_folder::CodeFolder;

/// A cache with more files is no fresh one, and is not worth listing at every start.
const MOST_FILES: usize = 16;

struct Folder(PathBuf);

pub(super) fn inside(root: PathBuf) -> StartUpCode {
    StartUpCode {
        name: "NVIDIA",
        folder: Box::new(Folder(root)),
        is_written_late: false,
    }
}

#[cfg(target_os = "linux")]
pub(super) fn in_use() -> Option<StartUpCode> {
    let is_driver = |path: &PathBuf| path.to_string_lossy().contains("libnvidia-opencl");
    let is_loaded = crate::host::library_paths().iter().any(is_driver);
    is_loaded.then(cache::root_in_use)?.map(inside)
}

impl CodeFolder for Folder {
    fn root(&self) -> &Path {
        &self.0
    }

    fn list(&self) -> Vec<String> {
        let names = cache::files(&self.0).map(|(name, _)| name);
        let names = Vec::from_iter(names.take(MOST_FILES + 1));
        if names.len() > MOST_FILES {
            Vec::new()
        } else {
            names
        }
    }

    fn is_sound(&self, name: &str, bytes: &[u8]) -> bool {
        cache::is_name(name) && CacheFile::parse(bytes).is_some()
    }
}
