//! The steps of a driver that keeps machine code in a cache whose files do not tell whose they are.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::code_folder::CodeFolder;
use crate::common::error::Result;
use crate::opencl::{DeviceIdentity, DeviceSet, Handle};

pub(crate) struct Shaders {
    pub cache_name: &'static str,
    /// A short name for all that shapes this process's machine code and is not in the key. An
    /// entry keeps the code of each flavour apart, and a hit restores only its own.
    pub flavour: fn(&DeviceIdentity) -> String,
    /// Why code cannot be restored to this process's cache, if so.
    pub objection: fn() -> Option<&'static str>,
    /// Has an app use a layout that code can be restored to, and gives its cache's folder.
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    pub prepare_app: fn(&mut Command) -> Option<PathBuf>,
    /// Has a child keep its cache in this folder.
    pub isolate: fn(&mut Command, &Path),
    /// The cache in such a folder, with a flavour before each name. It lists every file.
    pub cache_in: fn(&Path, &str) -> Box<dyn CodeFolder>,
    /// Has the driver compile a kernel, which is not run. Only a child of ours may do this.
    pub compile: fn(&Handle, &DeviceSet, &str) -> Result<()>,
}
