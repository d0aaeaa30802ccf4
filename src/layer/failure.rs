//! A build that the compiler has refused, remembered so that the driver need not repeat it.

use std::ffi::{CStr, CString};

use opencl_sys::*;

use super::reply::Reply;
use crate::common::error::Error;
use crate::engine::Target;
use crate::recipe::Recipe;
use crate::recipe::options::SALT_MACRO;

pub(super) struct Failure {
    pub status: cl_int,
    pub target: Target,
    pub recipe: Recipe,
    pub options: Option<CString>,
    log: String,
}

impl Failure {
    /// `None` unless the fault plainly lies in the source. Otherwise what we added to the build may
    /// be to blame, and the app's own build could succeed. Nor do drivers agree on the state of
    /// one device after a failure on another.
    pub fn of(
        error: &Error,
        target: Target,
        recipe: Recipe,
        options: Option<&CStr>,
    ) -> Option<Self> {
        let statuses = [CL_BUILD_PROGRAM_FAILURE, CL_COMPILE_PROGRAM_FAILURE];
        let status = error.code().filter(|code| statuses.contains(code))?;
        let ([device], [log]) = (&target.context.devices().ok()?[..], error.logs()) else {
            return None;
        };
        let may_be_ours = [SALT_MACRO, "file not found", "cannot open"];
        let is_apps = log.text.lines().any(is_diagnostic)
            && !may_be_ours.iter().any(|words| log.text.contains(words));
        (is_apps && target.devices == [*device]).then(|| Self {
            status,
            target,
            recipe,
            options: options.map(CStr::to_owned),
            log: log.text.clone(),
        })
    }

    /// `None` if only the driver knows the answer, once it has failed on the app's own program.
    pub fn answer(&self, device: cl_device_id, name: cl_uint, reply: Reply) -> Option<cl_int> {
        Some(match name {
            _ if device != self.target.devices[0].raw() => return None,
            CL_PROGRAM_BUILD_STATUS => reply.value::<cl_build_status>(CL_BUILD_ERROR),
            CL_PROGRAM_BUILD_LOG => reply.text(self.log.as_bytes()),
            _ => return None,
        })
    }
}

/// Whether it is an error with a line and a column, as in `k.cl:3:14: error: ...`.
fn is_diagnostic(line: &str) -> bool {
    let is_number = |text: &str| text.parse::<u32>().is_ok();
    let parts = Vec::from_iter(line.split(':'));
    line.contains("error")
        && parts
            .windows(2)
            .any(|own| own.iter().all(|own| is_number(own)))
}
