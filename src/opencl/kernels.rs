//! A program's kernels, and what the driver says of them.

use opencl_sys::*;

use super::program::c_string;
use super::{Answer, Api, Device, Handle, check, with_retries};
use crate::common::error::Result;
use crate::recipe::kernel_info::{ArgumentInfo, KernelInfo, KernelLimits};

impl Handle {
    /// A new kernel, whose one reference the caller owns.
    pub fn create_kernel(&self, name: &str) -> Result<cl_kernel> {
        let name = c_string(name)?;
        with_retries(|| {
            let mut status = CL_SUCCESS;
            // SAFETY: the program is live, and `name` ends in a NUL.
            let kernel = unsafe {
                call!(
                    self.api,
                    clCreateKernel(self.raw(), name.as_ptr(), &mut status)
                )
            }?;
            check("clCreateKernel", status).map(|()| kernel)
        })
    }

    pub fn kernel_names(&self) -> Result<Vec<String>> {
        // Some drivers answer with an error or garbage for the names of no kernels.
        if self.info(CL_PROGRAM_NUM_KERNELS)?.number() == 0 {
            return Ok(Vec::new());
        }
        let names = self.info(CL_PROGRAM_KERNEL_NAMES)?.text();
        let names = names.split(';').filter(|name| !name.is_empty());
        Ok(names.map(str::to_owned).collect())
    }

    /// Does `work` while the program has a kernel. `None` if it can have none.
    #[cfg(feature = "layer")]
    pub fn while_in_use<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        let name = self.kernel_names().ok()?.pop()?;
        let (api, raw) = (self.api, self.create_kernel(&name).ok()?);
        let _kernel = Kernel { api, raw, name };
        Some(work())
    }

    pub fn describe_kernels(&self) -> Result<Vec<KernelInfo>> {
        self.each_kernel(Kernel::describe)
    }

    /// Every kernel's work-group info on `device`, sorted by name.
    pub fn kernel_limits(&self, device: Device) -> Result<Vec<KernelLimits>> {
        let mut limits = self.each_kernel(|kernel| kernel.limits(device))?;
        limits.sort();
        Ok(limits)
    }

    /// Visits a kernel object of each name, which lives only for the visit.
    #[cfg(target_os = "linux")]
    pub fn for_each_kernel(
        &self,
        mut visit: impl FnMut(&str, cl_kernel) -> Result<()>,
    ) -> Result<()> {
        let visited = self.each_kernel(|kernel| visit(&kernel.name, kernel.raw));
        visited.map(drop)
    }

    fn each_kernel<T>(&self, mut ask: impl FnMut(&Kernel) -> Result<T>) -> Result<Vec<T>> {
        let ask_one = |name: String| {
            let (api, raw) = (self.api, self.create_kernel(&name)?);
            ask(&Kernel { api, raw, name })
        };
        self.kernel_names()?.into_iter().map(ask_one).collect()
    }
}

/// A kernel that lives only to be asked about.
struct Kernel {
    api: Api,
    raw: cl_kernel,
    name: String,
}

impl Kernel {
    fn describe(&self) -> Result<KernelInfo> {
        let info = |name| query!(self.api, clGetKernelInfo(self.raw, name));
        let argument_count = info(CL_KERNEL_NUM_ARGS)?.number() as u32;
        Ok(KernelInfo {
            name: self.name.clone(),
            attributes: info(CL_KERNEL_ATTRIBUTES)
                .map(Answer::text)
                .unwrap_or_default(),
            argument_count,
            arguments: (0..argument_count).map(|i| self.argument(i).ok()).collect(),
        })
    }

    fn argument(&self, index: u32) -> Result<ArgumentInfo> {
        let info = |name| query!(self.api, clGetKernelArgInfo(self.raw, index, name));
        Ok(ArgumentInfo {
            name: info(CL_KERNEL_ARG_NAME)?.text(),
            type_name: info(CL_KERNEL_ARG_TYPE_NAME)?.text(),
            address_qualifier: info(CL_KERNEL_ARG_ADDRESS_QUALIFIER)?.number() as u32,
            access_qualifier: info(CL_KERNEL_ARG_ACCESS_QUALIFIER)?.number() as u32,
            type_qualifier: info(CL_KERNEL_ARG_TYPE_QUALIFIER)?.number(),
        })
    }

    fn limits(&self, device: Device) -> Result<KernelLimits> {
        let info = |name| {
            query!(
                self.api,
                clGetKernelWorkGroupInfo(self.raw, device.raw(), name)
            )
        };
        let required_size = info(CL_KERNEL_COMPILE_WORK_GROUP_SIZE)?.words();
        Ok(KernelLimits {
            kernel: self.name.clone(),
            work_group_size: info(CL_KERNEL_WORK_GROUP_SIZE)?.number() as usize,
            required_size: required_size.try_into().unwrap_or_default(),
            preferred_multiple: info(CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE)?.number()
                as usize,
            local_memory: info(CL_KERNEL_LOCAL_MEM_SIZE)?.number(),
            private_memory: info(CL_KERNEL_PRIVATE_MEM_SIZE)?.number(),
        })
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        // SAFETY: this gives back the one reference that we hold.
        let _ = unsafe { checked!(self.api, clReleaseKernel(self.raw)) };
    }
}
