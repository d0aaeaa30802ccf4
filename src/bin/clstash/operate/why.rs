//! `clstash why`.

use std::path::PathBuf;

use clstash::{Cache, DeviceInfo, EntryState, Event, EventFilter, Key, OutcomeKind};
use serde::Serialize;

use super::times;
use super::words::{fact, short};
use crate::args::{DeviceArgs, Global, ProgramArgs, with_file};
use crate::output::{self, clean};

/// Explain the last miss, bypass or hit that compiled, or what building a file would do
#[derive(clap::Args)]
#[command(after_help = "Examples:
  clstash why
  clstash why --app darktable
  clstash why blur.cl -D RADIUS=8     Compiles nothing

The reason is up to three differences from the nearest entry with the same name or source. That \
is sought among the latest 12 in each folder and the first 256 in each bundle, but not in a \
remote. For every difference, diff two outputs of `clstash inspect --signature`.

The causes:
  new, removed, unfinished                  there is no entry to load
  source-, header-, options-changed         the program differs
  driver-, device-, os-, variable-changed   the machine differs
  damaged, refused, untrusted               verification, the driver or the trust rejected the entry
  refresh, off, no-folder, broken-driver    the settings have it so
  unsettled, limit                          the inputs cannot be pinned down, or are too large
  own-binaries                              the app gave binaries

--json prints the fields of `clstash log`, and advice. For a FILE it prints file, devices, \
outcome, cause, reason, key, state and advice.")]
#[command(group(clap::ArgGroup::new("build").multiple(true).requires("files")
    .args(["include_dirs", "defines", "options", "shapes", "device", "device_config"])))]
pub struct Args {
    /// Say what `clstash build` would do with these files and flags
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Only builds by an app whose name contains TEXT
    #[arg(long, value_name = "TEXT", conflicts_with = "files")]
    app: Option<String>,
    /// Only builds of a program whose name contains TEXT
    #[arg(long = "program", value_name = "TEXT", conflicts_with = "files")]
    name: Option<String>,
    #[command(flatten)]
    program: ProgramArgs,
    #[command(flatten)]
    devices: DeviceArgs,
}

#[derive(Serialize)]
struct PastBuild<'a> {
    #[serde(flatten)]
    event: &'a Event,
    advice: Option<&'static str>,
}

#[derive(Serialize)]
struct Predicted<'a> {
    file: String,
    devices: Vec<&'a str>,
    outcome: OutcomeKind,
    cause: Option<&'static str>,
    reason: &'a str,
    key: Option<Key>,
    state: Option<EntryState>,
    advice: Option<&'static str>,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let cache = global.cache()?;
    match args.files.is_empty() {
        true => explain_last(&args, &cache, global),
        false => predict(&args, &cache, global),
    }
}

fn explain_last(args: &Args, cache: &Cache, global: &Global) -> anyhow::Result<()> {
    let filter = args
        .app
        .iter()
        .fold(EventFilter::default(), EventFilter::app);
    let events = cache.events(&args.name.iter().fold(filter, EventFilter::program))?;
    let Some(at) = events
        .iter()
        .rposition(|event| event.outcome != OutcomeKind::Hit || event.compiled)
    else {
        output::note(match events.is_empty() {
            true => {
                "the log holds no such build; an app is cached only if it uses the library or is started by `clstash run`"
            }
            false => "every build in the log was a hit",
        });
        return Ok(());
    };
    let event = &events[at];
    let advice = match event.compiled {
        true => Some(
            "a cache that can be written keeps that code; `--shape` or a manifest names shapes ahead",
        ),
        false => event.cause.as_deref().and_then(advice),
    };
    if global.json {
        return output::json(&PastBuild { event, advice });
    }
    headline(event.outcome, &event.program, &event.reason);
    fact(
        "When",
        format_args!("{} ({})", times::local(event.time), times::ago(event.time)),
    );
    fact("App", &event.app);
    fact("Device", event.devices.join(", "));
    fact("Key", event.key.map(short).unwrap_or_default());
    fact("Took", output::human_time(event.build_time));
    if events[at + 1..]
        .iter()
        .any(|later| later.key.is_some() && later.key == event.key)
    {
        fact("Since", "it has hit");
    } else {
        fact("Advice", advice.unwrap_or_default());
    }
    Ok(())
}

fn predict(args: &Args, cache: &Cache, global: &Global) -> anyhow::Result<()> {
    let devices = args.devices.select()?;
    let platforms = DeviceInfo::by_platform(&devices);
    for (devices, context) in platforms.iter().zip(DeviceInfo::contexts(&devices)?) {
        for file in &args.files {
            let prediction =
                with_file(args.program.apply(cache.program(&context)), file)?.predict()?;
            let (outcome, file) = (&prediction.outcome, file.to_string_lossy().into_owned());
            let cause = outcome.cause().map(|cause| cause.name());
            let advice = cause.and_then(advice);
            if global.json {
                output::json(&Predicted {
                    file,
                    devices: devices.iter().map(|device| device.name.as_str()).collect(),
                    outcome: outcome.kind(),
                    cause,
                    reason: outcome.reason(),
                    key: prediction.key,
                    state: prediction.entry_state,
                    advice,
                })?;
                continue;
            }
            let on = Some(format!(" on {}", devices[0].driver)).filter(|_| platforms.len() > 1);
            headline(
                outcome.kind(),
                &(file + &on.unwrap_or_default()),
                outcome.reason(),
            );
            fact("Key", prediction.key.map(short).unwrap_or_default());
            fact("Advice", advice.unwrap_or_default());
        }
    }
    Ok(())
}

fn headline(kind: OutcomeKind, program: &str, reason: &str) {
    let kind = output::outcome_style(kind).apply_to(kind);
    output::line(format_args!(
        "{}: {kind}: {}",
        clean(program),
        clean(reason)
    ));
}

/// What to do about a cause, where the reason does not make that plain.
fn advice(cause: &str) -> Option<&'static str> {
    Some(match cause {
        "new" => "`clstash prewarm` builds programs ahead of their first use",
        "driver-changed" | "device-changed" | "os-changed" => {
            "`clstash rebuild` compiles every stored program for this machine"
        }
        "variable-changed" => "give that variable the same value wherever the program is built",
        "removed" => "if `clstash stats` shows the cache near its cap, raise CLSTASH_MAX_SIZE",
        "unfinished" => "`clstash finish` completes the entries that apps left",
        "damaged" => "`clstash verify --repair` checks the other entries",
        "refused" => "`clstash verify --recompile` checks the entries against this driver",
        "refresh" | "off" | "untrusted" | "no-folder" | "broken-driver" => {
            "`clstash doctor` shows the settings, and what to change"
        }
        _ => return None,
    })
}
