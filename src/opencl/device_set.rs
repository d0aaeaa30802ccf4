//! The devices that a program is built for, sorted into kinds.

use std::sync::Arc;

use opencl_sys::CL_PROGRAM_BUILD_STATUS;

use crate::common::error::{BuildLog, Error, ErrorKind, Result};
use crate::opencl::{Context, Device, DeviceIdentity, Handle, Platform, PlatformIdentity};

#[derive(Clone)]
pub(crate) struct DeviceSet {
    pub context: Arc<Context>,
    pub devices: Vec<Device>,
    pub platform: Platform,
    pub platform_identity: PlatformIdentity,
    /// The distinct kinds among the devices, sorted. An entry has one binary for each.
    pub kinds: Vec<DeviceIdentity>,
    /// For each device, its index in `kinds`.
    kind_of: Vec<usize>,
}

impl DeviceSet {
    /// For `chosen` devices of the context, or all of them.
    pub fn new(context: Arc<Context>, chosen: Option<&[Device]>) -> Result<Self> {
        let (api, available) = (context.api(), context.devices()?);
        let mut devices = Vec::new();
        for (index, device) in chosen.unwrap_or(&available).iter().enumerate() {
            let Some(device) = context.member(&available, *device) else {
                let message = format!("device {index} of those given is not in the context");
                return Err(Error::new(ErrorKind::NoDevice, message));
            };
            if !devices.contains(&device) {
                devices.push(device);
            }
        }
        let first = devices
            .first()
            .ok_or_else(|| Error::new(ErrorKind::NoDevice, "no device was given"))?;
        let platform = first.platform(api)?;
        let platform_identity = platform.identity(api)?;
        let identities = devices.iter().map(|device| device.identity(api));
        let identities = identities.collect::<Result<Vec<_>>>()?;
        let mut kinds = identities.clone();
        kinds.sort();
        kinds.dedup();
        Ok(Self {
            kind_of: identities
                .iter()
                .map(|id| kinds.partition_point(|kind| kind < id))
                .collect(),
            context,
            devices,
            platform,
            platform_identity,
            kinds,
        })
    }

    /// Each device with its identity.
    pub fn each(&self) -> impl Iterator<Item = (Device, &DeviceIdentity)> {
        self.by_device(&self.kinds)
    }

    /// How many devices there are, if sub-devices count as the one that they were split from.
    #[cfg(target_os = "linux")]
    pub fn root_count(&self) -> usize {
        let api = self.context.api();
        let root = |device: &Device| device.lineage(api).last();
        std::collections::HashSet::<_>::from_iter(self.devices.iter().map(root)).len()
    }

    /// From one item for each kind to one for each device.
    pub fn by_device<'a, T>(&'a self, by_kind: &'a [T]) -> impl Iterator<Item = (Device, &'a T)> {
        let items = self.kind_of.iter().map(|&kind| &by_kind[kind]);
        self.devices.iter().copied().zip(items)
    }

    /// The names of an entry's binaries, one for each kind.
    pub fn archive_names(&self) -> Vec<String> {
        self.kinds
            .iter()
            .map(DeviceIdentity::archive_name)
            .collect()
    }

    /// From one item for each device to one for each kind.
    pub fn by_kind<T>(&self, by_device: impl IntoIterator<Item = T>) -> Vec<T> {
        let mut items: Vec<_> = self.kind_of.iter().zip(by_device).collect();
        items.sort_by_key(|(kind, _)| **kind);
        items.dedup_by_key(|(kind, _)| **kind);
        items.into_iter().map(|(_, item)| item).collect()
    }

    /// From one log for each kind to one for each device.
    pub fn logs(&self, by_kind: &[String]) -> Vec<BuildLog> {
        let log = |&kind: &usize| BuildLog {
            device: self.kinds[kind].name.clone(),
            text: by_kind.get(kind).cloned().unwrap_or_default(),
        };
        self.kind_of.iter().map(log).collect()
    }
}

impl Context {
    /// The one of the `listed` devices that `device` stands for in a build. PoCL lists a
    /// sub-device as the device that it was split from, and builds for that.
    pub fn member(&self, listed: &[Device], device: Device) -> Option<Device> {
        if listed.contains(&device) {
            return Some(device);
        }
        if !self.can_ask_about(device) {
            return None;
        }
        // A query that checks its device comes first, since an app in C may pass a wrong one.
        let trial = Handle::from_source(self, b"").ok()?;
        trial.build_info(device, CL_PROGRAM_BUILD_STATUS).ok()?;
        device.lineage(self.api()).find(|own| listed.contains(own))
    }
}
