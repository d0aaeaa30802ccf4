//! `clstash build`.

use std::path::PathBuf;
use std::process::ExitCode;

use clstash::{DeviceInfo, EntryState, Finishing, OutcomeKind};
use serde::Serialize;

use crate::args::{DeviceArgs, Global, ProgramArgs};
use crate::built::Built;
use crate::output::{self, Report, clean, human_ms};

/// Build each file as one program through the cache, and finish its entry
#[derive(clap::Args)]
#[command(after_help = "Examples:
  clstash build blur.cl -D RADIUS=4 --shape 16x16
  clstash build kernels/*.cl -I include --device all --json

An entry that lacks a named shape is a miss, and keeps the shapes that it had.

--json prints:
  file, devices, kernels   names
  outcome                  hit, miss, bypass, or error with the message in error
  reason, cause, log       why, in words and as a name; the compiler's log
  key, entry, state        the entry's key, path and state, or null
  build_ms, finish_ms      the time to a built program, and after it")]
pub struct Args {
    /// OpenCL C sources, or SPIR-V modules (*.spv)
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    program: ProgramArgs,
    #[command(flatten)]
    devices: DeviceArgs,
}

/// One file, built for the devices of one platform.
#[derive(Serialize)]
struct BuiltFile<'a> {
    file: String,
    devices: Vec<&'a str>,
    kernels: Vec<&'a str>,
    #[serde(flatten)]
    built: &'a Built,
    /// The file, and its driver if there are several.
    #[serde(skip)]
    label: &'a str,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<ExitCode> {
    let cache = global
        .cache_builder()?
        .finishing(Finishing::Now)
        .try_build()?;
    let devices = args.devices.select()?;
    let platforms: Vec<_> = DeviceInfo::by_platform(&devices)
        .into_iter()
        .zip(DeviceInfo::contexts(&devices)?)
        .collect();
    let bar = output::progress((args.files.len() * platforms.len()) as u64, "Building");
    let (mut status, mut has_generic) = (ExitCode::SUCCESS, false);
    for (devices, context) in &platforms {
        for file in &args.files {
            bar.set_message(clean(file.display()));
            let program = crate::args::with_file(args.program.apply(cache.program(context)), file)
                .and_then(|p| Ok(p.build()?));
            bar.inc(1);
            let label = match platforms.len() {
                1 => file.display().to_string(),
                _ => format!("{} on {}", file.display(), devices[0].driver),
            };
            let (built, kernels) = match &program {
                Ok(program) => (Built::here(program), program.kernel_names()?),
                Err(error) => (Built::failed(error), Vec::new()),
            };
            let report = BuiltFile {
                file: file.display().to_string(),
                devices: devices.iter().map(|device| device.name.as_str()).collect(),
                kernels,
                built: &built,
                label: &label,
            };
            bar.suspend(|| output::report(&report))?;
            has_generic |= built.state == Some(EntryState::GenericOnly)
                && built.outcome == Some(OutcomeKind::Miss);
            if let Some(error) = &built.error {
                bar.suspend(|| output::error(format_args!("{label}: {error}")));
                status = ExitCode::FAILURE;
            }
        }
    }
    drop(bar);
    if has_generic && !global.json {
        output::note(
            "PoCL will still compile at the first launch; name its work-group shape, as in --shape 64x1x1",
        );
    }
    Ok(status)
}

impl Report for BuiltFile<'_> {
    fn print(&self) {
        let Self { built, label, .. } = self;
        let Some(kind) = built.outcome else { return };
        let kind = output::outcome_style(kind).apply_to(format!("{kind:>6}"));
        let mut times = human_ms(built.build_ms);
        if built.finish_ms >= 1.0 {
            times += &format!(", finished in {}", human_ms(built.finish_ms));
        }
        output::line(format!(
            "{kind}  {}  ({times})  {}",
            clean(label),
            clean(&built.reason)
        ));
        built.note_warnings(label);
    }
}
