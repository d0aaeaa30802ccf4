//! What a driver tells of the files that it keeps for one program in its own cache.

use std::path::{Path, PathBuf};

use crate::opencl::{DeviceIdentity, Platform, PlatformIdentity};

/// A binary that is about to be loaded, or that a build has just given.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) struct DeviceBinary<'a> {
    pub platform: Platform,
    pub platform_identity: &'a PlatformIdentity,
    pub device: &'a DeviceIdentity,
    pub bytes: &'a [u8],
}

/// Files by their names: paths from a [`CodeFolder`]'s root, with `/` between the parts.
pub(crate) type Files<'a> = Vec<(&'a str, &'a [u8])>;

/// One program's launch code in a driver's cache. No method calls OpenCL.
pub(crate) trait CodeFolder: Send + Sync {
    fn root(&self) -> &Path;

    fn path_of(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    /// The names of the files that may be this program's.
    fn list(&self) -> Vec<String>;

    /// Whether a file is whole and is this program's. Nothing else is collected or restored.
    fn is_sound(&self, name: &str, bytes: &[u8]) -> bool;

    /// A path whose time changes whenever a file arrives. `None` if all is there once the
    /// program is built.
    fn changes_with(&self) -> Option<&Path>;

    /// The kernel and the variant, if the file is one kernel's code for one kind of launch.
    fn launch_of(&self, _name: &str, _bytes: &[u8]) -> Option<(String, String)> {
        None
    }

    /// False for a file that no launch in this process would read.
    fn is_needed(&self, _name: &str) -> bool {
        true
    }

    /// False if its files cannot be told from other programs', so that it is only restored to.
    fn is_collectable(&self) -> bool {
        true
    }

    /// Whether the driver deletes the files with the program.
    fn is_transient(&self) -> bool {
        false
    }
}
