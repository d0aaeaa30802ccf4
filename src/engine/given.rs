//! Programs from binaries that a caller of the library gives.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use super::built::BuildResult;
use super::compile::CompilerOutput;
use super::miss::without_key;
use super::parts::Engine;
use super::request::Request;
use crate::common::error::Result;
use crate::common::outcome::{Cause, Outcome, Reason};
use crate::driver::load_options;
use crate::opencl::Handle;

/// Builds a program from the caller's own binaries, one for each device, used as given.
pub(crate) fn build(
    engine: &Arc<Engine>,
    request: Request,
    binaries: &[&[u8]],
    started: Instant,
) -> Result<BuildResult> {
    let request = Arc::new(request);
    let target = &request.target;
    let binaries = Vec::from_iter(target.devices.iter().copied().zip(binaries.iter().copied()));
    let handle = Handle::from_binaries(&target.context, &binaries)?;
    let options = load_options(&request.recipe, target.driver.fixed_option());
    let result = handle.build(&target.devices, &options);
    let logs = target.by_kind(target.devices.iter().map(|&device| handle.log(device)));
    result.map_err(|error| error.with_logs(target.logs(&logs)))?;
    let time = started.elapsed();
    let compiled = CompilerOutput { handle, logs, time };
    let outcome = Outcome::bypass(Reason::new(Cause::OwnBinaries, "the binaries were given"));
    let build = without_key(engine, &request, compiled, outcome, SystemTime::now());
    Ok(engine.record(build, started))
}
