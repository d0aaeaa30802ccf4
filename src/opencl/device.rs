//! Platforms and devices, and what identifies them.

use std::ptr::{null_mut, with_exposed_provenance_mut};
use std::sync::OnceLock;

use opencl_sys::*;

use super::Api;
use crate::common::error::{Error, ErrorKind, Result};

/// A `cl_platform_id`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Platform(usize);

/// A `cl_device_id`. A slice of these is a device list as OpenCL takes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub(crate) struct Device(pub(super) usize);

#[derive(Clone, Debug)]
pub(crate) struct PlatformIdentity {
    pub name: String,
    pub vendor: String,
    pub version: String,
    pub profile: String,
    pub extensions: String,
}

/// What two devices must have in common to share a binary.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct DeviceIdentity {
    pub name: String,
    pub vendor: String,
    pub driver_version: String,
    pub profile: String,
    pub version: String,
    pub extensions: String,
    pub device_type: cl_device_type,
    /// The chip, where one name is sold on several.
    pub architecture: Option<String>,
}

impl DeviceIdentity {
    /// The name of this device's binary in an archive, as JavaCL forms it.
    pub fn archive_name(&self) -> String {
        [
            &*self.name,
            &self.vendor,
            &self.driver_version,
            &self.profile,
        ]
        .join("|")
    }

    /// Whether other chips have this name, and its driver does not say which one this is.
    pub fn hides_its_chip(&self) -> bool {
        // Some releases put the id in the name, and Mesa the chip.
        let is_bare = self.name.starts_with("Intel") && !self.name.contains("[0x");
        is_bare && self.device_type & CL_DEVICE_TYPE_GPU != 0 && self.architecture.is_none()
    }

    pub fn is_cpu(&self) -> bool {
        self.device_type & CL_DEVICE_TYPE_CPU != 0
    }

    pub fn has_extension(&self, name: &str) -> bool {
        // The search spares splitting a long list that lacks it.
        self.extensions.contains(name) && self.extensions.split_whitespace().any(|own| own == name)
    }
}

impl Platform {
    /// Every platform. Fails if there is none.
    pub fn all(api: Api) -> Result<Vec<Self>> {
        // SAFETY: `list` passes an array of `count` handles.
        let found =
            list(|count, ids, found| unsafe { checked!(api, clGetPlatformIDs(count, ids, found)) });
        let install = "install your GPU's, or one for the CPU (on Debian or Ubuntu, `apt install \
                       pocl-opencl-icd`)";
        match found {
            Ok(ids) if !ids.is_empty() => Ok(ids.into_iter().map(Self).collect()),
            Err(error) if error.code() != Some(CL_PLATFORM_NOT_FOUND_KHR) => Err(error),
            _ => Err(
                Error::new(ErrorKind::NoRuntime, "the OpenCL loader found no driver")
                    .hint(install)
                    .hint("if one is installed, `clstash doctor` checks its vendor file"),
            ),
        }
    }

    pub fn raw(self) -> cl_platform_id {
        with_exposed_provenance_mut(self.0)
    }

    /// Its devices. A driver without its hardware reports an error, which is no devices.
    pub fn devices(self, api: Api) -> Vec<Device> {
        // SAFETY: the platform is live, and `list` passes an array of `count` handles.
        let found = list(|count, ids, found| unsafe {
            checked!(
                api,
                clGetDeviceIDs(self.raw(), CL_DEVICE_TYPE_ALL, count, ids, found)
            )
        });
        found.unwrap_or_default().into_iter().map(Device).collect()
    }

    pub fn identity(self, api: Api) -> Result<PlatformIdentity> {
        let text = |name| query!(api, clGetPlatformInfo(self.raw(), name)).map(|a| a.text());
        Ok(PlatformIdentity {
            name: text(CL_PLATFORM_NAME)?,
            vendor: text(CL_PLATFORM_VENDOR)?,
            version: text(CL_PLATFORM_VERSION)?,
            profile: text(CL_PLATFORM_PROFILE)?,
            extensions: text(CL_PLATFORM_EXTENSIONS)?,
        })
    }
}

impl Device {
    pub fn from_raw(id: cl_device_id) -> Self {
        Self(id.expose_provenance())
    }

    pub fn raw(self) -> cl_device_id {
        with_exposed_provenance_mut(self.0)
    }

    fn info(self, api: Api, name: cl_device_info) -> Result<super::Answer> {
        query!(api, clGetDeviceInfo(self.raw(), name))
    }

