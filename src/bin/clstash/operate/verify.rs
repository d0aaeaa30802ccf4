//! `clstash verify`.

use clstash::{Cache, Comparison, DeviceSelector, EntryInfo, ErrorKind, Key};
use console::Style;
use serde::Serialize;

use super::words::{self, label, status};
use super::workers::{self, Workers};
use crate::args::Global;
use crate::output::{self, clean};

/// Check every byte of the entries, and perhaps compare them with a fresh compile
#[derive(clap::Args)]
#[command(after_help = "Examples:
  clstash verify --repair
  clstash verify 3f2a9c --recompile

The results:
  sound          the checksums hold
  same-code      a fresh compile agrees
  same-kernels   kernels and arguments agree; the driver's code is not reproducible
  skipped        its driver is absent, or it cannot be rebuilt
  damaged        the checksums do not hold
  different      a fresh compile gives other kernels or code
  failed         it cannot be read or compiled

The last three fail the command, unless they are repaired. After a repair, the next build goes \
past the driver's cache too.

--json prints key, name, result, reason and removed.")]
pub struct Args {
    /// Check only these; keys may be abbreviated
    #[arg(value_name = "KEY")]
    keys: Vec<String>,
    /// Also check read-only folders and bundles
    #[arg(long, short, conflicts_with = "keys")]
    all: bool,
    /// Remove the entries that fail, so that their next build compiles
    #[arg(long)]
    repair: bool,
    /// Compile each recipe again, past every cache, and compare; nothing is stored
    #[arg(long)]
    recompile: bool,
    #[command(flatten)]
    workers: Workers,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Verdict {
    Sound,
    SameCode,
    SameKernels,
    Skipped,
    Damaged,
    Different,
    Failed,
}

impl Verdict {
    const WORDS: [(Self, &str); 7] = [
        (Self::Sound, "sound"),
        (Self::SameCode, "with the same code"),
        (
            Self::SameKernels,
            "with the same kernels (no code to compare)",
        ),
        (Self::Skipped, "skipped"),
        (Self::Damaged, "damaged"),
        (Self::Different, "different"),
        (Self::Failed, "failed"),
    ];

    fn word(self) -> &'static str {
        let found = Self::WORDS.iter().find(|(own, _)| *own == self);
        found.map_or("", |(_, word)| word)
    }
}

#[derive(Serialize)]
struct Report<'a> {
    key: Key,
    name: &'a str,
    result: Verdict,
    reason: Option<String>,
    removed: bool,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<bool> {
    let cache = global.cache()?;
    let entries = match (args.keys.is_empty(), args.all) {
        (true, false) => cache.entries()?,
        (true, true) => cache.all_entries()?,
        (false, _) => workers::named(&cache, &args.keys)?,
    };
    if args.recompile {
        // With no driver every entry would be skipped, and the check would pass.
        DeviceSelector::default().select()?;
    }
    let (mut verdicts, mut passed, mut repairable) = (Vec::new(), true, false);
    let work = |entry: &EntryInfo| judge(&cache, entry, args.recompile);
    args.workers
        .run("Verifying", &entries, work, |entry, (result, reason)| {
            let is_bad = matches!(result, Verdict::Damaged | Verdict::Different);
            let removed = is_bad && args.repair && !entry.read_only;
            if removed {
                cache.remove_entry(entry.key)?;
            }
            passed &= result != Verdict::Failed && (removed || !is_bad);
            repairable |= is_bad && !removed && !entry.read_only;
            verdicts.push(result);
            if global.json {
                return output::json(&Report {
                    key: entry.key,
                    name: &entry.name,
                    result,
                    reason,
                    removed,
                });
            } else if let Some(reason) = reason {
                let style = if result == Verdict::Skipped {
                    Style::new().yellow()
                } else {
                    Style::new().red()
                };
                let end = match (removed, entry.read_only) {
                    (true, _) => "; removed",
                    (_, true) => "; it lies in a read-only tier",
                    _ => "",
                };
                status(
                    style,
                    result.word(),
                    format_args!("{}  {}{end}", label(entry), clean(reason)),
                );
            }
            Ok(())
        })?;
    if !global.json {
        let counts = Verdict::WORDS
            .map(|(verdict, word)| (verdicts.iter().filter(|own| **own == verdict).count(), word));
        let summary = format!(
            "{}: {}",
            words::entries(verdicts.len()),
            words::tally(&counts)
        );
        output::line(summary.trim_end_matches(": "));
    }
    if repairable {
        output::note("--repair removes the entries that are damaged or different");
    }
    Ok(passed)
}

fn judge(cache: &Cache, entry: &EntryInfo, recompile: bool) -> (Verdict, Option<String>) {
    let compared = cache
        .verify_entry(entry)
        .and_then(|()| recompile.then(|| cache.recompile_entry(entry)).transpose());
    match compared {
        Ok(None) => (Verdict::Sound, None),
        Ok(Some(Comparison::SameCode)) => (Verdict::SameCode, None),
        Ok(Some(Comparison::Different { how, .. })) => (Verdict::Different, Some(how)),
        Ok(Some(_)) => (Verdict::SameKernels, None),
        Err(error) => {
            let verdict = match error.kind() {
                ErrorKind::Archive => Verdict::Damaged,
                ErrorKind::NoDevice | ErrorKind::NotFound => Verdict::Skipped,
                _ => Verdict::Failed,
            };
            (verdict, Some(error.to_string()))
        }
    }
}
