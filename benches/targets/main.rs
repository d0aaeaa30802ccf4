//! The speed and memory targets, measured with `clstash bench`. Exits with 1 if one is missed.
//!
//! `cargo bench --bench targets -- --help`

#[path = "../rig/mod.rs"]
mod rig;
mod verdicts;

use std::process::ExitCode;

use clap::Parser;
use serde::Serialize;

use rig::measurement::{Kind, Measurement};
use rig::{HEAVY, HEAVY_GROUP, Rig, Runtime, Workload, print_table, time};
use verdicts::Verdict;

/// Check clstash's speed and memory targets
#[derive(Parser)]
struct Args {
    #[command(flatten)]
    rig: Rig,
}

/// A small program, where a miss's fixed costs show most.
const BLUR: &str = "fixtures/blur.cl";
const BLUR_LAUNCH: &str = "--kernel blur --global 64x64 --local 8x8 \
                           --arg buffer:4096 --arg buffer:4096 --arg int:64 --arg int:64";

#[derive(Default, Serialize)]
struct Measured {
    runtime: String,
    darktable: Vec<Measurement>,
    /// On a GPU: darktable's largest program, with the slow kinds of start too.
    basic: Option<Measurement>,
    heavy: Option<Measurement>,
    /// On PoCL: finished by `--shape`, with no launch.
    heavy_by_shape: Option<Measurement>,
    blur: Option<Measurement>,
    verdicts: Vec<Verdict>,
}

fn main() -> anyhow::Result<ExitCode> {
    if rig::is_run_as_test() {
        return Ok(ExitCode::SUCCESS);
    }
    let (rig, mut all) = (Args::parse().rig, Vec::new());
    for runtime in rig.runtimes()? {
        let mut measured = measure(&rig, &runtime)?;
        if !rig.prime_only {
            measured.verdicts = verdicts::of(&measured);
            print(&measured);
            all.push(measured);
            rig.save("targets", &all)?;
        }
    }
    let mut verdicts = all.iter().flat_map(|measured| &measured.verdicts);
    Ok(u8::from(verdicts.any(|verdict| !verdict.holds)).into())
}

fn measure(rig: &Rig, runtime: &Runtime) -> anyhow::Result<Measured> {
    let counts = rig.counts(rig.slow_samples);
    let one = |file: &std::path::Path, flags: String| {
        anyhow::Ok(rig.bench(runtime, &[file], &flags)?.pop())
    };
    let mut measured = Measured {
        runtime: runtime.name.clone(),
        ..Measured::default()
    };
    let is_pocl = runtime.name.starts_with("pocl");
    if rig.wants(Workload::Darktable) {
        let (files, warm) = (rig.darktable()?, if is_pocl { ",driver-warm" } else { "" });
        let flags = format!("{counts} --only hit,hit-later,floor,floor-later{warm}");
        measured.darktable = rig.bench(runtime, &files, &flags)?;
        let basic = files.iter().find(|file| rig::stem(file) == "basic");
        if let Some(basic) = basic.filter(|_| runtime.name == "nvidia") {
            let kinds = "cold,miss,finish,driver-warm,plain,hit,floor";
            measured.basic = one(basic, format!("{counts} --only {kinds}"))?;
        }
    }
    if rig.wants(Workload::FirstResult) {
        let launch = rig::heavy_launch();
        let kinds = "cold,miss,finish,driver-warm,plain,hit,floor";
        measured.heavy = one(HEAVY.as_ref(), format!("{counts} {launch} --only {kinds}"))?;
        if is_pocl {
            let flags = format!("{counts} {launch} --shape {HEAVY_GROUP} --only hit");
            measured.heavy_by_shape = one(HEAVY.as_ref(), flags)?;
        }
        let counts = rig.counts(rig.samples);
        let flags = format!("{counts} {BLUR_LAUNCH} --only cold,miss,finish");
        measured.blur = one(BLUR.as_ref(), flags)?;
    }
    Ok(measured)
}

impl Measured {
    fn singles(&self) -> impl Iterator<Item = &Measurement> {
        let singles = [&self.basic, &self.heavy, &self.heavy_by_shape, &self.blur];
        singles.into_iter().flatten()
    }

    fn reports(&self) -> impl Iterator<Item = &Measurement> {
        self.darktable.iter().chain(self.singles())
    }
}

fn print(measured: &Measured) {
    let first = measured.reports().next().cloned().unwrap_or_default();
    let (device, driver) = first.device.zip(first.driver).unwrap_or_default();
    println!("## {driver} on {device}\n");
    if !measured.darktable.is_empty() {
        print_darktable(&measured.darktable);
    }
    let mut rows = Vec::new();
    for report in measured.singles() {
        rows.extend(report.times.iter().map(|(kind, timing)| {
            let by_shape = measured
                .heavy_by_shape
                .iter()
                .any(|r| std::ptr::eq(r, report));
            let how = if by_shape { ", by --shape" } else { "" };
            let range = format!("{} to {}", time(timing.min_ms), time(timing.max_ms));
            let name = format!("{}: {}{how}", report.name, report.work);
            [name, kind.to_string(), time(timing.median_ms), range]
        }));
    }
    if !rows.is_empty() {
        print_table(["Program", "Start", "Median", "Samples"], &rows);
    }
    let rows: Vec<_> = measured.verdicts.iter().map(Verdict::row).collect();
    print_table(["Measure", "Measured", "Wanted", "Verdict"], &rows);
}

fn print_darktable(reports: &[Measurement]) {
    let row = |report: &Measurement| {
        let median = |kind| report.median_ms(kind).map(time).unwrap_or_default();
        let over = |hit, floor| verdicts::gap(report, hit, floor).map(time);
        let size = |bytes: Option<i64>| bytes.map(|bytes| format!("{} KiB", bytes / 1024));
        [
            report.name.clone(),
            median(Kind::DriverWarm),
            median(Kind::Hit),
            median(Kind::Floor),
            over(Kind::Hit, Kind::Floor).unwrap_or_default(),
            median(Kind::HitLater),
            median(Kind::FloorLater),
            over(Kind::HitLater, Kind::FloorLater).unwrap_or_default(),
            size(report.unpacked_entry_bytes.map(|bytes| bytes as i64)).unwrap_or_default(),
            size(report.hit_extra_bytes).unwrap_or_default(),
        ]
    };
    let total = Measurement::total(reports);
    let rows: Vec<_> = reports.iter().chain([&total]).map(row).collect();
    let titles = [
        "Program",
        "Driver-warm",
        "Hit",
        "Floor",
        "Over",
        "Hit, later",
        "Floor, later",
        "Over",
        "Entry",
        "Extra memory",
    ];
    print_table(titles, &rows);
}
