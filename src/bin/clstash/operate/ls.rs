//! `clstash ls`.

use std::cmp::Reverse;

use clstash::{EntryInfo, EntryState};
use console::style;

use super::times;
use super::words::{short, size};
use crate::args::Global;
use crate::output::{self, Row, clean, count};

/// A row names this many shapes, and counts the rest.
const MOST_SHAPES: usize = 3;

/// List the entries
#[derive(clap::Args)]
#[command(after_help = "Examples:
  clstash ls
  clstash ls blur --sort size
  clstash ls --all --json

It reads only the start of each entry; `clstash verify` finds damage further in.

--json prints key, name, state, damage, note, shapes, platform, devices, driver_version, \
compile_ms, path, size, used and read_only.")]
pub struct Args {
    /// Only programs whose name contains this
    #[arg(value_name = "TEXT")]
    name: Option<String>,
    /// Only the entries of this app, as `clstash apps` names it
    #[arg(long, value_name = "NAME")]
    app: Option<String>,
    /// Also list read-only folders and bundles
    #[arg(long, short)]
    all: bool,
    /// The order of the rows
    #[arg(long, value_enum, default_value = "used")]
    sort: Order,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Order {
    /// Most recently used first
    Used,
    /// Largest first
    Size,
    Name,
    Key,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let cache = global.cache()?;
    let mut entries = if args.all {
        cache.all_entries()?
    } else {
        cache.entries()?
    };
    if let Some(part) = args.name.map(|part| part.to_lowercase()) {
        entries.retain(|entry| entry.name.to_lowercase().contains(&part));
    }
    if let Some(name) = &args.app {
        let app = super::apps::to_show(&cache, name)?;
        entries.retain(|entry| app.keys.contains(&entry.key));
    }
    match args.sort {
        Order::Used => entries.sort_by_key(|entry| Reverse(entry.used)),
        Order::Size => entries.sort_by_key(|entry| Reverse(entry.size)),
        Order::Name => entries.sort_by(|a, b| a.name.cmp(&b.name)),
        Order::Key => entries.sort_by_key(|entry| entry.key),
    }
    output::list(&entries)?;
    let total = size(entries.iter().map(|entry| entry.size).sum());
    if !global.json && (entries.is_empty() || console::user_attended()) {
        output::note(format_args!("{}, {total}", count(entries.len(), "entry")));
    }
    Ok(())
}

impl Row for EntryInfo {
    const TITLES: &[&str] = &[
        "Key", "Program", "State", ">Size", ">Used", "Driver", "Device",
    ];

    fn cells(&self) -> impl IntoIterator<Item = String> {
        let file_size = self.path.as_ref().map(|_| size(self.size));
        [
            short(self.key),
            clean(&self.name),
            state(self),
            file_size.unwrap_or_default(),
            self.used.map(times::ago).unwrap_or_default(),
            clean(&self.driver_version),
            clean(self.devices.join(", ")),
        ]
    }
}

fn state(entry: &EntryInfo) -> String {
    let mut text = match entry.state {
        None => style("damaged").red().to_string(),
        Some(state @ EntryState::Finished) => state.to_string(),
        Some(state) => style(state).yellow().to_string(),
    };
    for shape in entry.shapes.iter().take(MOST_SHAPES) {
        text += &format!(" {shape}");
    }
    if entry.shapes.len() > MOST_SHAPES {
        text += &format!(" +{}", entry.shapes.len() - MOST_SHAPES);
    }
    if entry.read_only {
        text += " (read-only)";
    }
    text
}
