//! `clstash gc` and `clstash clear`.

use std::time::Duration;

use anyhow::bail;
use bytesize::ByteSize;
use clstash::{Cache, DiskUsage, GcRules, Key};
use serde::Serialize;

use super::words::{self, label, size};
use super::{times, workers};
use crate::args::Global;
use crate::output;

/// Remove entries by size, by age, or because their driver is no longer here
#[derive(clap::Args)]
#[command(after_help = "Examples:
  clstash gc --max-size 500MiB --older-than 30d
  clstash gc --absent-drivers --dry-run

Do not use --absent-drivers on a folder that other kinds of machine share.

--json prints removed, freed and dry_run, and for what is left entries, pending and size.")]
pub struct Args {
    /// Remove the least recently used until the rest fit [default: the cache's cap]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_size: Option<u64>,
    /// Remove what was last used longer ago than this, such as 12h or 30d
    #[arg(long, value_name = "AGE", value_parser = times::parse_age)]
    older_than: Option<Duration>,
    /// Remove what was built by a driver, or a release of one, that is no longer here
    #[arg(long)]
    absent_drivers: bool,
    /// List what would go, and remove nothing
    #[arg(long, short = 'n')]
    dry_run: bool,
}

/// Remove every entry, or those named; statistics and the log stay
#[derive(clap::Args)]
#[command(after_help = "Examples:
  clstash clear
  clstash clear 3f2a9c

--json prints the fields of `clstash gc`.")]
pub struct ClearArgs {
    /// Remove only these; keys may be abbreviated
    #[arg(value_name = "KEY")]
    keys: Vec<String>,
}

#[derive(Serialize)]
struct Report<'a> {
    removed: &'a [Key],
    freed: u64,
    entries: u64,
    pending: u64,
    size: u64,
    dry_run: bool,
}

/// A bare number is refused: taken as bytes, `500` would empty the cache.
fn parse_size(text: &str) -> Result<u64, &'static str> {
    let has_unit = text.trim() == "0" || text.trim_end().ends_with(char::is_alphabetic);
    let size = text.trim().parse::<ByteSize>().ok().filter(|_| has_unit);
    size.map(|size| size.0)
        .ok_or("write a number and a unit, such as 500MiB or 2GiB")
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let cache = global.cache()?;
    let rules = GcRules::default()
        .absent_drivers(args.absent_drivers)
        .dry_run(args.dry_run);
    let rules = args.max_size.into_iter().fold(rules, GcRules::max_size);
    let collected = cache.gc(&args.older_than.into_iter().fold(rules, GcRules::max_age))?;
    if args.dry_run && !global.json {
        let mut entries = cache.entries()?;
        entries.retain(|entry| collected.removed.binary_search(&entry.key).is_ok());
        output::table(&entries);
    }
    tell(
        &collected.removed,
        collected.freed,
        collected.kept,
        args.dry_run,
        global,
    )
}

pub fn clear(args: ClearArgs, global: &Global) -> anyhow::Result<()> {
    let cache = global.cache()?;
    if !args.keys.is_empty() {
        return remove_named(&cache, &args.keys, global);
    }
    let collected = cache.clear()?;
    tell(
        &collected.removed,
        collected.freed,
        collected.kept,
        false,
        global,
    )
}

fn remove_named(cache: &Cache, keys: &[String], global: &Global) -> anyhow::Result<()> {
    let entries = workers::named(cache, keys)?;
    if let Some(entry) = entries.iter().find(|entry| entry.read_only) {
        bail!(
            "{} lies in a read-only tier; nothing was removed",
            label(entry)
        );
    }
    let (mut removed, mut freed) = (Vec::new(), 0);
    for entry in entries {
        if cache.remove_entry(entry.key)? {
            removed.push(entry.key);
            freed += entry.size;
        }
    }
    tell(&removed, freed, cache.disk_usage()?, false, global)
}

fn tell(
    removed: &[Key],
    freed: u64,
    kept: DiskUsage,
    dry_run: bool,
    global: &Global,
) -> anyhow::Result<()> {
    if global.json {
        let DiskUsage {
            entries,
            pending,
            size,
            ..
        } = kept;
        return output::json(&Report {
            removed,
            freed,
            entries,
            pending,
            size,
            dry_run,
        });
    }
    output::line(format_args!(
        "{} {} ({}), leaving {} ({})",
        console::style(if dry_run { "Would remove" } else { "Removed" })
            .green()
            .bold(),
        words::entries(removed.len()),
        size(freed),
        kept.entries,
        size(kept.size),
    ));
    Ok(())
}
