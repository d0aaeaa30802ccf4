//! Programs from binaries that a caller of the library gives.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use super::built::BuildResult;
use super::compile::CompilerOutput;
use super::engine::Engine;
use super::request::Request;
use crate::common::error::Result;
use crate::common::outcome::{Cause, Outcome, Reason};
use crate::launch_code::load::load_options;
use crate::opencl::Handle;

impl Engine {
    /// Builds a program from the caller's own binaries, one for each device, used as given.
    pub fn build_given(
        &self,
        request: Request,
        binaries: &[&[u8]],
        started: Instant,
    ) -> Result<BuildResult> {
        let (request, reason) = (
            Arc::new(request),
            Reason::new(Cause::OwnBinaries, "the binaries were given"),
        );
        let target = &request.target;
        let binaries: Vec<_> = target
            .devices
            .iter()
            .copied()
            .zip(binaries.iter().copied())
            .collect();
        let handle = Handle::from_binaries(&target.context, &binaries)?;
        let result = handle.build(&target.devices, &load_options(&request.recipe, target));
        let logs = target.by_kind(target.devices.iter().map(|&device| handle.log(device)));
        result.map_err(|error| error.with_logs(target.logs(&logs)))?;
        let compiled = CompilerOutput {
            handle,
            logs,
            time: started.elapsed(),
        };
        let build = self.unstored(
            &request,
            None,
            compiled,
            Outcome::bypass(reason),
            SystemTime::now(),
        );
        Ok(self.record(build, started))
    }
}