    pub fn platform(self, api: Api) -> Result<Platform> {
        Ok(Platform(
            self.info(api, CL_DEVICE_PLATFORM)?.number() as usize
        ))
    }

    /// A driver is asked once, since Rusticl answers with a `getenv` that another thread's `setenv`
    /// can crash. A sub-device is asked each time, since its handle may be used again.
    pub fn identity(self, api: Api) -> Result<DeviceIdentity> {
        static KNOWN: [OnceLock<(Device, DeviceIdentity)>; 32] = [const { OnceLock::new() }; 32];
        let mut known = KNOWN.iter().map_while(OnceLock::get);
        if let Some((_, identity)) = known.find(|(device, _)| *device == self) {
            return Ok(identity.clone());
        }
        let identity = self.ask_identity(api)?;
        let free = KNOWN.iter().find(|slot| slot.get().is_none());
        if let Some(free) = free.filter(|_| self.parent(api).is_none()) {
            let _ = free.set((self, identity.clone()));
        }
        Ok(identity)
    }

    fn ask_identity(self, api: Api) -> Result<DeviceIdentity> {
        let text = |name| self.info(api, name).map(|answer| answer.text());
        let mut identity = DeviceIdentity {
            name: text(CL_DEVICE_NAME)?,
            vendor: text(CL_DEVICE_VENDOR)?,
            driver_version: text(CL_DRIVER_VERSION)?,
            profile: text(CL_DEVICE_PROFILE)?,
            version: text(CL_DEVICE_VERSION)?,
            extensions: text(CL_DEVICE_EXTENSIONS)?,
            // Some drivers mark their first device as the default: that is order, not identity.
            device_type: self.info(api, CL_DEVICE_TYPE)?.number() & !CL_DEVICE_TYPE_DEFAULT,
            architecture: None,
        };
        identity.architecture = self.architecture(api, &identity);
        Ok(identity)
    }

    /// It is part of the key, so it is given only where the name leaves the chip open. AMD's and
    /// Mesa's names are the chip's, Arm's hold its revision, and an Adreno's version holds its model.
    fn architecture(self, api: Api, identity: &DeviceIdentity) -> Option<String> {
        let number = |name| self.number(api, name).ok();
        if identity.has_extension("cl_intel_device_attribute_query") && !identity.is_cpu() {
            // In older drivers the IP version is only the generation, which several chips share.
            let (version, id) = (
                number(CL_DEVICE_IP_VERSION_INTEL),
                number(CL_DEVICE_ID_INTEL),
            );
            return Some(format!("IP {:#x}, id {:#06x}", version?, id?));
        }
        if !identity.has_extension("cl_nv_device_attribute_query") {
            return None;
        }
        let major = number(CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV)?;
        let minor = number(CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV)?;
        // Names such as GT 730 and GTX 860M span generations; a GPU newer than its driver has none.
        let is_open = identity.name.contains("Graphics Device")
            || (identity.name.contains("GeForce") && (major, minor) <= (5, 0));
        is_open.then(|| format!("compute capability {major}.{minor}"))
    }

    /// The device that this sub-device was split from.
    pub(super) fn parent(self, api: Api) -> Option<Self> {
        let parent = self.info(api, CL_DEVICE_PARENT_DEVICE).ok()?.number() as usize;
        (parent != 0).then_some(Self(parent))
    }

    pub fn number(self, api: Api, name: cl_device_info) -> Result<u64> {
        Ok(self.info(api, name)?.number())
    }

    pub fn uuid(self, api: Api) -> Option<[u8; 16]> {
        let answer = self.info(api, CL_DEVICE_UUID_KHR).ok()?;
        answer.0.try_into().ok()
    }

    /// Whether it takes SPIR-V or another intermediate language.
    pub fn takes_il(self, api: Api) -> bool {
        let versions = self.info(api, CL_DEVICE_IL_VERSION);
        versions.is_ok_and(|answer| !answer.text().trim().is_empty())
    }
}

fn list(get: impl Fn(u32, *mut cl_device_id, *mut u32) -> Result<()>) -> Result<Vec<usize>> {
    let mut count = 0;
    get(0, null_mut(), &mut count)?;
    let mut ids = vec![null_mut(); count as usize];
    if count > 0 {
        get(count, ids.as_mut_ptr(), null_mut())?;
    }
    Ok(ids.into_iter().map(|id| id.expose_provenance()).collect())
}
