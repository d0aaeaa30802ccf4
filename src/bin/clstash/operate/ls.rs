//! `clstash ls`.

use std::cmp::Reverse;

use clstash::{EntryInfo, EntryState, Key, Shape};
use console::style;
use serde::Serialize;

use super::times;
use super::words::{self, short, size};
use crate::args::Global;
use crate::output::{self, Table, clean};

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

/// An entry in JSON.
#[derive(Serialize)]
pub struct Row<'a> {
    key: Key,
    name: &'a str,
    state: Option<EntryState>,
    damage: Option<&'a str>,
    note: Option<&'a str>,
    shapes: &'a [Shape],
    platform: &'a str,
    devices: &'a [String],
    driver_version: &'a str,
    compile_ms: f64,
    path: Option<String>,
    size: u64,
    used: Option<f64>,
    read_only: bool,
}

impl<'a> Row<'a> {
    pub fn of(entry: &'a EntryInfo) -> Self {
        Self {
            key: entry.key,
            name: &entry.name,
            state: entry.state,
            damage: entry.damage.as_deref(),
            note: entry.note.as_deref(),
            shapes: &entry.shapes,
            platform: &entry.platform,
            devices: &entry.devices,
            driver_version: &entry.driver_version,
            compile_ms: output::milliseconds(entry.compile_time),
            path: entry
                .path
                .as_ref()
                .map(|path| path.to_string_lossy().into_owned()),
            size: entry.size,
            used: entry.used.map(times::seconds),
            read_only: entry.read_only,
        }
    }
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
    match args.sort {
        Order::Used => entries.sort_by_key(|entry| Reverse(entry.used)),
        Order::Size => entries.sort_by_key(|entry| Reverse(entry.size)),
        Order::Name => entries.sort_by(|a, b| a.name.cmp(&b.name)),
        Order::Key => entries.sort_by_key(|entry| entry.key),
    }
    if global.json {
        return entries
            .iter()
            .try_for_each(|entry| output::json(&Row::of(entry)));
    }
    print(&entries);
    let total = size(entries.iter().map(|entry| entry.size).sum());
    if entries.is_empty() || console::user_attended() {
        output::note(format_args!("{}, {total}", words::entries(entries.len())));
    }
    Ok(())
}

pub fn print(entries: &[EntryInfo]) {
    if entries.is_empty() {
        return;
    }
    let mut table = Table::new(&[
        "Key", "Program", "State", ">Size", ">Used", "Driver", "Device",
    ]);
    for entry in entries {
        table.row([
            short(entry.key),
            clean(&entry.name),
            state(entry),
            entry
                .path
                .as_ref()
                .map(|_| size(entry.size))
                .unwrap_or_default(),
            entry.used.map(times::ago).unwrap_or_default(),
            clean(&entry.driver_version),
            clean(entry.devices.join(", ")),
        ]);
    }
    table.print();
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
