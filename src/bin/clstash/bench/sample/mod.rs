//! One sample, in the process that was started for it.
//!
//! The clock runs from the request to the built program, or to the first result. The context, the
//! queue and the kernel's buffers are made before.

mod launcher;
mod prime;
mod raw;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use anyhow::{Context as _, bail, ensure};
use clstash::opencl3::context::Context;
use clstash::opencl3::device::{CL_DEVICE_TYPE_ALL, Device};
use clstash::opencl3::platform::{Platform, get_platforms};
use clstash::{Cache, CacheBuilder, DeviceInfo, OutcomeKind, Program};
use serde::{Deserialize, Serialize};

use super::launch::Launch;
use super::measurement::Kind;
use super::schedule::Sample;
use super::subject::Subject;
use super::workspace::last_words;
use crate::output::milliseconds;
use launcher::Launcher;
use raw::Input;

// The files of a primed folder.
/// A cache folder with the finished entry.
const CACHE: &str = "clstash";
/// The text or the module that the driver compiles.
const INPUT: &str = "input";
/// The binary from straight after the build.
pub const PLAIN_BINARY: &str = "plain";
/// What a hit gives to the driver, as one binary.
const FINAL_CODE: &str = "final";
/// It is written last, so a folder that has it is complete.
const FACTS: &str = "facts.json";

const GONE: &str = "the device has gone";

/// What is measured, and where its samples find what they need.
#[derive(Serialize, Deserialize)]
pub struct Order {
    pub subject: Subject,
    pub device: usize,
    pub launch: Option<Launch>,
    pub primed: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub struct Facts {
    options: String,
    input: Input,
    /// Relative to the primed folder.
    pub entry: PathBuf,
    pub unpacked_entry_bytes: u64,
}

impl Order {
    pub fn facts(&self) -> anyhow::Result<Facts> {
        Ok(serde_json::from_slice(&fs::read(self.primed.join(FACTS))?)?)
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Task {
    /// Fills the primed folder, unless it is complete and its entry still hits.
    Prime,
    SavePlainBinary,
    Time(Kind),
}

/// The command that does `task`. It talks through files in `folder`, since drivers print too.
pub fn command(order: &Order, task: Task, folder: &Path) -> anyhow::Result<Command> {
    fs::write(folder.join("order"), serde_json::to_vec(&(order, task))?)?;
    let mut command = clstash::child_command(std::env::current_exe()?);
    command.arg("bench-sample").arg(folder);
    Ok(command)
}

/// The child's side of [`command`].
pub fn take(folder: &Path) -> anyhow::Result<()> {
    let (order, task) = serde_json::from_slice(&fs::read(folder.join("order"))?)?;
    let sample = Bench::new(order).and_then(|bench| bench.run(task, &folder.join(CACHE)));
    let reply = serde_json::to_vec(&sample.map_err(|error| format!("{error:#}")))?;
    Ok(fs::write(folder.join("reply"), reply)?)
}

/// What the [`command`] that ended with `output` has left in `folder`.
pub fn reply(folder: &Path, output: &Output) -> anyhow::Result<Sample> {
    let Ok(reply) = fs::read(folder.join("reply")) else {
        bail!("the sample's process ended early {}", last_words(output));
    };
    serde_json::from_slice::<Result<Sample, String>>(&reply)?.map_err(anyhow::Error::msg)
}

/// A cache in `dir` that knows nothing of the user's.
pub fn private_cache(dir: &Path) -> CacheBuilder {
    Cache::builder().isolated().dir(dir)
}

struct Bench {
    order: Order,
    launcher: Option<Launcher>,
    context: Context,
}

impl Bench {
    fn new(order: Order) -> anyhow::Result<Self> {
        // Not from `DeviceInfo`, which would do some of a hit's work before the clock runs.
        let devices = |own: &Platform| own.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default();
        let device = get_platforms()?.iter().flat_map(devices).nth(order.device);
        let context = Context::from_device(&Device::new(device.context(GONE)?))?;
        let launcher = order.launch.clone().map(|l| Launcher::new(&context, l));
        Ok(Self {
            launcher: launcher.transpose()?,
            order,
            context,
        })
    }

    fn device(&self) -> anyhow::Result<DeviceInfo> {
        let device = DeviceInfo::all()?.into_iter().nth(self.order.device);
        device.context(GONE)
    }

    fn run(&self, task: Task, empty_cache: &Path) -> anyhow::Result<Sample> {
        let kind = match task {
            Task::Prime => return prime::prime(self).map(|()| Sample::default()),
            Task::SavePlainBinary => {
                return prime::save_plain_binary(self).map(|()| Sample::default());
            }
            Task::Time(kind) => kind,
        };
        let primed = |name| self.order.primed.join(name);
        match kind {
            Kind::Cold | Kind::DriverWarm => {
                self.time_raw(self.order.facts()?.input, || fs::read(primed(INPUT)))
            }
            Kind::Plain | Kind::PlainLater => {
                self.time_raw(Input::Binary, || fs::read(primed(PLAIN_BINARY)))
            }
            Kind::Floor | Kind::FloorLater => {
                let code = fs::read(primed(FINAL_CODE))?;
                self.time_raw(Input::Binary, || Ok(code))
            }
            Kind::Hit | Kind::HitLater => Ok(self.time_cached(&primed(CACHE), OutcomeKind::Hit)?.0),
            Kind::Miss | Kind::Finish => {
                let (mut sample, program) = self.time_cached(empty_cache, OutcomeKind::Miss)?;
                if kind == Kind::Finish {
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
        let options = self.order.facts()?.options;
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
        let (describe, helper) = (self.order.subject.describer()?, self.helper()?);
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
        let has_shapes = !self.order.subject.shapes.is_empty();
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
