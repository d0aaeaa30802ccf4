//! `clstash build`.

use std::path::PathBuf;
use std::process::ExitCode;

use clstash::plumbing::json;
use clstash::{BuildLog, Cause, DeviceInfo, EntryState, Finishing, Key, OutcomeKind, Program};
use serde::{Serialize, Serializer};

use crate::args::{DeviceArgs, Global, ProgramArgs};
use crate::output::{self, Report, clean, human_ms, milliseconds};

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
#[derive(Default, Serialize)]
struct Built<'a> {
    file: String,
    /// `None` if the build failed, which JSON calls `error`.
    #[serde(serialize_with = "outcome_or_error")]
    outcome: Option<OutcomeKind>,
    reason: String,
    cause: Option<Cause>,
    key: Option<Key>,
    #[serde(serialize_with = "json::optional_path")]
    entry: Option<PathBuf>,
    state: Option<EntryState>,
    devices: Vec<&'a str>,
    kernels: Vec<&'a str>,
    log: String,
    build_ms: f64,
    finish_ms: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    /// The file, and its driver if there are several.
    #[serde(skip)]
    label: String,
}

fn outcome_or_error<S: Serializer>(kind: &Option<OutcomeKind>, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(kind.map_or("error", Into::into))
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
            let blank = Built {
                file: file.display().to_string(),
                devices: devices.iter().map(|device| device.name.as_str()).collect(),
                label: match platforms.len() {
                    1 => file.display().to_string(),
                    _ => format!("{} on {}", file.display(), devices[0].driver),
                },
                ..Built::default()
            };
            let built = match &program {
                Ok(program) => blank.with_program(program)?,
                Err(error) => blank.with_error(error),
            };
            bar.suspend(|| output::report(&built))?;
            has_generic |= built.state == Some(EntryState::GenericOnly)
                && built.outcome == Some(OutcomeKind::Miss);
            if let Some(error) = &built.error {
                bar.suspend(|| output::error(format_args!("{}: {error}", built.label)));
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

impl<'a> Built<'a> {
    fn with_program(self, program: &'a Program) -> anyhow::Result<Self> {
        let outcome = program.outcome();
        Ok(Self {
            outcome: Some(outcome.kind()),
            reason: outcome.reason().to_owned(),
            cause: outcome.cause(),
            key: program.key(),
            entry: program.entry_path(),
            state: program.entry_state(),
            kernels: program.kernel_names()?,
            log: joined(&program.logs()),
            build_ms: milliseconds(program.build_time()),
            finish_ms: milliseconds(program.finish_time()),
            ..self
        })
    }

    fn with_error(self, error: &anyhow::Error) -> Self {
        let logs = error.downcast_ref().map(clstash::Error::logs);
        Self {
            reason: error.to_string().lines().take(1).collect(),
            log: joined(logs.unwrap_or_default()),
            error: Some(format!("{error:#}")),
            ..self
        }
    }
}

/// The devices' logs, each different one once.
fn joined(logs: &[BuildLog]) -> String {
    let mut texts: Vec<_> = logs.iter().map(|log| log.text.as_str()).collect();
    texts.dedup();
    texts.join("\n")
}

impl Report for Built<'_> {
    fn print(&self) {
        let Some(kind) = self.outcome else { return };
        let kind = output::outcome_style(kind).apply_to(format!("{kind:>6}"));
        let mut times = human_ms(self.build_ms);
        if self.finish_ms >= 1.0 {
            times += &format!(", finished in {}", human_ms(self.finish_ms));
        }
        let (label, reason) = (clean(&self.label), clean(&self.reason));
        output::line(format_args!("{kind}  {label}  ({times})  {reason}"));
        if self.log.contains("warning") {
            output::note(format!(
                "the build log of {label}:\n{}",
                self.log.trim_end()
            ));
        }
    }
}
