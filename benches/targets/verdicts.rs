//! The targets themselves. One whose figures were not measured gives no verdict.

use serde::Serialize;

use crate::Measured;
use crate::rig::chart::times;
use crate::rig::measurement::Kind::{self, *};
use crate::rig::measurement::Measurement;
use crate::rig::time;

const STATES: [(Kind, Kind, &str); 2] = [
    (Hit, Floor, "driver's cache empty"),
    (HitLater, FloorLater, "later runs"),
];

#[derive(Serialize)]
pub struct Verdict {
    measure: String,
    measured: String,
    wanted: String,
    pub holds: bool,
}

impl Verdict {
    fn new(measure: String, measured: String, wanted: impl Into<String>, holds: bool) -> Self {
        Self {
            measure,
            measured,
            wanted: wanted.into(),
            holds,
        }
    }

    pub fn row(&self) -> [String; 4] {
        let verdict = if self.holds { "holds" } else { "MISSED" };
        [&self.measure, &self.measured, &self.wanted, verdict].map(String::from)
    }
}

pub fn of(measured: &Measured) -> Vec<Verdict> {
    let (darktable, mut all) = (&measured.darktable, Vec::new());
    let total = Measurement::total(darktable);
    for ((hit, floor, state), factor) in STATES.into_iter().zip([2.5, 6.0]) {
        if measured.runtime.starts_with("pocl") {
            let measure = format!("darktable, {state}: faster than driver-warm");
            let (warm, hit) = (total.median_ms(DriverWarm), total.median_ms(hit));
            all.extend(faster(measure, warm, hit, factor));
        }
        all.extend(over_floor(darktable, hit, floor, state));
    }
    if let Some(basic) = &measured.basic {
        all.extend(on_the_gpu(basic));
    }
    if let (Some(heavy), Some(by_shape)) = (&measured.heavy, &measured.heavy_by_shape) {
        for (report, how) in [(heavy, "after a launch"), (by_shape, "with --shape")] {
            let measure = format!("heavy, finished {how}: faster than a plain binary");
            let (plain, hit) = (heavy.median_ms(Plain), report.median_ms(Hit));
            all.extend(faster(measure, plain, hit, 10.0));
        }
    }
    all.extend(measured.singles().filter_map(miss));
    all.extend(memory(measured.reports()));
    all.extend(measured.reports().filter_map(failure));
    all
}

pub fn gap(report: &Measurement, hit: Kind, floor: Kind) -> Option<f64> {
    Some(report.median_ms(hit)? - report.median_ms(floor)?)
}

/// A hit may take 0.3 ms more than the floor, and 0.5 ms more for each MiB of its entry.
fn over_floor(reports: &[Measurement], hit: Kind, floor: Kind, state: &str) -> Option<Verdict> {
    let gap_and_allowance = |report: &Measurement| {
        let mebibytes = report.unpacked_entry_bytes? as f64 / f64::from(1 << 20);
        Some((gap(report, hit, floor)?, 0.3 + 0.5 * mebibytes))
    };
    let (gaps, allowances): (Vec<_>, Vec<_>) = reports.iter().filter_map(gap_and_allowance).unzip();
    let mean = |all: &[f64]| Some(all.iter().copied().reduce(|a, b| a + b)? / all.len() as f64);
    let (gap, allowed) = (mean(&gaps)?, mean(&allowances)?);
    Some(Verdict::new(
        format!("darktable, {state}: a hit over the floor"),
        format!("{} a program", time(gap)),
        format!("at most {}", time(allowed)),
        gap <= allowed,
    ))
}

fn faster(measure: String, other: Option<f64>, hit: Option<f64>, factor: f64) -> Option<Verdict> {
    let (other, hit) = other.zip(hit)?;
    let measured = format!("{} ({} to {})", times(other / hit), time(other), time(hit));
    let wanted = format!("at least {factor}×");
    Some(Verdict::new(
        measure,
        measured,
        wanted,
        other >= hit * factor,
    ))
}

fn on_the_gpu(basic: &Measurement) -> impl Iterator<Item = Verdict> {
    let hit = basic.median_ms(Hit);
    let measure = |what: &str| format!("basic, driver's cache empty: {what}");
    let against = |kind: Kind, factor| {
        let measure = measure(&format!("faster than {kind}"));
        faster(measure, basic.median_ms(kind), hit, factor)
    };
    let near_floor = hit.zip(basic.median_ms(Floor)).map(|(hit, floor)| {
        let measured = format!("{:.2}× ({} to {})", hit / floor, time(hit), time(floor));
        let measure = measure("a hit to the floor");
        Verdict::new(measure, measured, "at most 1.15×", hit <= 1.15 * floor)
    });
    let all = [near_floor, against(Plain, 200.0), against(DriverWarm, 1.0)];
    all.into_iter().flatten()
}

fn miss(report: &Measurement) -> Option<Verdict> {
    let ratio = report.median_ms(Miss)? / report.median_ms(Cold)?;
    let finish = time(report.median_ms(Finish)?);
    let measure = format!(
        "{}, {}: a miss to an uncached build",
        report.name, report.work
    );
    let measured = format!("{ratio:.3}×; finishing later takes {finish}");
    Some(Verdict::new(
        measure,
        measured,
        "at most 1.05×",
        ratio <= 1.05,
    ))
}

/// The program that comes nearest to its allowance.
fn memory<'a>(reports: impl Iterator<Item = &'a Measurement>) -> Option<Verdict> {
    let uses = reports.filter_map(|report| {
        let allowed = 2 * report.unpacked_entry_bytes? + (2 << 20);
        let extra = report.hit_extra_bytes?;
        Some((extra as f64 / allowed as f64, extra, allowed, &report.name))
    });
    let (share, extra, allowed, name) = uses.max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(Verdict::new(
        "extra peak memory of a hit, at worst".into(),
        format!("{name}: {} of {} KiB", extra / 1024, allowed / 1024),
        "2× the entry + 2 MiB",
        share <= 1.0,
    ))
}

fn failure(report: &Measurement) -> Option<Verdict> {
    let cause = report.error.as_ref()?.lines().next().unwrap_or_default();
    Some(Verdict::new(
        report.name.clone(),
        cause.into(),
        "runs",
        false,
    ))
}
