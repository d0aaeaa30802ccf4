//! `clstash gc` and `clstash clear`.

use std::time::Duration;

use anyhow::bail;
use clap::builder::NonEmptyStringValueParser;
use clstash::{Cache, Collected, EntryInfo, GcRules};
use serde::Serialize;

use super::words::{self, label, size};
use super::{times, workers};
use crate::args::Global;
use crate::output::{self, Report};

/// Remove entries by size, by age, or because their driver is gone
#[derive(clap::Args)]
#[command(after_help = "Examples:
  clstash gc --max-size 500MiB --older-than 30d
  clstash gc --absent-drivers --dry-run

With no rule, it removes the least recently used entries that are past the cache's cap.

--json prints removed, freed and dry_run, and for what is left entries, pending, size and \
max_size.")]
pub struct Args {
    /// Remove the least recently used until the rest fit
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_size: Option<u64>,
    /// Remove what was last used longer ago than this, such as 12h or 30d
    #[arg(long, value_name = "AGE", value_parser = parse_age)]
    older_than: Option<Duration>,
    /// Remove what was built on this machine by a driver that has since been removed or upgraded
    #[arg(long)]
    absent_drivers: bool,
    /// Remove only entries that no app but this one uses; --max-size is then for this app's
    #[arg(long, value_name = "NAME")]
    app: Option<String>,
    /// List what would go, and remove nothing
    #[arg(long, short = 'n')]
    dry_run: bool,
}

/// Remove some entries, or all; statistics and the log stay
#[derive(clap::Args)]
#[command(after_help = "Examples:
  clstash clear 3f2a9c
  clstash clear --name blur --dry-run
  clstash clear --app blur.py
  clstash clear --all

--json prints the fields of `clstash gc`.")]
pub struct ClearArgs {
    /// Remove these; keys may be abbreviated
    #[arg(value_name = "KEY", conflicts_with_all = ["name", "driver"])]
    keys: Vec<String>,
    /// Remove the programs whose name contains this
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    name: Option<String>,
    /// Remove what was built by a driver whose platform or version contains this
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    driver: Option<String>,
    /// Remove this app's record, and its entries that no other app uses
    #[arg(long, value_name = "NAME", conflicts_with_all = ["keys", "name", "driver", "all"])]
    app: Option<String>,
    /// Remove every entry
    #[arg(long, conflicts_with_all = ["keys", "name", "driver"])]
    all: bool,
    /// List what would go, and remove nothing
    #[arg(long, short = 'n')]
    dry_run: bool,
}

impl ClearArgs {
    fn picks(&self, entry: &EntryInfo) -> bool {
        let contains = |text: &str, part: &Option<String>| {
            let part = part.as_deref().unwrap_or_default();
            text.to_lowercase().contains(&part.to_lowercase())
        };
        contains(&entry.name, &self.name)
            && (contains(&entry.platform, &self.driver)
                || contains(&entry.driver_version, &self.driver))
    }
}

#[derive(Serialize)]
struct Removal {
    #[serde(flatten)]
    collected: Collected,
    dry_run: bool,
}

/// A bare number is refused: taken as bytes, `500` would empty the cache.
fn parse_size(text: &str) -> Result<u64, &'static str> {
    let has_unit = text.trim() == "0" || text.trim_end().ends_with(char::is_alphabetic);
    let size = clstash::plumbing::parse_size(text)
        .ok()
        .filter(|_| has_unit);
    size.ok_or("write a number and a unit, such as 500MiB or 2GiB")
}

/// `6m` is refused: if months were meant, minutes would empty the cache.
fn parse_age(text: &str) -> Result<Duration, String> {
    match text.trim().strip_suffix(['m', 'M']).map(str::trim) {
        Some(number) if number.parse::<f64>().is_ok() => Err(format!(
            "write {number}min for minutes, or {number}mo for months"
        )),
        _ => times::parse_age(text),
    }
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let cache = global.cache()?;
    let rules = GcRules::default()
        .absent_drivers(args.absent_drivers)
        .dry_run(args.dry_run);
    let rules = args.app.into_iter().fold(rules, GcRules::app);
    let rules = args.max_size.into_iter().fold(rules, GcRules::max_size);
    let collected = cache.gc(&args.older_than.into_iter().fold(rules, GcRules::max_age))?;
    list_and_tell(&cache, collected, args.dry_run, global)
}

fn list_and_tell(
    cache: &Cache,
    collected: Collected,
    dry_run: bool,
    global: &Global,
) -> anyhow::Result<()> {
    if dry_run && !global.json {
        let mut entries = cache.entries()?;
        entries.retain(|entry| collected.removed.binary_search(&entry.key).is_ok());
        output::table(&entries);
    }
    tell(collected, dry_run)
}

pub fn clear(args: ClearArgs, global: &Global) -> anyhow::Result<()> {
    if let Some(app) = &args.app {
        let cache = global.cache()?;
        let collected = cache.clear_app(app, args.dry_run)?;
        return list_and_tell(&cache, collected, args.dry_run, global);
    }
    // A list of keys that a script left empty must not mean every key.
    if args.keys.is_empty() && args.name.is_none() && args.driver.is_none() && !args.all {
        let help =
            "say what to remove: keys, --app, --name, --driver or --all; nothing was removed";
        return Err(output::Usage(help.into()).into());
    }
    let cache = global.cache()?;
    if args.all && !args.dry_run {
        return tell(cache.clear()?, false);
    }
    let mut entries = match args.keys.is_empty() {
        true => cache.entries()?,
        false => workers::named(&cache, &args.keys)?,
    };
    entries.retain(|entry| args.picks(entry));
    if let Some(entry) = entries.iter().find(|entry| entry.read_only) {
        bail!(
            "{} lies in a read-only tier; nothing was removed",
            label(entry)
        );
    }
    if args.dry_run && !global.json {
        output::table(&entries);
    }
    let keys = Vec::from_iter(entries.iter().map(|entry| entry.key));
    let collected = cache.remove_entries(&keys, args.dry_run)?;
    // A driver's entries are cleared after an upgrade, which is when records are needed most.
    if !args.dry_run && args.driver.is_none() {
        cache.forget(&keys)?;
    }
    tell(collected, args.dry_run)
}

fn tell(collected: Collected, dry_run: bool) -> anyhow::Result<()> {
    output::report(&Removal { collected, dry_run })
}

impl Report for Removal {
    fn print(&self) {
        let Collected {
            removed,
            freed,
            kept,
            ..
        } = &self.collected;
        let verb = if self.dry_run {
            "Would remove"
        } else {
            "Removed"
        };
        output::line(format_args!(
            "{} {} ({}), leaving {} ({})",
            console::style(verb).green().bold(),
            words::entries(removed.len()),
            size(*freed),
            kept.entries,
            size(kept.size),
        ));
    }
}
