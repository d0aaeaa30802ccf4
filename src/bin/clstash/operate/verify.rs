//! `clstash verify`.

use clstash::{Cache, Comparison, DeviceSelector, EntryInfo, ErrorKind, Key};
use console::Style;
use serde::Serialize;
use strum::VariantArray as _;

use super::words::{self, label, status};
use super::workers::{self, Workers};
use crate::args::Global;
use crate::output::{self, Report, clean};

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

/// It prints as the words after a count, as in `3 with the same code`.
#[derive(Clone, Copy, PartialEq, Serialize, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
enum Verdict {
    Sound,
    #[strum(serialize = "with the same code")]
    SameCode,
    #[strum(serialize = "with the same kernels (no code to compare)")]
    SameKernels,
    Skipped,
    Damaged,
    Different,
    Failed,
}

#[derive(Serialize)]
struct Verified<'a> {
    key: Key,
    name: &'a str,
    result: Verdict,
    reason: Option<String>,
    removed: bool,
    #[serde(skip)]
    entry: &'a EntryInfo,
}

impl Report for Verified<'_> {
    /// An entry that passed is only counted.
    fn print(&self) {
        let Some(reason) = &self.reason else { return };
        let style = match self.result {
            Verdict::Skipped => Style::new().yellow(),
            _ => Style::new().red(),
        };
        let end = match (self.removed, self.entry.read_only) {
            (true, _) => "; removed",
            (_, true) => "; it lies in a read-only tier",
            _ => "",
        };
        let text = format!("{}  {}{end}", label(self.entry), clean(reason));
        status(style, self.result.into(), text);
    }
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
            output::report(&Verified {
                key: entry.key,
                name: &entry.name,
                result,
                reason,
                removed,
                entry,
            })
        })?;
    if !global.json {
        let counts = Verdict::VARIANTS.iter().map(|verdict| {
            let count = verdicts.iter().filter(|own| *own == verdict).count();
            (count, verdict.into())
        });
        let tally = words::tally(&Vec::from_iter(counts));
        let summary = format!("{}: {tally}", words::entries(verdicts.len()));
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
