//! `clstash stats`.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;

use clstash::plumbing::json;
use clstash::{DiskUsage, OutcomeKind, Stats};
use serde::Serialize;

use super::words::{fact, size};
use crate::args::Global;
use crate::output::{self, Report, clean, human_time};

/// Show hits, misses and bypasses by cause, the cache's size, and the time saved
#[derive(clap::Args)]
#[command(after_help = "Examples:
  clstash stats
  clstash stats --zero && ./my-app && clstash stats --json

--json prints hits, hits_that_compiled, misses, bypasses, failed, misses_by_cause, \
bypasses_by_cause, saved_ms, dir, entries, pending, size, max_size and unsent.")]
pub struct Args {
    /// Start the counts afresh; entries and the log stay
    #[arg(long, short)]
    zero: bool,
    /// Count only this app's entries, and its builds that are still in the log
    #[arg(long, value_name = "NAME", conflicts_with = "zero")]
    app: Option<String>,
}

#[derive(Serialize)]
struct Statistics {
    #[serde(flatten)]
    stats: Stats,
    #[serde(serialize_with = "json::optional_path")]
    dir: Option<PathBuf>,
    #[serde(flatten)]
    usage: DiskUsage,
    unsent: u64,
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
    let (mut stats, mut usage) = (cache.stats()?, cache.disk_usage()?);
    if let Some(name) = &args.app {
        let (app, pending) = (super::apps::to_show(&cache, name)?, cache.pending()?);
        let pending = pending.iter().filter(|own| app.keys.contains(&own.key));
        usage.pending = pending.count() as u64;
        (usage.entries, usage.size) = (app.programs, app.size);
        stats = cache.app_stats(&app.name)?;
    }
    output::report(&Statistics {
        stats,
        dir: cache.dir().map(Into::into),
        usage,
        unsent: cache.unsent_entries(),
    })
}

impl Report for Statistics {
    fn print(&self) {
        let Self {
            stats,
            dir,
            usage,
            unsent,
        } = self;
        let total = stats.hits as f64 + stats.misses as f64 + stats.bypasses as f64;
        let heading = |title: &str, kind, count: u64| {
            let title = output::outcome_style(kind).apply_to(format!("{title:<20}"));
            let share = 100.0 * count as f64 / total.max(1.0);
            output::line(format_args!("{title}{count:>8}  {share:>5.1}%"));
        };
        heading("Hits", OutcomeKind::Hit, stats.hits);
        print_causes(&[("then compiled".into(), stats.hits_that_compiled)].into());
        heading("Misses", OutcomeKind::Miss, stats.misses);
        print_causes(&stats.misses_by_cause);
        heading("Bypasses", OutcomeKind::Bypass, stats.bypasses);
        print_causes(&stats.bypasses_by_cause);
        output::line("");
        if stats.failed > 0 {
            fact("Failed", format_args!("{} of these builds", stats.failed));
        }
        fact("Time saved", human_time(stats.saved_time));
        match usage.pending {
            0 => fact("Entries", usage.entries),
            pending => fact(
                "Entries",
                format!("{}, and {pending} to finish", usage.entries),
            ),
        }
        if *unsent > 0 {
            fact("Uploads", format_args!("{unsent} waiting"));
        }
        fact(
            "Size",
            format!("{} of {}", size(usage.size), size(usage.max_size)),
        );
        match dir {
            Some(dir) => fact("Folder", dir.display()),
            None => fact("Folder", "none: set HOME or CLSTASH_DIR"),
        }
    }
}

/// The most frequent comes first.
fn print_causes(causes: &BTreeMap<String, u64>) {
    let mut causes = Vec::from_iter(causes.iter().filter(|(_, count)| **count > 0));
    causes.sort_by_key(|(_, count)| Reverse(**count));
    for (cause, count) in causes {
        output::line(format_args!("  {:<18}{count:>8}", clean(cause)));
    }
}
