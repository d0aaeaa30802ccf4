//! `clstash build`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clstash::{BuildLog, DeviceInfo, EntryState, Finishing, Key, OutcomeKind, Program};
use serde::Serialize;

use crate::args::{DeviceArgs, Global, ProgramArgs};
use crate::output::{self, clean, human_time, milliseconds};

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

/// One line of `--json`. A program that failed has an `error`, and the outcome `error`.
#[derive(Default, Serialize)]
struct Report<'a> {
    file: String,
    outcome: String,
    reason: String,
    cause: Option<&'static str>,
    key: Option<Key>,
    entry: Option<String>,
    state: Option<EntryState>,
    devices: Vec<&'a str>,
    kernels: Vec<&'a str>,
    log: String,
    build_ms: f64,
    finish_ms: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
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
            bar.suspend(|| match (&program, global.json) {
                (_, true) => output::json(&report(file, devices, &program)?),
                (Ok(program), false) => {
                    print(&label, program);
                    Ok(())
                }
                (Err(_), false) => Ok(()),
            })?;
            match program {
                Ok(program) => {
                    has_generic |= program.entry_state() == Some(EntryState::GenericOnly)
                        && program.outcome().kind() == OutcomeKind::Miss
                }
                Err(error) => {
                    bar.suspend(|| output::error(format_args!("{label}: {error:#}")));
                    status = ExitCode::FAILURE;
                }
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

fn report<'a>(
    file: &Path,
    devices: &'a [DeviceInfo],
    program: &'a anyhow::Result<Program>,
) -> anyhow::Result<Report<'a>> {
    let report = Report {
        file: file.to_string_lossy().into_owned(),
        devices: devices.iter().map(|device| device.name.as_str()).collect(),
        ..Report::default()
    };
    Ok(match program {
        Ok(program) => Report {
            outcome: program.outcome().kind().to_string(),
            reason: program.outcome().reason().to_owned(),
            cause: program.outcome().cause().map(|cause| cause.name()),
            key: program.key(),
            entry: program
                .entry_path()
                .map(|path| path.to_string_lossy().into_owned()),
            state: program.entry_state(),
            kernels: program.kernel_names()?,
            log: joined(&program.logs()),
            build_ms: milliseconds(program.build_time()),
            finish_ms: milliseconds(program.finish_time()),
            ..report
        },
        Err(error) => Report {
            outcome: "error".into(),
            reason: error
                .to_string()
                .lines()
                .next()
                .unwrap_or_default()
                .to_owned(),
            log: error
                .downcast_ref()
                .map(|error: &clstash::Error| joined(error.logs()))
                .unwrap_or_default(),
            error: Some(format!("{error:#}")),
            ..report
        },
    })
}

/// The devices' logs, each different one once.
fn joined(logs: &[BuildLog]) -> String {
    let mut texts: Vec<_> = logs.iter().map(|log| log.text.as_str()).collect();
    texts.dedup();
    texts.join("\n")
}

fn print(label: &str, program: &Program) {
    let (outcome, finish_time) = (program.outcome(), program.finish_time());
    let kind = output::outcome_style(outcome.kind()).apply_to(format!("{:>6}", outcome.kind()));
    let mut times = human_time(program.build_time());
    if finish_time.as_millis() > 0 {
        times += &format!(", finished in {}", human_time(finish_time));
    }
    output::line(format_args!(
        "{kind}  {}  ({times})  {}",
        clean(label),
        clean(outcome.reason())
    ));
    let log = joined(&program.logs());
    if log.contains("warning") {
        output::note(format_args!(
            "the build log of {label}:\n{}",
            log.trim_end()
        ));
    }
}
