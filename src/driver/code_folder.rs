//! What a driver tells of the files that it keeps for one program in its own cache.

use std::path::{Path, PathBuf};

use crate::entry::{Launch, LaunchFile};
use crate::opencl::{DeviceIdentity, DeviceSet, Platform, PlatformIdentity};

/// A binary that is about to be loaded, or that a build has just given.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) struct DeviceBinary<'a> {
    pub platform: Platform,
    pub platform_identity: &'a PlatformIdentity,
    pub device: &'a DeviceIdentity,
    pub bytes: &'a [u8],
}

impl<'a> DeviceBinary<'a> {
    /// `bytes` is for the kind of device at `index`.
    pub fn new(target: &'a DeviceSet, index: usize, bytes: &'a [u8]) -> Self {
        Self {
            platform: target.platform,
            platform_identity: &target.platform_identity,
            device: &target.kinds[index],
            bytes,
        }
    }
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

    /// The names of the files that this process has run code from, even if they are gone now.
    fn list_loaded(&self) -> Vec<String> {
        Vec::new()
    }

    /// Whether a file is whole and is this program's. Nothing else is collected or restored.
    fn is_sound(&self, name: &str, bytes: &[u8]) -> bool;

    /// A path whose time changes whenever a file arrives. `None` if all is there once the
    /// program is built.
    fn changes_with(&self) -> Option<&Path> {
        None
    }

    /// The launch that a file holds the code for. Its bytes may tell two long names apart.
    fn launch_of(&self, _name: &str, _bytes: Option<&[u8]>) -> Option<Launch> {
        None
    }

    /// False for a file that no launch in this process would read.
    fn is_needed(&self, _name: &str) -> bool {
        true
    }

    /// Whether the driver deletes the files with the program.
    fn is_transient(&self) -> bool {
        false
    }
}

impl dyn CodeFolder {
    /// The file called `name`, for the kind of device at index `device`, if `bytes` are sound.
    pub fn sound_file(&self, device: usize, name: String, bytes: Vec<u8>) -> Option<LaunchFile> {
        self.is_sound(&name, &bytes).then(|| LaunchFile {
            device,
            launch: self.launch_of(&name, Some(&bytes)),
            name,
            bytes: bytes.into(),
        })
    }

    /// The sound files among `names`, from a folder that only our own compile has written.
    pub fn read(&self, device: usize, names: Vec<String>) -> Vec<LaunchFile> {
        let read = |name: String| {
            let bytes = std::fs::read(self.path_of(&name)).ok()?;
            self.sound_file(device, name, bytes)
        };
        names.into_iter().filter_map(read).collect()
    }
}
