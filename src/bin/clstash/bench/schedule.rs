//! Which samples are taken, and in what order.

use std::collections::{BTreeMap, BTreeSet};

use indicatif::ProgressBar;
use serde::{Deserialize, Serialize};

use super::measurement::{Kind, Measurement, Timing, median};

/// A kind whose first sample takes this long is not worth the full count.
const SLOW_MS: f64 = 500.0;

#[derive(clap::Args)]
#[command(next_help_heading = "Samples")]
pub struct Schedule {
    /// Measure only these kinds of start, separated by commas
    #[arg(long, value_name = "KINDS", value_delimiter = ',')]
    pub only: Vec<Kind>,
    /// How many samples to take of each kind
    #[arg(long, value_name = "N", default_value_t = 9, value_parser = count())]
    pub samples: u32,
    /// At most so many of cold, miss, and any kind that takes over half a second
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = count())]
    slow_samples: u32,
}

fn count() -> clap::builder::RangedI64ValueParser<u32> {
    clap::value_parser!(u32).range(1..=10_000)
}

#[derive(Default, Serialize, Deserialize)]
pub struct Sample {
    pub ms: f64,
    pub finish_ms: Option<f64>,
    pub peak_bytes: Option<u64>,
    /// A digest of what it computed.
    pub output: Option<String>,
}

pub struct Samples(BTreeMap<Kind, Vec<Sample>>);

impl Schedule {
    pub fn wants(&self, kind: Kind) -> bool {
        self.only.is_empty() || self.only.contains(&kind)
    }

    /// Those of `possible` that need a process of their own. Finishing is timed in that of the miss.
    pub fn kinds(&self, possible: &[Kind]) -> Vec<Kind> {
        let is_due = |&kind: &Kind| match kind {
            Kind::Miss => self.wants(Kind::Miss) || self.wants(Kind::Finish),
            kind => kind != Kind::Finish && self.wants(kind),
        };
        possible.iter().copied().filter(is_due).collect()
    }

    /// Takes the kinds in turn, forwards and backwards, so that a machine that drifts moves them
    /// all alike. The slow ones are spread evenly over the rounds.
    pub fn take(
        &self,
        kinds: &[Kind],
        bar: &ProgressBar,
        mut sample: impl FnMut(Kind) -> anyhow::Result<Sample>,
    ) -> anyhow::Result<Samples> {
        let mut taken = BTreeMap::<Kind, Vec<Sample>>::new();
        let (mut order, slow_count) = (kinds.to_vec(), self.slow_samples.min(self.samples));
        for round in 0..self.samples {
            let takes_slow = round * slow_count % self.samples < slow_count;
            for &kind in &order {
                let samples = taken.entry(kind).or_default();
                let is_slow = matches!(kind, Kind::Cold | Kind::Miss)
                    || samples.first().is_some_and(|first| first.ms > SLOW_MS);
                if takes_slow || !is_slow {
                    samples.push(sample(kind)?);
                }
            }
            order.reverse();
            bar.inc(1);
        }
        Ok(Samples(taken))
    }
}

impl Samples {
    pub fn fill(&self, result: &mut Measurement) {
        let all = || self.0.values().flatten();
        let outputs: BTreeSet<_> = all().filter_map(|sample| sample.output.clone()).collect();
        result.same_output = (!outputs.is_empty()).then_some(outputs.len() == 1);
        result.output_sha256 = outputs.first().filter(|_| outputs.len() == 1).cloned();
        let extra = |hit, floor| Some((self.peak(hit)? - self.peak(floor)?) as i64);
        result.hit_extra_bytes =
            extra(Kind::Hit, Kind::Floor).max(extra(Kind::HitLater, Kind::FloorLater));

        let finishing = (Kind::Finish, all().filter_map(|s| s.finish_ms).collect());
        let times = (self.0.iter())
            .map(|(&kind, samples)| (kind, samples.iter().map(|sample| sample.ms).collect()))
            .chain([finishing])
            .filter_map(|(kind, samples)| Some((kind, Timing::of(samples)?)));
        result.set_times(times.collect());
    }

    fn peak(&self, kind: Kind) -> Option<f64> {
        let peaks = self.0.get(&kind)?.iter().filter_map(|s| s.peak_bytes);
        median(&peaks.map(|bytes| bytes as f64).collect::<Vec<_>>())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Kind::*;

    #[test]
    fn kinds_take_turns_and_slow_ones_are_spread_out() {
        let schedule = Schedule {
            only: Vec::new(),
            samples: 4,
            slow_samples: 2,
        };
        let mut order = Vec::new();
        let sample = |kind| {
            order.push(kind);
            let ms = if kind == Plain { 900.0 } else { 1.0 };
            Ok(Sample {
                ms,
                ..Sample::default()
            })
        };
        let kinds = [Cold, Plain, Hit, Floor];
        schedule
            .take(&kinds, &ProgressBar::hidden(), sample)
            .unwrap();
        let two_rounds = [Cold, Plain, Hit, Floor, Floor, Hit];
        assert_eq!(order, two_rounds.repeat(2));
    }
}
