//! `clstash rebuild`.

use std::cmp::Reverse;

use clstash::{DeviceInfo, EntryInfo, EntryState, Key, Rebuilder, Rebuilt, Shape};
use console::Style;
use serde::Serialize;

use super::words::{self, label, short, status};
use super::workers::{self, Workers};
use crate::args::{DeviceArgs, Global};
use crate::output::{self, clean};

/// Compile stored recipes for this machine's driver, with neither the app nor its sources
#[derive(clap::Args)]
#[command(after_help = "Examples:
  clstash rebuild                              After a driver upgrade
  CLSTASH_READ_DIRS=app.bundle clstash rebuild --device gpu
  clstash rebuild 3f2a9c --shape 16x16")]
pub struct Args {
    /// Rebuild only these; keys may be abbreviated [default: all, in read-only tiers too]
    #[arg(value_name = "KEY")]
    keys: Vec<String>,
    /// A work-group shape to finish for, besides those that an entry had; may be repeated
    #[arg(long = "shape", value_name = "SHAPE")]
    shapes: Vec<Shape>,
    #[command(flatten)]
    devices: DeviceArgs,
    #[command(flatten)]
    workers: Workers,
}

#[derive(Serialize)]
struct Report<'a> {
    from: Key,
    name: &'a str,
    devices: Vec<&'a str>,
    result: &'static str,
    key: Option<Key>,
    state: Option<EntryState>,
    reason: Option<String>,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<bool> {
    let cache = global.cache()?;
    let mut entries = match args.keys.is_empty() {
        true => cache.all_entries()?,
        false => workers::named(&cache, &args.keys)?,
    };
    workers::keep_nearest(&mut entries);
    // What was used last is the likeliest to be wanted next.
    entries.sort_by_key(|entry| Reverse(entry.used));
    let (mut results, mut has_generic) = (Vec::new(), false);
    for devices in DeviceInfo::by_platform(&args.devices.select()?) {
        let rebuilder = args
            .shapes
            .iter()
            .copied()
            .fold(cache.rebuilder(&devices)?, Rebuilder::shape);
        let work = |entry: &EntryInfo| rebuilder.rebuild(entry);
        args.workers
            .run("Rebuilding", &entries, work, |entry, rebuilt| {
                let report = report(entry, &devices, &rebuilt);
                results.push(report.result);
                match rebuilt {
                    Err(error) => {
                        output::error(format_args!("{} cannot be rebuilt: {error}", label(entry)))
                    }
                    Ok(Rebuilt {
                        key,
                        state,
                        compiled: true,
                        ..
                    }) if !global.json => {
                        has_generic |= state == EntryState::GenericOnly;
                        let (name, driver) = (clean(&entry.name), devices[0].driver);
                        let text = format!(
                            "{} → {}  {name}  ({driver}, {state})",
                            short(entry.key),
                            short(key)
                        );
                        status(Style::new().green(), "rebuilt", text);
                    }
                    Ok(_) => {}
                }
                if global.json {
                    output::json(&report)
                } else {
                    Ok(())
                }
            })?;
    }
    let count = |result| results.iter().filter(|own| **own == result).count();
    let counts = [
        (count("rebuilt"), "rebuilt"),
        (count("current"), "already current"),
        (count("failed"), "failed"),
    ];
    match results.is_empty() {
        true => output::note("the cache has no entries to rebuild"),
        false => output::note(words::tally(&counts)),
    }
    if has_generic {
        output::note(
            "a generic entry still compiles at its first launch; name the work-group shape, as in --shape 64x1x1",
        );
    }
    Ok(count("failed") == 0)
}

fn report<'a>(
    entry: &'a EntryInfo,
    devices: &'a [DeviceInfo],
    rebuilt: &clstash::Result<Rebuilt>,
) -> Report<'a> {
    Report {
        from: entry.key,
        name: &entry.name,
        devices: devices.iter().map(|device| device.name.as_str()).collect(),
        result: match rebuilt {
            Ok(rebuilt) if rebuilt.compiled => "rebuilt",
            Ok(_) => "current",
            Err(_) => "failed",
        },
        key: rebuilt.as_ref().ok().map(|rebuilt| rebuilt.key),
        state: rebuilt.as_ref().ok().map(|rebuilt| rebuilt.state),
        reason: rebuilt.as_ref().err().map(ToString::to_string),
    }
}
