//! The results of one workload on one runtime: as saved, as a table, and as a chart.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::contender::{CLSTASH, State};
use crate::rig::chart::{Bar, Panel, times};
use crate::rig::{Workload, measurement, print_table, time};

#[derive(Serialize, Deserialize)]
pub struct Contest {
    pub runtime: String,
    pub workload: Workload,
    /// The driver and the device.
    pub platform: String,
    pub programs: usize,
    /// For each contender, clstash last: its samples in each [`State`], in milliseconds.
    pub rows: Vec<(String, [Vec<f64>; 3])>,
    /// What could not run, or ran in a way that a reader should know of.
    pub remarks: BTreeSet<String>,
}

impl Contest {
    fn title(&self) -> String {
        match self.workload {
            Workload::Darktable => format!("Building {} of darktable's programs", self.programs),
            Workload::FirstResult => "The first result of a heavy kernel".into(),
        }
    }

    /// Each contender's median in `state`, clstash's last.
    fn medians(&self, state: usize) -> Vec<f64> {
        self.rows
            .iter()
            .map(|(_, cells)| median(&cells[state]))
            .collect()
    }

    pub fn print(&self) {
        println!("## {}: {}\n", self.title(), self.platform);
        let row = |name: &str, [a, b, c]: [String; 3]| [name.to_owned(), a, b, c];
        let measured = self
            .rows
            .iter()
            .map(|(name, cells)| row(name, cells.each_ref().map(|c| cell(c))));
        let against_fastest = [0, 1, 2].map(|state| {
            let mut peers = self.medians(state);
            let ours = peers.pop().unwrap_or(f64::NAN);
            let fastest = peers.into_iter().fold(f64::INFINITY, f64::min);
            format!("{:.2}×", ours / fastest)
        });
        let rows = measured.chain([row("clstash over the fastest other", against_fastest)]);
        let titles = [
            "Cache",
            "First run, to its exit",
            "Driver's cache empty",
            "Filled",
        ];
        print_table(titles, &Vec::from_iter(rows));
        println!(
            "- Medians, ± their 95% interval (the range, of fewer than 9 samples), and the count"
        );
        for remark in &self.remarks {
            println!("- {remark}");
        }
        println!();
    }

    /// With the driver's cache empty, as in a fresh container.
    pub fn panel(&self) -> Panel {
        let medians = self.medians(State::Empty as usize);
        let ours = medians.last().copied().unwrap_or(f64::NAN);
        let bar = |((name, _), ms): (&(String, _), f64)| Bar {
            label: name.clone(),
            value: ms,
            caption: match name.as_str() {
                CLSTASH => time(ms),
                _ => format!("{} ({})", time(ms), times(ms / ours)),
            },
            highlighted: name == CLSTASH,
        };
        let mut bars: Vec<_> = self.rows.iter().zip(medians).map(bar).collect();
        bars.sort_by(|a, b| b.value.total_cmp(&a.value));
        Panel {
            title: format!("{}, with the driver's cache empty", self.title()),
            subtitle: self.platform.clone(),
            bars,
        }
    }
}

fn median(samples: &[f64]) -> f64 {
    measurement::median(samples).unwrap_or(f64::NAN)
}

/// How many samples lie below the true median is binomial, which gives its interval by rank.
fn cell(samples: &[f64]) -> String {
    let (mut sorted, count, median) = (samples.to_vec(), samples.len(), median(samples));
    if count < 2 {
        return format!("{} ({count})", time(median));
    }
    sorted.sort_by(f64::total_cmp);
    let outside = (count as f64 / 2.0 - 0.98 * (count as f64).sqrt() - 0.5) as usize;
    let half_width = (sorted[count - 1 - outside] - sorted[outside]) / 2.0;
    format!(
        "{} ±{:.0}% ({count})",
        time(median),
        100.0 * half_width / median
    )
}
