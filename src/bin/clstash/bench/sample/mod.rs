//! One sample, in the process that was started for it.
//!
//! The clock runs from the request to the built program, or to the first result. The context, the
//! queue and the kernel's buffers are made before.

mod launcher;
mod prime;
mod raw;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context as _, ensure};
use clstash::opencl3::context::Context;
use clstash::opencl3::device::{CL_DEVICE_TYPE_ALL, Device};
use clstash::opencl3::platform::{Platform, get_platforms};
use clstash::plumbing::child;
use clstash::{CacheBuilder, DeviceInfo, OutcomeKind, Program};
use serde::{Deserialize, Serialize};

use super::launch::Launch;
use super::primed::{Primed, private_cache};
use super::schedule::Sample;
use super::subject::Subject;
use crate::output::milliseconds;
use launcher::Launcher;
use raw::Input;

const GONE: &str = "the device has gone";

#[derive(Clone, Serialize, Deserialize)]
pub struct Setup {
    pub subject: Subject,
    pub device: usize,
    pub launch: Option<Launch>,
    pub primed: Primed,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Task {
    /// Fills the primed folder, unless it is complete and its entry still hits.
    Prime,
    SavePlainBinary,
    Source,
    Plain,
    Floor,
    Hit,
    Miss {
        finish: bool,
    },
}

pub type Reply = Result<Sample, String>;

/// A request is the setup, the task, and a folder for a cache that starts empty.
pub fn serve() -> anyhow::Result<()> {
    Ok(child::serve(|(setup, task, empty_cache)| -> Reply {
        let sample = Bench::new(setup).and_then(|bench| bench.run(task, empty_cache));
        sample.map_err(|error| format!("{error:#}"))
    })?)
}

struct Bench {
    setup: Setup,
    launcher: Option<Launcher>,
    context: Context,
}

impl Bench {
    fn new(setup: Setup) -> anyhow::Result<Self> {
        // Not from `DeviceInfo`, which would do some of a hit's work before the clock runs.
        let devices = |own: &Platform| own.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default();
        let device = get_platforms()?.iter().flat_map(devices).nth(setup.device);
        let context = Context::from_device(&Device::new(device.context(GONE)?))?;
        let launcher = setup.launch.clone().map(|l| Launcher::new(&context, l));
        Ok(Self {
            launcher: launcher.transpose()?,
            setup,
            context,
        })
    }

    fn device(&self) -> anyhow::Result<DeviceInfo> {
        let device = DeviceInfo::all()?.into_iter().nth(self.setup.device);
        device.context(GONE)
    }

    fn run(&self, task: Task, empty_cache: PathBuf) -> anyhow::Result<Sample> {
        let primed = &self.setup.primed;
        match task {
            Task::Prime => prime::prime(self).map(|()| Sample::default()),
            Task::SavePlainBinary => prime::save_plain_binary(self).map(|()| Sample::default()),
            Task::Source => self.time_raw(primed.facts()?.input(), || fs::read(primed.input())),
            Task::Plain => self.time_raw(Input::Binary, || fs::read(primed.plain_binary())),
            Task::Floor => {
                let code = fs::read(primed.final_code())?;
                self.time_raw(Input::Binary, || Ok(code))
            }
            Task::Hit => Ok(self.time_cached(&primed.cache(), OutcomeKind::Hit)?.0),
            Task::Miss { finish } => {
                let (mut sample, program) = self.time_cached(&empty_cache, OutcomeKind::Miss)?;
                if finish {
                    let started = Instant::now();
                    program.finish()?;
                    sample.finish_ms = Some(milliseconds(started.elapsed()));
                }
                // Dropping it would generate its named shapes.
                std::mem::forget(program);
                Ok(sample)
            }
        }
    }

    fn time_raw(
        &self,
        input: Input,
        bytes: impl FnOnce() -> std::io::Result<Vec<u8>>,
    ) -> anyhow::Result<Sample> {
        let options = self.setup.primed.facts()?.options;
        let options = raw::Options::new(&options, input, &self.device()?)?;
        let started = Instant::now();
        let bytes = bytes()?;
        let program = raw::build(&self.context, input, &bytes, &options)?;
        if let Some(launcher) = &self.launcher {
            launcher.launch(&raw::kernel(program, launcher.kernel_name())?)?;
        }
        self.sample(started.elapsed())
    }

    fn time_cached(&self, dir: &Path, wanted: OutcomeKind) -> anyhow::Result<(Sample, Program)> {
        let (describe, helper) = (self.setup.subject.describer()?, self.helper()?);
        let started = Instant::now();
        let cache = with_helper(private_cache(dir), helper).build();
        let program = describe(&cache, &self.context)?.build()?;
        let _kernel = self.launch(&program)?;
        let sample = self.sample(started.elapsed())?;
        let outcome = program.outcome();
        ensure!(outcome.kind() == wanted, "not a {wanted} but a {outcome}");
        Ok((sample, program))
    }

    fn launch(&self, program: &Program) -> anyhow::Result<Option<clstash::Kernel>> {
        let Some(launcher) = &self.launcher else {
            return Ok(None);
        };
        let kernel = program.kernel(launcher.kernel_name())?;
        launcher.launch(&kernel)?;
        Ok(Some(kernel))
    }

    /// Shapes that are named ahead need a helper. Without them, finish as an app would.
    fn helper(&self) -> anyhow::Result<Option<PathBuf>> {
        let has_shapes = !self.setup.subject.shapes.is_empty();
        Ok(has_shapes.then(std::env::current_exe).transpose()?)
    }

    fn sample(&self, time: Duration) -> anyhow::Result<Sample> {
        Ok(Sample {
            ms: milliseconds(time),
            finish_ms: None,
            peak_bytes: peak_memory(),
            output: self.launcher.as_ref().map(Launcher::digest).transpose()?,
        })
    }
}

fn with_helper(builder: CacheBuilder, helper: Option<PathBuf>) -> CacheBuilder {
    helper.into_iter().fold(builder, CacheBuilder::helper)
}

/// Linux only. `getrusage` would count the parent's peak, which survives `exec`.
fn peak_memory() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let peak = status.lines().find_map(|l| l.strip_prefix("VmHWM:"))?;
    Some(peak.trim_end_matches("kB").trim().parse::<u64>().ok()? * 1024)
}
