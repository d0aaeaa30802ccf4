//! Results for people: bars in the terminal, and the panels of a chart.

use bytesize::ByteSize;
use console::Style;

use super::chart::{Bar, Panel, times};
use super::measurement::{Change, Kind, Measurement, Timing};
use crate::output::{self, Table, clean, human_ms};

const BAR_COLUMNS: usize = 20;

pub fn print(result: &Measurement) {
    let name = Style::new().bold().apply_to(clean(&result.name));
    output::line(format_args!("{name}: {}", clean(subtitle(result))));
    let mut titles = vec!["Start", ">Median", ">Spread", ">To hit", ""];
    if !result.changes.is_empty() {
        titles.insert(4, ">To saved");
    }
    let mut table = Table::new(&titles);
    let longest = result.times.values().map(|timing| timing.median_ms);
    let longest = longest.fold(0.0, f64::max);
    for (&kind, timing) in &result.times {
        let look = match kind.is_hit() {
            true => Style::new().green().bold(),
            false => Style::new(),
        };
        let bar = bar(timing.median_ms / longest);
        let cells = [
            kind.to_string(),
            human_ms(timing.median_ms),
            spread(timing),
            ratio(kind, timing),
            bar,
        ];
        let mut cells = cells.map(|cell| look.apply_to(cell).to_string()).to_vec();
        if !result.changes.is_empty() {
            let change = result.changes.iter().find(|change| change.kind == kind);
            cells.insert(4, change.map(to_saved).unwrap_or_default());
        }
        table.row(cells);
    }
    table.print();
    if let (Some(extra), Some(entry)) = (result.hit_extra_bytes, result.unpacked_entry_bytes) {
        let (extra, entry) = (ByteSize(extra.max(0) as u64), ByteSize(entry));
        output::line(format_args!(
            "A hit's peak memory is {extra} over the floor's. The entry unpacks to {entry}."
        ));
    }
    if let Some(builds) = result.builds {
        let all = builds.hits + builds.misses + builds.bypasses;
        output::line(format_args!(
            "After the warm-up run, {} of {all} builds hit.",
            builds.hits
        ));
    }
    if result.same_output == Some(true) {
        output::line("Every sample gave the same output.");
    }
}

pub fn panel(result: &Measurement) -> Panel {
    let bar = |(&kind, timing): (&Kind, &Timing)| Bar {
        label: kind.to_string(),
        value: timing.median_ms,
        caption: match ratio(kind, timing).as_str() {
            "" => human_ms(timing.median_ms),
            ratio => format!("{} ({ratio} a hit)", human_ms(timing.median_ms)),
        },
        highlighted: kind.is_hit(),
    };
    Panel {
        title: result.name.clone(),
        subtitle: subtitle(result),
        bars: result.times.iter().map(bar).collect(),
    }
}

fn subtitle(result: &Measurement) -> String {
    match (&result.device, &result.driver) {
        (Some(device), Some(driver)) => format!("{} on {device} ({driver})", result.work),
        _ => result.work.clone(),
    }
}

/// From the fastest sample to the slowest, around the median.
fn spread(timing: &Timing) -> String {
    let off = |ms: f64| (ms / timing.median_ms - 1.0).abs() * 100.0;
    match timing.min_ms < timing.max_ms {
        true => format!("-{:.0}% +{:.0}%", off(timing.min_ms), off(timing.max_ms)),
        false => String::new(),
    }
}

fn ratio(kind: Kind, timing: &Timing) -> String {
    let ratio = timing.ratio_to_hit.filter(|_| !kind.is_hit());
    ratio.map(times).unwrap_or_default()
}

fn to_saved(change: &Change) -> String {
    let look = match change.regression {
        true => Style::new().red().bold(),
        false => Style::new(),
    };
    look.apply_to(format!("{:+.0}%", change.percent))
        .to_string()
}

/// In eighths of a column, and never empty.
fn bar(share: f64) -> String {
    let eighths = ((share * (8 * BAR_COLUMNS) as f64).round() as usize).max(1);
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}
