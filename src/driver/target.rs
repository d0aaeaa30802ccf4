//! The devices that a program is built for, with their driver.

use std::ops::Deref;
use std::sync::Arc;

use crate::common::error::Result;
use crate::driver::{self, Code, CodeFolder, DeviceBinary, Driver, Needs};
use crate::entry::{Entry, EntryState};
use crate::opencl::{Context, Device, DeviceSet, Handle};
use crate::recipe::Recipe;

#[derive(Clone)]
pub(crate) struct Target {
    set: DeviceSet,
    pub driver: &'static Driver,
}

impl Target {
    /// For `chosen` devices of the context, or all of them.
    pub fn new(context: Arc<Context>, chosen: Option<&[Device]>) -> Result<Self> {
        let set = DeviceSet::new(context, chosen)?;
        let driver = driver::of(&set.platform_identity);
        Ok(Self { set, driver })
    }

    pub fn code(&self) -> &'static dyn Code {
        self.driver.code
    }

    /// Where the driver keeps the code that it makes of `binary`, which is for the kind at `index`.
    pub fn code_folder(&self, index: usize, binary: &[u8]) -> Option<Box<dyn CodeFolder>> {
        self.code().folder(&DeviceBinary::new(self, index, binary))
    }

    pub fn compiles_for_each_shape(&self) -> bool {
        self.code().generic_variant().is_some()
    }

    /// Whether a loaded program is asked about its kernels, in place of its entry.
    pub fn describes_loaded_kernels(&self) -> bool {
        (self.driver.binaries.describe_kernels)(self)
    }

    /// Whether a worker has anything to add to `entry`.
    pub fn has_work_for(&self, entry: &Entry, needs: &Needs) -> bool {
        entry.summary.state == EntryState::Pending
            || !self.code().lacking(entry, self, needs).is_empty()
    }

    /// Creates the program from one binary for each kind of device, and builds it.
    pub fn load(&self, recipe: &Recipe, by_kind: &[impl AsRef<[u8]>]) -> Result<Handle> {
        driver::load_binaries(recipe, self, by_kind, self.driver.fixed_option())
    }
}

impl Deref for Target {
    type Target = DeviceSet;

    fn deref(&self) -> &DeviceSet {
        &self.set
    }
}
