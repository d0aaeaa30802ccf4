//! The results: what `--json` prints, `--save` writes and `--compare` reads.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// One way for a program to start. The order is that of the output, and it prints as its label there.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    /// A source build, with the driver's cache empty
    Cold,
    /// A build that clstash has to compile, with the driver's cache empty
    #[strum(to_string = "clstash miss")]
    Miss,
    /// What finishing the entry costs after that miss
    #[strum(to_string = "finishing after it")]
    Finish,
    /// A source build, with the driver's cache filled
    DriverWarm,
    /// The binary from straight after a build, with the driver's cache empty
    #[strum(to_string = "plain binary")]
    Plain,
    /// The same, with the driver's cache as the first run left it
    #[strum(to_string = "plain binary, later")]
    PlainLater,
    /// A hit in clstash, with the driver's cache empty
    #[strum(to_string = "clstash hit")]
    Hit,
    /// The same, with the driver's cache as the first run left it
    #[strum(to_string = "clstash hit, later")]
    HitLater,
    /// Final code that is already in memory, with the driver's cache empty
    Floor,
    /// The same, with the driver's cache as the first run left it
    #[strum(to_string = "floor, later")]
    FloorLater,
}

impl Kind {
    /// Whether its samples find the driver's cache as an earlier one left it.
    pub fn is_warm(self) -> bool {
        use Kind::*;
        matches!(self, DriverWarm | PlainLater | HitLater | FloorLater)
    }

    pub fn is_hit(self) -> bool {
        matches!(self, Self::Hit | Self::HitLater)
    }
}

/// The results for one program on one device, or for one app.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Measurement {
    /// The program's name, or the app's command line.
    pub name: String,
    /// `build`, `first result of KERNEL` or `whole process`.
    pub work: String,
    /// An app picks its own device.
    pub device: Option<String>,
    pub driver: Option<String>,
    /// Whether every sample is known to have had a driver's cache of its own.
    pub isolated: bool,
    pub times: BTreeMap<Kind, Timing>,
    /// Whether all samples gave the same bytes. `None` if nothing was run.
    pub same_output: Option<bool>,
    pub output_sha256: Option<String>,
    /// A hit's peak resident memory, less the floor's.
    pub hit_extra_bytes: Option<i64>,
    pub unpacked_entry_bytes: Option<u64>,
    /// The entry, if it outlives the command.
    pub entry: Option<PathBuf>,
    /// What an app's builds were in its worst run through clstash, after the warm-up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub builds: Option<Builds>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Change>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Builds {
    pub hits: u64,
    pub misses: u64,
    pub bypasses: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Timing {
    pub median_ms: f64,
    pub min_ms: f64,
    pub max_ms: f64,
    /// The median as a multiple of a hit's, with the driver's cache in the same state.
    pub ratio_to_hit: Option<f64>,
    /// In the order in which they were taken.
    pub samples_ms: Vec<f64>,
}

/// One kind of start against a saved run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub kind: Kind,
    pub saved_ms: f64,
    pub percent: f64,
    pub regression: bool,
}

impl Timing {
    /// `None` without samples.
    pub fn of(samples_ms: Vec<f64>) -> Option<Self> {
        Some(Self {
            median_ms: median(&samples_ms)?,
            min_ms: samples_ms.iter().copied().reduce(f64::min)?,
            max_ms: samples_ms.iter().copied().reduce(f64::max)?,
            ratio_to_hit: None,
            samples_ms,
        })
    }
}

pub fn median(values: &[f64]) -> Option<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let upper = sorted.get(sorted.len() / 2)?;
    Some((sorted[(sorted.len() - 1) / 2] + upper) / 2.0)
}

impl Measurement {
    pub fn median_ms(&self, kind: Kind) -> Option<f64> {
        Some(self.times.get(&kind)?.median_ms)
    }

    /// Takes `times`, and works out their ratios.
    pub fn set_times(&mut self, times: BTreeMap<Kind, Timing>) {
        self.times = times;
        let (first, later) = (self.median_ms(Kind::Hit), self.median_ms(Kind::HitLater));
        for (kind, timing) in &mut self.times {
            let hit = if kind.is_warm() { later } else { first };
            timing.ratio_to_hit = hit.map(|hit| timing.median_ms / hit);
        }
    }

    /// Fills in `changes` for each kind that `saved` has too. The driver may differ, since an
    /// upgrade is one of the things to compare.
    pub fn compare(&mut self, saved: &[Self], tolerance_percent: f64) {
        let is_same = |own: &&Self| {
            (&own.name, &own.work, &own.device) == (&self.name, &self.work, &self.device)
        };
        let saved = saved.iter().rfind(is_same);
        let changes = self.times.iter().filter_map(|(&kind, timing)| {
            let saved_ms = saved?.median_ms(kind).filter(|&ms| ms > 0.0)?;
            let percent = (timing.median_ms / saved_ms - 1.0) * 100.0;
            Some(Change {
                kind,
                saved_ms,
                percent,
                // One unlucky sample is no regression, so even the fastest must be slower.
                regression: percent > tolerance_percent && timing.min_ms > saved_ms,
            })
        });
        self.changes = changes.collect();
    }

    /// The sums over those of `all` that did not fail, which are all of one device.
    pub fn total(all: &[Self]) -> Self {
        let sound: Vec<_> = all.iter().filter(|r| r.error.is_none()).collect();
        let mut sums = BTreeMap::<Kind, Timing>::new();
        for (&kind, timing) in sound.iter().flat_map(|own| &own.times) {
            let add = |sum: &mut Timing| {
                sum.median_ms += timing.median_ms;
                sum.min_ms += timing.min_ms;
                sum.max_ms += timing.max_ms;
                sum.samples_ms.clear();
            };
            sums.entry(kind)
                .and_modify(add)
                .or_insert_with(|| timing.clone());
        }
        let first = all.first().cloned().unwrap_or_default();
        let mut total = Self {
            name: format!("sum of {} programs", sound.len()),
            work: first.work,
            device: first.device,
            driver: first.driver,
            isolated: first.isolated,
            ..Self::default()
        };
        total.set_times(sums);
        total
    }
}
