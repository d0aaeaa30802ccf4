//! `clstash stats`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use clstash::{OutcomeKind, Stats};
use serde::Serialize;

use super::words::{fact, size};
use crate::args::Global;
use crate::output::{self, clean, human_time};

/// Show hits, misses and bypasses by cause, the cache's size, and the time saved
#[derive(clap::Args)]
#[command(after_help = "Examples:
  clstash stats
  clstash stats --zero && ./my-app && clstash stats --json

--json prints hits, hits_that_compiled, misses, bypasses, misses_by_cause, bypasses_by_cause, \
saved_ms, dir, entries, pending, size and max_size.")]
pub struct Args {
    /// Start the counts afresh; entries and the log stay
    #[arg(long, short)]
    zero: bool,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    stats: Stats,
    dir: Option<String>,
    entries: u64,
    pending: u64,
    size: u64,
    max_size: u64,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let cache = global.cache()?;
    if args.zero {
        cache.zero_stats()?;
        if !global.json {
            output::note("the counts are at zero");
            return Ok(());
        }
    }
    let (stats, usage) = (cache.stats()?, cache.disk_usage()?);
    let dir = cache.dir().map(|dir| dir.to_string_lossy().into_owned());
    if global.json {
        return output::json(&Report {
            stats,
            dir,
            entries: usage.entries,
            pending: usage.pending,
            size: usage.size,
            max_size: usage.max_size,
        });
    }
    let total = stats.hits as f64 + stats.misses as f64 + stats.bypasses as f64;
    let section = |title: &str, kind, count: u64, causes: &BTreeMap<String, u64>| {
        let title = output::outcome_style(kind).apply_to(format!("{title:<20}"));
        let share = 100.0 * count as f64 / total.max(1.0);
        output::line(format_args!("{title}{count:>8}  {share:>5.1}%"));
        let mut causes = Vec::from_iter(causes);
        causes.sort_by_key(|(_, count)| Reverse(**count));
        for (cause, count) in causes {
            output::line(format_args!("  {:<18}{count:>8}", clean(cause)));
        }
    };
    let compiled = Some(("then compiled".into(), stats.hits_that_compiled)).filter(|own| own.1 > 0);
    section(
        "Hits",
        OutcomeKind::Hit,
        stats.hits,
        &compiled.into_iter().collect(),
    );
    section(
        "Misses",
        OutcomeKind::Miss,
        stats.misses,
        &stats.misses_by_cause,
    );
    section(
        "Bypasses",
        OutcomeKind::Bypass,
        stats.bypasses,
        &stats.bypasses_by_cause,
    );
    output::line("");
    fact("Time saved", human_time(stats.saved_time));
    match usage.pending {
        0 => fact("Entries", usage.entries),
        pending => fact(
            "Entries",
            format_args!("{}, and {pending} to finish", usage.entries),
        ),
    }
    fact(
        "Size",
        format_args!("{} of {}", size(usage.size), size(usage.max_size)),
    );
    fact(
        "Folder",
        dir.as_deref().unwrap_or("none: set HOME or CLSTASH_DIR"),
    );
    Ok(())
}
