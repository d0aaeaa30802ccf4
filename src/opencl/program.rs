//! A driver's program object.

use std::ffi::CString;
use std::ptr::{null, null_mut, with_exposed_provenance_mut};

use opencl_sys::*;

use super::{Answer, Api, Context, Device, check, with_retries};
use crate::common::error::{Error, ErrorKind, Result};

/// One owned reference to a `cl_program`.
pub(crate) struct Handle {
    pub(super) api: Api,
    id: usize,
}

impl Handle {
    fn adopt(api: Api, raw: cl_program) -> Option<Self> {
        let id = raw.expose_provenance();
        (id != 0).then(|| Self { api, id })
    }

    /// Takes a reference of our own.
    ///
    /// # Safety
    /// `raw` is a live program that belongs to `api`.
    #[cfg(feature = "layer")]
    pub unsafe fn retain(api: Api, raw: cl_program) -> Result<Self> {
        // SAFETY: the caller vouches for the handle.
        unsafe { checked!(api, clRetainProgram(raw)) }?;
        let id = raw.expose_provenance();
        Ok(Self { api, id })
    }

    fn create(
        context: &Context,
        function: &str,
        create: impl Fn(*mut cl_int) -> Result<cl_program>,
    ) -> Result<Self> {
        with_retries(|| {
            let mut status = CL_SUCCESS;
            let handle = Self::adopt(context.api(), create(&mut status)?);
            check(function, status)?;
            handle.ok_or_else(|| Error::opencl(function, CL_INVALID_PROGRAM))
        })
    }

    pub fn from_source(context: &Context, text: &[u8]) -> Result<Self> {
        // A length of zero tells the driver to read up to a NUL.
        let (text, length) = match text {
            [] => (c"\n".as_ptr(), 1),
            text => (text.as_ptr().cast(), text.len()),
        };
        let (api, raw) = (context.api(), context.raw());
        // SAFETY: the one string has `length` bytes and outlives the call.
        Self::create(context, "clCreateProgramWithSource", |status| unsafe {
            call!(
                api,
                clCreateProgramWithSource(raw, 1, [text].as_mut_ptr(), &length, status)
            )
        })
    }

    pub fn from_il(context: &Context, module: &[u8]) -> Result<Self> {
        let (api, raw) = (context.api(), context.raw());
        // SAFETY: the pointer and length describe `module`.
        Self::create(context, "clCreateProgramWithIL", |status| unsafe {
            call!(
                api,
                clCreateProgramWithIL(raw, module.as_ptr().cast(), module.len(), status)
            )
        })
    }

    /// Drivers crash on damaged binaries, so callers verify them first.
    pub fn from_binaries(context: &Context, binaries: &[(Device, &[u8])]) -> Result<Self> {
        const FUNCTION: &str = "clCreateProgramWithBinary";
        let devices: Vec<_> = binaries.iter().map(|(device, _)| device.raw()).collect();
        let lengths: Vec<_> = binaries.iter().map(|(_, bytes)| bytes.len()).collect();
        let mut starts: Vec<_> = binaries.iter().map(|(_, bytes)| bytes.as_ptr()).collect();
        let mut statuses = vec![CL_SUCCESS; binaries.len()];
        let (starts, each_status) = (starts.as_mut_ptr(), statuses.as_mut_ptr());
        let (api, raw, count) = (context.api(), context.raw(), devices.len() as u32);
        let (devices, lengths) = (devices.as_ptr(), lengths.as_ptr());
        // SAFETY: all four arrays have `count` items and outlive the call.
        let handle = Self::create(context, FUNCTION, |status| unsafe {
            call!(
                api,
                clCreateProgramWithBinary(
                    raw,
                    count,
                    devices,
                    lengths,
                    starts,
                    each_status,
                    status
                )
            )
        })?;
        statuses
            .iter()
            .try_for_each(|&status| check(FUNCTION, status))?;
        Ok(handle)
    }

    pub fn raw(&self) -> cl_program {
        with_exposed_provenance_mut(self.id)
    }

    pub fn specialize(&self, id: u32, value: &[u8]) -> Result<()> {
        let (size, value) = (value.len(), value.as_ptr().cast());
        // SAFETY: the program is live, and the pointer and size describe `value`.
        unsafe {
            checked!(
                self.api,
                clSetProgramSpecializationConstant(self.raw(), id, size, value)
            )
        }
    }

    /// Builds for all `devices` in one call: PoCL crashes after building them one by one.
    pub fn build(&self, devices: &[Device], options: &str) -> Result<()> {
        let (count, list) = (devices.len() as u32, devices.as_ptr().cast());
        let options = c_string(options)?;
        // SAFETY: `list` holds `count` live devices, and `options` ends in a NUL.
        unsafe {
            checked!(
                self.api,
                clBuildProgram(self.raw(), count, list, options.as_ptr(), None, null_mut())
            )
        }
    }

    pub fn compile(
        &self,
        devices: &[Device],
        options: &str,
        headers: &[(String, Self)],
    ) -> Result<()> {
        let (count, list) = (devices.len() as u32, devices.as_ptr().cast());
        let options = c_string(options)?;
        let names = headers.iter().map(|(name, _)| c_string(name));
        let names = names.collect::<Result<Vec<_>>>()?;
        let mut names: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
        let programs: Vec<_> = headers.iter().map(|(_, header)| header.raw()).collect();
        let (programs, names) = match headers {
            [] => (null(), null_mut()),
            _ => (programs.as_ptr(), names.as_mut_ptr()),
        };
        let (raw, options, header_count) = (self.raw(), options.as_ptr(), headers.len() as u32);
        // SAFETY: each array has the count given with it, and every string ends in a NUL.
        unsafe {
            checked!(
                self.api,
                clCompileProgram(
                    raw,
                    count,
                    list,
                    options,
                    header_count,
                    programs,
                    names,
                    None,
                    null_mut()
                )
            )
        }
    }

