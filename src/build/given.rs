//! Programs from binaries that a caller of the library gives.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use super::built::BuildResult;
use super::compile::CompilerOutput;
use super::engine::Engine;
use super::job::Job;
use crate::cl::Handle;
use crate::finish::load::load_options;
use crate::model::error::Result;
use crate::model::outcome::{Cause, Outcome, Reason};

impl Engine {
    /// Builds a program from the caller's own binaries, one for each device, used as given.
    pub fn build_given(
        &self,
        job: Job,
        binaries: &[&[u8]],
        started: Instant,
    ) -> Result<BuildResult> {
        let (job, reason) = (
            Arc::new(job),
            Reason::new(Cause::OwnBinaries, "the binaries were given"),
        );
        let target = &job.target;
        let binaries: Vec<_> = target
            .devices
            .iter()
            .copied()
            .zip(binaries.iter().copied())
            .collect();
        let handle = Handle::from_binaries(&target.context, &binaries)?;
        let result = handle.build(&target.devices, &load_options(&job.recipe, target));
        let logs = target.by_kind(target.devices.iter().map(|&device| handle.log(device)));
        result.map_err(|error| error.with_logs(target.logs(&logs)))?;
        let compiled = CompilerOutput {
            handle,
            logs,
            time: started.elapsed(),
        };
        let build = self.unstored(
            &job,
            None,
            compiled,
            Outcome::bypass(reason),
            SystemTime::now(),
        );
        Ok(self.record(build, started))
    }
}
