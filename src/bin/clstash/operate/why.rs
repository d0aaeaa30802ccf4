//! `clstash why`.

use std::path::PathBuf;

use clstash::plumbing::{ANY_SHAPE, ONLY_NUMBERS, REMOTE_UNREAD};
use clstash::{Cache, DeviceInfo, EntryState, Event, EventFilter, Key, Outcome, OutcomeKind};
use serde::Serialize;

use super::times;
use super::words::{fact, short, styled_outcome};
use crate::args::{DeviceArgs, Global, ProgramArgs, with_file};
use crate::output::{self, Report, clean};

const NO_BUILD: &str = "the log holds no such build; an app is cached only if it uses the library, \
    is started by `clstash run`, or runs after `clstash enable`, and a read-only run is not logged";

/// Explain the last miss, bypass or hit that compiled, or what building a file would do
#[derive(clap::Args)]
#[command(after_help = "Examples:
  clstash why
  clstash why --app darktable
  clstash why blur.cl -D RADIUS=8     Compiles nothing

The reason names up to three differences from the nearest entry with the same name or source. \
That entry is sought among the latest 12 in each folder and the first 256 in each bundle, but not \
in a remote. To see every difference, diff two outputs of `clstash inspect --signature` or \
`--source`. For a build that failed, it shows the compiler's error.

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
    /// Only builds by this app, or else by those whose names contain NAME
    #[arg(long, value_name = "NAME", conflicts_with = "files")]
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
    advice: Option<String>,
    #[serde(skip)]
    has_hit_since: bool,
}

#[derive(Serialize)]
struct Predicted<'a> {
    file: String,
    devices: Vec<&'a str>,
    #[serde(flatten)]
    outcome: Outcome,
    key: Option<Key>,
    state: Option<EntryState>,
    advice: Option<&'static str>,
    /// The file, and its driver if there are several.
    #[serde(skip)]
    label: String,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let cache = global.cache()?;
    match args.files.is_empty() {
        true => explain_last(&args, &cache),
        false => predict(&args, &cache),
    }
}

fn explain_last(args: &Args, cache: &Cache) -> anyhow::Result<()> {
    let filter = super::apps::events_of(cache, args.app.as_deref())?;
    let events = cache.events(&args.name.iter().fold(filter, EventFilter::program))?;
    let has_compiled = |event: &Event| event.outcome != OutcomeKind::Hit || event.compiled;
    let Some(at) = events.iter().rposition(has_compiled) else {
        output::note(match events.is_empty() {
            true => NO_BUILD,
            false => "every build in the log was a hit",
        });
        return Ok(());
    };
    let (event, later) = (&events[at], &events[at + 1..]);
    output::report(&PastBuild {
        event,
        advice: advice_after(event),
        has_hit_since: event.key.is_some() && later.iter().any(|own| own.key == event.key),
    })
}

impl Report for PastBuild<'_> {
    fn print(&self) {
        let event = self.event;
        let outcome = styled_outcome(event.outcome, event.error.is_some());
        headline(&event.program, &outcome, &event.reason);
        for line in event.error.iter().flat_map(|error| error.lines()) {
            fact("Error", line);
        }
        let (time, ago) = (times::local(event.time), times::ago(event.time));
        fact("When", format!("{time} ({ago})"));
        fact("App", &event.app);
        fact("Device", event.devices.join(", "));
        fact("Key", event.key.map(short).unwrap_or_default());
        fact("Took", output::human_time(event.build_time));
        match self.has_hit_since {
            true => fact("Since", "it has hit"),
            false => fact("Advice", self.advice.as_deref().unwrap_or_default()),
        }
    }
}

fn predict(args: &Args, cache: &Cache) -> anyhow::Result<()> {
    let devices = args.devices.select()?;
    let platforms = DeviceInfo::by_platform(&devices);
    for (devices, context) in platforms.iter().zip(DeviceInfo::contexts(&devices)?) {
        for file in &args.files {
            let program = with_file(args.program.apply(cache.program(&context)), file)?;
            let prediction = program.predict()?;
            output::report(&Predicted {
                file: file.display().to_string(),
                devices: devices.iter().map(|device| device.name.as_str()).collect(),
                advice: prediction
                    .outcome
                    .cause()
                    .and_then(|own| advice(own.name())),
                outcome: prediction.outcome,
                key: prediction.key,
                state: prediction.entry_state,
                label: match platforms.len() {
                    1 => file.display().to_string(),
                    _ => format!("{} on {}", file.display(), devices[0].driver),
                },
            })?;
        }
    }
    Ok(())
}

impl Report for Predicted<'_> {
    fn print(&self) {
        let outcome = styled_outcome(self.outcome.kind(), false);
        headline(&self.label, &outcome, self.outcome.reason());
        fact("Key", self.key.map(short).unwrap_or_default());
        fact("Advice", self.advice.unwrap_or_default());
    }
}

fn headline(program: &str, outcome: &str, reason: &str) {
    output::line(format!("{}: {outcome}: {}", clean(program), clean(reason)));
}

fn advice_after(event: &Event) -> Option<String> {
    let text = if event.error.is_some() {
        "mend what the compiler names; a build that fails is not stored, so it compiles each time"
    } else if event.compiled && event.reason.contains(ANY_SHAPE) {
        "PoCL compiles that code when an app asks for a program's binary to save it. A cache that \
         can be written keeps it. PyOpenCL asks unless PYOPENCL_NO_CACHE=1, which `clstash run` sets"
    } else if let Some(cores) = event.compiled.then(|| cores_of_pocl(event)).flatten() {
        return Some(format!(
            "a cache that can be written keeps that code. Where the app names no shape, PoCL picks \
             one by the number of cores, which is {cores} here; to warm a cache for this machine \
             elsewhere, use `clstash run --cores {cores}`"
        ));
    } else if event.compiled {
        "a cache that can be written keeps that code; `--shape` or a manifest names shapes ahead"
    } else if event.cause.as_deref() == Some("new") && event.reason.contains(REMOTE_UNREAD) {
        "the remote may have this program; `clstash doctor` shows what keeps it from being read"
    } else if event.cause.as_deref() == Some("source-changed")
        && event.reason.contains(ONLY_NUMBERS)
    {
        "the app seems to write a value, such as its input's size, into its source, so each value \
         is a new program; warm the cache with each, or have the app pass it as an argument"
    } else {
        advice(event.cause.as_deref()?)?
    };
    Some(text.into())
}

/// The cores that PoCL sees, if the build was for one of its devices.
fn cores_of_pocl(event: &Event) -> Option<u32> {
    let is_it = |own: &DeviceInfo| own.driver == "PoCL" && event.devices.contains(&own.name);
    let device = DeviceInfo::all().ok()?.into_iter().find(is_it)?;
    device.device().max_compute_units().ok()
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
