//! The results of one workload on one runtime: as saved, as a table, and as a chart.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::peer::Peer;
use crate::rig::chart::{Bar, Panel, times};
use crate::rig::report::{Kind, Report, Timing};
use crate::rig::{Workload, print_table, time};

const DRIVER: &str = "the driver's cache alone";
const PLAIN: &str = "a plain binary";
const CLSTASH: &str = "clstash";
const ORDER: [&str; 5] = [DRIVER, Peer::PYOPENCL, Peer::BOOST, PLAIN, CLSTASH];

/// Runs differ by about this much, so a smaller lead is called level.
const NOISE: f64 = 1.1;

#[derive(Serialize, Deserialize)]
pub struct Contest {
    pub runtime: String,
    pub workload: Workload,
    /// The driver and the device.
    pub platform: String,
    /// By program, then by cache: the times with the driver's cache empty, and filled.
    pub programs: BTreeMap<String, BTreeMap<String, [Timing; 2]>>,
    /// What could not run, or ran in a way that a reader should know of.
    pub remarks: BTreeSet<String>,
}

impl Contest {
    pub fn add(&mut self, program: &str, cache: &str, timings: [Timing; 2]) {
        let caches = self.programs.entry(program.into()).or_default();
        caches.insert(cache.into(), timings);
    }

    /// Adds the three that `clstash bench` measures.
    pub fn add_report(&mut self, report: &Report) {
        for (cache, empty, filled) in [
            (DRIVER, Kind::Cold, Kind::DriverWarm),
            (PLAIN, Kind::Plain, Kind::PlainLater),
            (CLSTASH, Kind::Hit, Kind::HitLater),
        ] {
            let timings = [empty, filled].map(|kind| report.times[&kind].clone());
            self.add(&report.name, cache, timings);
        }
    }

    /// The number of programs that every cache ran, and each cache's sums over those.
    fn sums(&self) -> (usize, Vec<(&'static str, [f64; 2])>) {
        let ran = |cache: &&str| self.programs.values().any(|all| all.contains_key(*cache));
        let caches: Vec<_> = ORDER.into_iter().filter(ran).collect();
        let common = || {
            self.programs
                .values()
                .filter(|all| all.len() == caches.len())
        };
        let sum = |cache: &str, state: usize| common().map(|all| all[cache][state].median_ms).sum();
        let sums = caches
            .iter()
            .map(|&cache| (cache, [0, 1].map(|s| sum(cache, s))));
        (common().count(), sums.collect())
    }

    fn title(&self, count: usize) -> String {
        match self.workload {
            Workload::Darktable => format!("Building {count} of darktable's programs"),
            Workload::FirstResult => "The first result of a heavy kernel".into(),
        }
    }

    pub fn print(&self) {
        let (count, sums) = self.sums();
        println!("## {}: {}\n", self.title(count), self.platform);
        if let Some(&(_, ours)) = sums.last() {
            let row = |&(cache, sums): &(&str, [f64; 2])| {
                let verdict = |state: usize| match cache {
                    CLSTASH => String::new(),
                    _ => verdict(sums[state], ours[state]),
                };
                [
                    cache.into(),
                    time(sums[0]),
                    verdict(0),
                    time(sums[1]),
                    verdict(1),
                ]
            };
            let titles = [
                "Cache",
                "Driver's cache empty",
                "clstash is",
                "Filled",
                "clstash is",
            ];
            print_table(titles, &sums.iter().map(row).collect::<Vec<_>>());
        }
        for remark in &self.remarks {
            println!("- {remark}");
        }
        if !self.remarks.is_empty() {
            println!();
        }
    }

    /// With the driver's cache empty, as in a fresh container.
    pub fn panel(&self) -> Panel {
        let (count, sums) = self.sums();
        let ours = sums.last().map_or(f64::NAN, |(_, sums)| sums[0]);
        let bar = |&(cache, [ms, _]): &(&str, [f64; 2])| Bar {
            label: cache.into(),
            value: ms,
            caption: match cache {
                CLSTASH => time(ms),
                _ => format!("{} ({})", time(ms), times(ms / ours)),
            },
            highlighted: cache == CLSTASH,
        };
        Panel {
            title: self.title(count),
            subtitle: format!(
                "{}, in a new process with the driver's cache empty",
                self.platform
            ),
            bars: sums.iter().map(bar).collect(),
        }
    }
}

fn verdict(theirs: f64, ours: f64) -> String {
    match theirs / ours {
        ratio if ratio > NOISE => format!("{} faster", times(ratio)),
        ratio if ratio < 1.0 / NOISE => format!("{} slower", times(1.0 / ratio)),
        ratio => format!("level ({})", times(ratio)),
    }
}
