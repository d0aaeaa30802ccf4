//! The devices of every platform, and how each is cached.

use opencl_sys::{CL_DEVICE_TYPE_ACCELERATOR, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU};
use opencl3::context::Context;
use serde::Serialize;

use crate::common::error::Result;
use crate::driver::{self, Support};
use crate::opencl::{Api, Device, DeviceIdentity, Platform, PlatformIdentity};

const HIDDEN_CHIP: &str = "the driver does not say which chip of that name this is";

/// One OpenCL device.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// Its place among the devices of all platforms, from 0.
    pub index: usize,
    /// `CL_DEVICE_NAME`.
    pub name: String,
    /// `gpu`, `cpu`, `accelerator` or `custom`.
    #[serde(rename = "type")]
    pub device_type: &'static str,
    /// `CL_DEVICE_VENDOR`.
    pub vendor: String,
    /// `CL_PLATFORM_NAME`.
    pub platform: String,
    /// The driver's short name, such as `PoCL`, or `unknown`.
    pub driver: &'static str,
    /// `CL_DRIVER_VERSION`.
    pub driver_version: String,
    /// Whether clstash has been tested on this driver.
    pub tested: bool,
    /// What an entry for it holds, for a person to read.
    pub caching: String,
    /// What could change its compiler's output without changing a key, if anything.
    pub unidentified: Option<&'static str>,
    /// Whether it takes SPIR-V.
    pub takes_spirv: bool,
    /// The variable that moves the driver's own cache. `None` for a tested driver means that it
    /// has no cache, and for an untested one that we do not know.
    pub cache_variable: Option<&'static str>,
    #[serde(skip)]
    id: Device,
    #[serde(skip)]
    platform_id: Platform,
}

impl DeviceInfo {
    /// Every device of every platform, in the loader's order.
    ///
    /// # Errors
    /// [`ErrorKind::NoRuntime`](crate::ErrorKind::NoRuntime), saying what to install, if there
    /// is no loader or no driver.
    pub fn all() -> Result<Vec<Self>> {
        let api = Api::loader()?;
        let mut all = Vec::new();
        for platform_id in Platform::all(api)? {
            let platform = platform_id.identity(api)?;
            let driver = driver::of(&platform);
            let doubt = driver.compiler(platform_id, &platform).doubt;
            for id in platform_id.devices(api) {
                let identity = id.identity(api)?;
                all.push(Self {
                    index: all.len(),
                    device_type: type_name(&identity),
                    platform: platform.name.clone(),
                    driver: driver.name,
                    tested: driver.support == Support::Tested,
                    caching: caching(platform_id, &platform, &identity),
                    unidentified: doubt.or(identity.hides_its_chip().then_some(HIDDEN_CHIP)),
                    takes_spirv: id.takes_il(api),
                    cache_variable: driver.cache.variable,
                    name: identity.name,
                    vendor: identity.vendor,
                    driver_version: identity.driver_version,
                    id,
                    platform_id,
                });
            }
        }
        Ok(all)
    }

    pub(crate) fn id(&self) -> Device {
        self.id
    }

    /// The device as opencl3 has it.
    pub fn device(&self) -> opencl3::device::Device {
        opencl3::device::Device::new(self.id.raw())
    }

    /// `devices` in groups that can share a context: one for each platform.
    pub fn by_platform(devices: &[Self]) -> Vec<Vec<Self>> {
        let mut groups: Vec<Vec<Self>> = Vec::new();
        for device in devices {
            match groups
                .iter_mut()
                .find(|group| group[0].platform_id == device.platform_id)
            {
                Some(group) => group.push(device.clone()),
                None => groups.push(vec![device.clone()]),
            }
        }
        groups
    }

    /// A new context for each [group](Self::by_platform) of `devices`.
    ///
    /// # Errors
    /// If a driver cannot create one.
    pub fn contexts(devices: &[Self]) -> Result<Vec<Context>> {
        let create = |group: Vec<Self>| {
            let ids: Vec<_> = group.iter().map(|device| device.id.raw()).collect();
            let context = Context::from_devices(&ids, &[], None, std::ptr::null_mut());
            context.map_err(|error| crate::Error::opencl("clCreateContext", error.0))
        };
        Self::by_platform(devices).into_iter().map(create).collect()
    }
}

fn type_name(device: &DeviceIdentity) -> &'static str {
    let names = [
        (CL_DEVICE_TYPE_GPU, "gpu"),
        (CL_DEVICE_TYPE_CPU, "cpu"),
        (CL_DEVICE_TYPE_ACCELERATOR, "accelerator"),
    ];
    names
        .iter()
        .find(|(bit, _)| device.device_type & bit != 0)
        .map_or("custom", |(_, name)| name)
}

fn caching(id: Platform, platform: &PlatformIdentity, device: &DeviceIdentity) -> String {
    let driver = driver::of(platform);
    match driver.support {
        Support::Broken(why) => format!("off: {why}"),
        Support::Untested => "plain binaries (untested driver)".into(),
        Support::Tested => driver.code.describe(id, platform, device),
    }
}
