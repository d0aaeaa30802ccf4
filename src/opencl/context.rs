//! A counted reference to a context.

use std::ptr::{null, null_mut, with_exposed_provenance_mut};

use opencl_sys::*;

use super::{Api, Device, check};
use crate::common::error::Result;

pub(crate) struct Context {
    api: Api,
    id: usize,
    /// The only handles, beside those that the driver lists, that are known to be devices. It is
    /// `None` where the caller vouches for every handle, as in C.
    known_devices: Option<Vec<Device>>,
}

impl Context {
    /// Takes a reference of our own.
    ///
    /// # Safety
    /// `raw` is a live context that belongs to `api`. Unless [`knowing_only`](Self::knowing_only)
    /// follows, every device that is later named with it is one that its driver can be asked about.
    pub unsafe fn retain(api: Api, raw: cl_context) -> Result<Self> {
        // SAFETY: the caller vouches for the handle.
        unsafe { checked!(api, clRetainContext(raw)) }?;
        let id = raw.expose_provenance();
        Ok(Self {
            api,
            id,
            known_devices: None,
        })
    }

    /// Keeps every handle from the driver but for `devices` and those that it lists itself. Drivers
    /// read through a handle without checking it, and safe code can make up any.
    pub fn knowing_only(mut self, devices: impl IntoIterator<Item = Device>) -> Self {
        self.known_devices = Some(devices.into_iter().collect());
        self
    }

    /// Whether the driver may be given `device`.
    pub fn can_ask_about(&self, device: Device) -> bool {
        self.known_devices
            .as_ref()
            .is_none_or(|known| known.contains(&device))
            || self.devices().is_ok_and(|listed| listed.contains(&device))
    }

    /// A new context on devices of one platform.
    pub fn create(api: Api, devices: &[Device]) -> Result<Self> {
        let (count, list) = (devices.len() as u32, devices.as_ptr().cast());
        let mut status = CL_SUCCESS;
        // SAFETY: `list` holds `count` live devices.
        let raw = unsafe {
            call!(
                api,
                clCreateContext(null(), count, list, None, null_mut(), &mut status)
            )
        }?;
        check("clCreateContext", status)?;
        let id = raw.expose_provenance();
        Ok(Self {
            api,
            id,
            known_devices: Some(devices.to_vec()),
        })
    }

    pub fn api(&self) -> Api {
        self.api
    }

    pub fn raw(&self) -> cl_context {
        with_exposed_provenance_mut(self.id)
    }

    pub fn devices(&self) -> Result<Vec<Device>> {
        let answer = query!(self.api, clGetContextInfo(self.raw(), CL_CONTEXT_DEVICES))?;
        Ok(answer.words().into_iter().map(Device).collect())
    }
}

impl Device {
    /// Itself, the device that it was split from, and so on.
    pub fn lineage(self, api: Api) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), move |device| device.parent(api))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: this gives back the one reference that we hold.
        let _ = unsafe { checked!(self.api, clReleaseContext(self.raw())) };
    }
}
