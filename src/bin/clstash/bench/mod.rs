//! `clstash bench`: how long each way of starting takes, every sample in a process of its own.

mod app;
mod chart;
mod launch;
mod measurement;
mod programs;
mod results;
mod sample;
mod schedule;
mod show;
mod subject;
mod workspace;

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use clstash::DeviceInfo;

use crate::args::{DeviceArgs, Global, ProgramArgs};
use crate::output;
use launch::LaunchArgs;
use programs::Session;
use results::{ResultArgs, Results};
use schedule::Schedule;
use workspace::Workspace;

#[derive(clap::Subcommand)]
pub enum Command {
    Bench(Box<Args>),
    /// Take one sample, for `clstash bench`
    #[command(hide = true)]
    BenchSample {
        folder: PathBuf,
    },
}

const EXAMPLES: &str = "\
Examples:
  clstash bench blur.cl -D RADIUS=4
  clstash bench scale.cl --kernel scale --global 4096 --local 64 --arg buffer:16KiB --arg float:2
  clstash bench kernels/*.cl --only hit,hit-later --compare before.json
  clstash bench clstash.toml --svg chart.svg
  clstash bench -- ./my-app input.png

On Rusticl the floor is a binary without machine code, so a hit can beat it. --compare matches runs by name, work and device. It \
fails if a median is past the tolerance and even the fastest sample is slower than the saved \
median, or if nothing matches.

--json prints:
  name, work, device, driver, error   what was measured, or why not
  isolated                            whether the driver's cache is known to have been private
  times                               by kind: median_ms, min_ms, max_ms, ratio_to_hit, samples_ms
  same_output, output_sha256          whether all results agree; their digest
  hit_extra_bytes                     a hit's peak memory over the floor's
  entry, unpacked_entry_bytes         its path, with --keep; its size
  builds                              an app's hits, misses and bypasses in its worst run
  changes                             with --compare: kind, saved_ms, percent, regression";

const FOR_FILES: [&str; 7] = [
    "files",
    "ProgramArgs",
    "DeviceArgs",
    "LaunchArgs",
    "keep",
    "prime_only",
    "jobs",
];

/// Time cold and warm builds, each in a new process
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// OpenCL C sources, SPIR-V modules (*.spv) or manifests (*.toml)
    #[arg(required_unless_present = "app", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Or a whole app and its arguments, to time with and without `clstash run`
    #[arg(last = true, value_name = "APP", conflicts_with_all = FOR_FILES)]
    app: Vec<OsString>,
    #[command(flatten)]
    program: ProgramArgs,
    #[command(flatten)]
    devices: DeviceArgs,
    #[command(flatten)]
    launch: LaunchArgs,
    #[command(flatten)]
    schedule: Schedule,
    /// Work in this folder and keep what is primed there, so that the next run starts measuring at once
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    /// Prime that folder, and measure nothing
    #[arg(long, requires = "keep", conflicts_with_all = ["svg", "save", "compare"])]
    prime_only: bool,
    /// How many programs to prime at once; samples always run alone [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    results: ResultArgs,
}

impl Command {
    pub fn run(self, global: &Global) -> anyhow::Result<ExitCode> {
        match self {
            Self::Bench(args) => run(*args, global),
            Self::BenchSample { folder } => sample::take(&folder).map(|()| ExitCode::SUCCESS),
        }
    }
}

fn run(args: Args, global: &Global) -> anyhow::Result<ExitCode> {
    if global.dir.is_some() || global.mode.is_some() {
        output::warning("bench uses caches of its own, so --dir and --mode have no effect");
    }
    let mut results = Results::new(args.results, global.json)?;
    let workspace = Workspace::new(args.keep.as_deref())?;
    if !args.app.is_empty() {
        results.add(vec![app::measure(&args.app, &args.schedule, &workspace)?])?;
        return results.close();
    }
    let launch = args.launch.launch(&args.program.shapes);
    for (device, subjects) in subject::by_device(&args.files, &args.program, &args.devices)? {
        warn_unless_isolated(&device);
        let session = Session {
            workspace: &workspace,
            schedule: &args.schedule,
            device: &device,
            launch: launch.as_ref(),
            jobs: args.jobs,
            prime_only: args.prime_only,
        };
        results.add(session.run(&subjects)?)?;
    }
    results.close()
}

/// Whether a sample can be given an empty driver cache. A tested driver with no variable for that
/// has no cache at all.
fn can_isolate(device: &DeviceInfo) -> bool {
    device.cache_variable.is_some() || device.tested
}

fn warn_unless_isolated(device: &DeviceInfo) {
    if !can_isolate(device) {
        output::warning(format_args!(
            "cannot isolate the driver's cache of {}: if it has one, samples that should find it \
             empty will look too fast",
            device.name
        ));
    }
}