    /// A failed link may still give a program, which holds the log.
    pub fn link(
        context: &Context,
        devices: &[Device],
        options: &str,
        parts: &[&Self],
    ) -> Result<Self, (Error, Option<Self>)> {
        let (count, list) = (devices.len() as u32, devices.as_ptr().cast());
        let options = c_string(options).map_err(|error| (error, None))?;
        // PoCL withholds argument info after a link with any options, even empty ones.
        let options = if options.is_empty() {
            null()
        } else {
            options.as_ptr()
        };
        let parts: Vec<_> = parts.iter().map(|part| part.raw()).collect();
        let (api, raw, part_count) = (context.api(), context.raw(), parts.len() as u32);
        let mut status = CL_SUCCESS;
        // SAFETY: each array has the count given with it, and `options` ends in a NUL.
        let linked = unsafe {
            call!(
                api,
                clLinkProgram(
                    raw,
                    count,
                    list,
                    options,
                    part_count,
                    parts.as_ptr(),
                    None,
                    null_mut(),
                    &mut status
                )
            )
        };
        let linked = linked.map_err(|error| (error, None))?;
        match (status, Self::adopt(api, linked)) {
            (CL_SUCCESS, Some(handle)) => Ok(handle),
            (CL_SUCCESS, None) => Err((Error::opencl("clLinkProgram", CL_INVALID_PROGRAM), None)),
            (status, handle) => Err((Error::opencl("clLinkProgram", status), handle)),
        }
    }

    pub(super) fn info(&self, name: cl_program_info) -> Result<Answer> {
        query!(self.api, clGetProgramInfo(self.raw(), name))
    }

    pub(super) fn build_info(&self, device: Device, name: cl_program_build_info) -> Result<Answer> {
        query!(
            self.api,
            clGetProgramBuildInfo(self.raw(), device.raw(), name)
        )
    }

    pub fn log(&self, device: Device) -> String {
        let log = self.build_info(device, CL_PROGRAM_BUILD_LOG);
        log.map(Answer::text).unwrap_or_default()
    }

    /// `None` if the driver does not answer for `device`.
    #[cfg(feature = "layer")]
    pub fn is_built(&self, device: Device) -> Option<bool> {
        let status = self.build_info(device, CL_PROGRAM_BUILD_STATUS).ok()?;
        Some(status.number() == CL_BUILD_SUCCESS as u64)
    }

    /// The options of its latest build, as the driver gives them back.
    #[cfg(feature = "layer")]
    pub fn options(&self, device: Device) -> Result<String> {
        Ok(self.build_info(device, CL_PROGRAM_BUILD_OPTIONS)?.text())
    }

    /// Bytes of program-scope variables, if the driver can tell.
    pub fn global_variable_size(&self, device: Device) -> Option<u64> {
        let size = self.build_info(device, CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE);
        size.ok().map(Answer::number)
    }

    pub fn reference_count(&self) -> Result<u32> {
        Ok(self.info(CL_PROGRAM_REFERENCE_COUNT)?.number() as u32)
    }

    /// One binary for each of `built_for`, the list that the program was built with.
    pub fn binaries(&self, built_for: &[Device]) -> Result<Vec<Vec<u8>>> {
        let listed = self.info(CL_PROGRAM_DEVICES)?.words();
        let sizes = self.info(CL_PROGRAM_BINARY_SIZES)?.words();
        let unclear = || Error::new(ErrorKind::OpenCl, "the driver gave no binary for a device");
        // Binaries follow the program's device list. PoCL 3 lists all of the context's devices
        // but gives binaries only for those it built, and it answers for a sub-device's parent.
        let order: Vec<_> = match sizes.len() {
            count if count == listed.len() => listed.into_iter().map(Device).collect(),
            count if count == built_for.len() => built_for.to_vec(),
            _ => return Err(unclear()),
        };
        let mut binaries: Vec<_> = sizes.iter().map(|&size| vec![0_u8; size]).collect();
        // Intel's CPU runtime fails unless the pointer is null for a device with no binary.
        let start = |bytes: &mut Vec<u8>| {
            if bytes.is_empty() {
                null_mut()
            } else {
                bytes.as_mut_ptr()
            }
        };
        let mut starts: Vec<_> = binaries.iter_mut().map(start).collect();
        let (size, value) = (size_of_val(starts.as_slice()), starts.as_mut_ptr().cast());
        // SAFETY: each pointer leads to a buffer of the size that the driver asked for.
        unsafe {
            checked!(
                self.api,
                clGetProgramInfo(self.raw(), CL_PROGRAM_BINARIES, size, value, null_mut())
            )
        }?;
        let binary_of = |device: &Device| {
            let mut lineage = device.lineage(self.api);
            let slot = lineage.find_map(|device| order.iter().position(|&d| d == device))?;
            Some(binaries[slot].clone()).filter(|bytes| !bytes.is_empty())
        };
        built_for
            .iter()
            .map(binary_of)
            .collect::<Option<_>>()
            .ok_or_else(unclear)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: this gives back the one reference that we hold.
        let _ = unsafe { checked!(self.api, clReleaseProgram(self.raw())) };
    }
}

pub(super) fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::invalid(format!("{text:?} holds a NUL character")))
}
