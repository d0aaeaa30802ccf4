//! The targets for unmodified apps, measured with `clstash bench -- APP`. Exits with 1 if one is
//! missed.
//!
//! `cargo bench --bench apps -- --help`

mod app;
#[path = "../rig/mod.rs"]
#[allow(unused_imports, reason = "each benchmark uses its own part")]
mod rig;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};

use anyhow::{Context, bail, ensure};
use clap::{Parser, ValueEnum};

use app::App;
use rig::chart::times;
use rig::report::{Kind, Report};
use rig::{Runtime, print_table, time};

/// Check clstash's targets for unmodified apps
#[derive(Parser)]
struct Args {
    /// Only these apps, separated by commas
    #[arg(long = "app", value_delimiter = ',')]
    apps: Vec<App>,
    /// pocl, pocl7, intel, rusticl, nvidia, or NAME=LIBRARY; the targets were set on pocl
    #[arg(long, default_value = "pocl")]
    runtime: String,
    /// Samples of each kind of start
    #[arg(long, default_value_t = 9)]
    samples: u32,
    /// Samples of those that compile, or take over half a second
    #[arg(long, default_value_t = 3)]
    slow_samples: u32,
    /// Save the results here, as `clstash bench --save` does
    #[arg(long)]
    save: Option<PathBuf>,
    /// cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

const KINDS: [Kind; 4] = [Kind::Cold, Kind::DriverWarm, Kind::Plain, Kind::Hit];

fn main() -> anyhow::Result<ExitCode> {
    if rig::is_run_as_test() {
        return Ok(ExitCode::SUCCESS);
    }
    let (args, folder) = (Args::parse(), tempfile::tempdir()?);
    let runtime = Runtime::find(&args.runtime, folder.path())?;
    let (mut medians, mut verdicts, mut saved) = (Vec::new(), Vec::new(), String::new());
    let is_chosen = |app: &&App| args.apps.is_empty() || args.apps.contains(app);
    for &app in App::value_variants().iter().filter(is_chosen) {
        eprintln!("measuring {}", app.title());
        let report = match measure(app, &args, &runtime, folder.path()) {
            Ok(report) => report,
            Err(error) => {
                eprintln!("{}: {error:#}", app.title());
                verdicts.push((app, "runs".into(), "no".into(), "yes".into(), false));
                continue;
            }
        };
        let [cold, warm, plain, hit] =
            KINDS.map(|kind| report.median_ms(kind).map(time).unwrap_or_default());
        medians.push([app.title().into(), cold, warm, plain, hit]);
        verdicts.extend(judge(app, &report));
        saved += &(serde_json::to_string(&report)? + "\n");
    }
    println!("## Whole processes on {}\n", runtime.name);
    let titles = ["App", "Cold", "Driver-warm", "Plain binary", "clstash run"];
    print_table(titles, &medians);
    let rows: Vec<_> = verdicts.iter().cloned().map(row).collect();
    print_table(["App", "Measure", "Measured", "Wanted", "Verdict"], &rows);
    if let Some(path) = &args.save {
        std::fs::write(path, saved).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(u8::from(verdicts.iter().any(|(.., holds)| !holds)).into())
}

fn measure(app: App, args: &Args, runtime: &Runtime, folder: &Path) -> anyhow::Result<Report> {
    let bench = |command: &[OsString], kinds: &str, samples: [u32; 2]| {
        let [samples, slow] = samples.map(|count| count.to_string());
        let layer = std::env::current_exe()?.with_file_name("libclstash_layer.so");
        let output = (runtime.command(env!("CARGO_BIN_EXE_clstash")))
            .args(["bench", "--json", "--only", kinds])
            .args(["--samples", &samples, "--slow-samples", &slow, "--"])
            .args(command)
            .env("CLSTASH_LAYER", layer)
            .env("PLAIN_BINARIES", folder)
            .env_remove("PYOPENCL_NO_CACHE")
            .stderr(Stdio::inherit())
            .output()?;
        ensure!(output.status.success(), "clstash bench failed");
        anyhow::Ok(serde_json::from_slice::<Report>(&output.stdout)?)
    };
    let counts = [args.samples, args.slow_samples];
    let mut report = bench(&app.command(folder)?, "cold,driver-warm,hit", counts)?;
    report.name = app.title().into();
    if let Some(command) = app.plain_command(folder)? {
        // The first run saves the binaries. In later ones, only the driver's cache is cold.
        bench(&command, "cold", [1, 1])?;
        ensure!(folder.join("0.bin").exists(), "no plain binary was saved");
        let mut plain = bench(&command, "cold", counts)?;
        let Some(timing) = plain.times.remove(&Kind::Cold) else {
            bail!("the plain binary was not measured");
        };
        report.times.insert(Kind::Plain, timing);
        report.same_output = report
            .same_output
            .map(|same| same && plain.output_sha256 == report.output_sha256);
    }
    Ok(report)
}

/// What was measured, the result, what was wanted, and whether it holds.
type Verdict = (App, String, String, String, bool);

fn judge(app: App, report: &Report) -> Vec<Verdict> {
    let is_same = report.same_output == Some(true);
    let output = if is_same { "unchanged" } else { "differs" };
    let (hits, all) = (report.builds).map_or((0, 0), |b| (b.hits, b.hits + b.misses + b.bypasses));
    let mut verdicts = vec![
        (
            app,
            "output".into(),
            output.into(),
            "unchanged".into(),
            is_same,
        ),
        (
            app,
            "builds that hit".into(),
            format!("{hits} of {all}"),
            "all".into(),
            hits == all && hits > 0,
        ),
    ];
    for &(kind, factor) in app.targets() {
        let medians = report.median_ms(kind).zip(report.median_ms(Kind::Hit));
        let ratio = medians.map_or(0.0, |(other, hit)| other / hit);
        let (measure, wanted) = (
            format!("faster than {}", kind.label()),
            format!("at least {factor}×"),
        );
        verdicts.push((app, measure, times(ratio), wanted, ratio >= factor));
    }
    verdicts
}

fn row((app, measure, measured, wanted, holds): Verdict) -> [String; 5] {
    let verdict = if holds { "holds" } else { "MISSED" };
    [
        app.title().into(),
        measure,
        measured,
        wanted,
        verdict.into(),
    ]
}
