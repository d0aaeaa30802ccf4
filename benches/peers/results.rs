//! The results of one workload on one runtime: as saved, as a table, and as a chart.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::contender::{BOOST, CLSTASH, DRIVER, PLAIN, State};
use crate::rig::chart::{Bar, Panel, times};
use crate::rig::{Workload, measurement, print_table, time};

#[derive(Serialize, Deserialize)]
pub struct Contest {
    pub runtime: String,
    pub workload: Workload,
    /// The driver and the device.
    pub platform: String,
    pub programs: usize,
    /// How many of them a cold start builds.
    pub cold_programs: usize,
    /// For each contender, clstash last: its samples in each [`State`], in milliseconds.
    pub rows: Vec<(String, [Vec<f64>; 4])>,
    /// What could not run, or ran in a way that a reader should know of.
    pub remarks: BTreeSet<String>,
}

impl Contest {
    fn title(&self, programs: usize) -> String {
        match self.workload {
            Workload::Darktable => format!("Building {programs} of darktable's programs"),
            Workload::FirstResult => "The first result of a heavy kernel".into(),
        }
    }

    /// Each contender's samples in `state`, clstash's last.
    fn samples(&self, state: State) -> impl Iterator<Item = &[f64]> {
        self.rows
            .iter()
            .map(move |(_, cells)| match &cells[state as usize][..] {
                [] => &cells[State::First as usize][..],
                measured => measured,
            })
    }

    fn medians(&self, state: State) -> Vec<f64> {
        self.samples(state).map(median).collect()
    }

    pub fn print(&self) {
        println!("## {}: {}\n", self.title(self.programs), self.platform);
        let states = [State::First, State::Upgraded, State::Empty, State::Filled];
        let row = |name: &str, [a, b, c, d]: [String; 4]| [name.to_owned(), a, b, c, d];
        let measured = self.rows.iter().enumerate().map(|(place, (name, _))| {
            let own = |state| self.samples(state).nth(place).unwrap_or_default();
            row(name, states.map(|state| cell(own(state), time)))
        });
        // Samples of one turn lie close in time, so their ratio holds on a machine that drifts.
        let against = |name: &&str| {
            let place = self.rows.iter().position(|row| row.0 == *name)?;
            let ratio = |state| {
                let all = Vec::from_iter(self.samples(state));
                let ratios = all[all.len() - 1]
                    .iter()
                    .zip(all[place])
                    .map(|(ours, theirs)| ours / theirs);
                cell(&Vec::from_iter(ratios), |ratio| format!("{ratio:.2}×"))
            };
            Some(row(&format!("clstash over {name}"), states.map(ratio)))
        };
        let rows = measured.chain([DRIVER, PLAIN, BOOST].iter().filter_map(against));
        let titles = [
            "Cache",
            "First run, to its exit",
            "After an upgrade, to its exit",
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

    pub fn panels(&self) -> [Panel; 3] {
        let cold = ("The whole process", self.cold_programs);
        let warm = ("The builds", self.programs);
        [
            (State::First, "the very first start", cold),
            (State::Upgraded, "after a driver upgrade", cold),
            (State::Empty, "warm, in a fresh container", warm),
        ]
        .map(|(state, start, (timed, programs))| Panel {
            title: format!("{}: {start}", self.title(programs)),
            subtitle: format!("{timed}, with {}", self.platform),
            bars: self.bars(state),
        })
    }

    fn bars(&self, state: State) -> Vec<Bar> {
        let medians = self.medians(state);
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
        self.rows.iter().zip(medians).map(bar).collect()
    }
}

fn median(samples: &[f64]) -> f64 {
    measurement::median(samples).unwrap_or(f64::NAN)
}

/// How many samples lie below the true median is binomial, which gives its interval by rank.
fn cell(samples: &[f64], show: fn(f64) -> String) -> String {
    let (mut sorted, count, median) = (samples.to_vec(), samples.len(), median(samples));
    match count {
        0 => return String::new(),
        1 => return format!("{} (1)", show(median)),
        _ => {}
    }
    sorted.sort_by(f64::total_cmp);
    let outside = (count as f64 / 2.0 - 0.98 * (count as f64).sqrt() - 0.5) as usize;
    let half_width = (sorted[count - 1 - outside] - sorted[outside]) / 2.0;
    format!(
        "{} ±{:.0}% ({count})",
        show(median),
        100.0 * half_width / median
    )
}
