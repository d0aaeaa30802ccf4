//! A counted reference to a context.

use std::ptr::{null, null_mut, with_exposed_provenance_mut};

use opencl_sys::*;

use super::{Api, Device, check};
use crate::common::error::Result;

pub(crate) struct Context {
    api: Api,
    id: usize,
}

impl Context {
    /// Takes a reference of our own.
    ///
    /// # Safety
    /// `raw` is a live context that belongs to `api`.
    pub unsafe fn retain(api: Api, raw: cl_context) -> Result<Self> {
        // SAFETY: the caller vouches for the handle.
        unsafe { checked!(api, clRetainContext(raw)) }?;
        let id = raw.expose_provenance();
        Ok(Self { api, id })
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
        Ok(Self { api, id })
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
