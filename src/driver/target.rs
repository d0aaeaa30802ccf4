//! The devices that a program is built for, with their driver.

use std::ops::Deref;
use std::sync::Arc;

use crate::common::error::Result;
use crate::driver::{self, CodeFolder, DeviceBinary, Driver, Launches};
use crate::opencl::{Context, Device, DeviceSet};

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

    /// The driver's steps, if it makes code for each launch and its cache's layout is known.
    pub fn known_launches(&self) -> Option<&'static Launches> {
        let launches = self.driver.launches()?;
        let knows = |kind| (launches.knows_layout)(self.platform, &self.platform_identity, kind);
        self.kinds.iter().all(knows).then_some(launches)
    }

    /// Where the driver keeps the code that it makes of `binary`, which is for the kind at `index`.
    pub fn code_folder(&self, index: usize, binary: &[u8]) -> Option<Box<dyn CodeFolder>> {
        (self.driver.code_folder)(&DeviceBinary {
            platform: self.platform,
            platform_identity: &self.platform_identity,
            device: &self.kinds[index],
            bytes: binary,
        })
    }
}

impl Deref for Target {
    type Target = DeviceSet;

    fn deref(&self) -> &DeviceSet {
        &self.set
    }
}
