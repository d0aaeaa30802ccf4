//! What the `targets` and `peers` benchmarks share: their flags, their programs, and the one
//! folder in which `clstash bench` keeps what it primed for both.
//!
//! Paths are relative to the repository's root, where cargo runs a benchmark.

#![allow(dead_code, reason = "each benchmark uses its own part")]

#[path = "../../src/bin/clstash/bench/chart.rs"]
pub mod chart;
#[path = "../../src/bin/clstash/bench/measurement.rs"]
pub mod measurement;
mod runtime;
mod table;

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};

use measurement::Measurement;
pub use runtime::Runtime;
pub use table::{print_table, time};

/// `fixtures/heavy.cl`, and the launch of it that gives the first result.
pub const HEAVY: &str = "fixtures/heavy.cl";
pub const HEAVY_ITEMS: usize = 4096;
pub const HEAVY_GROUP: usize = 64;

/// Setting these stands for a new driver. Each is signed by one driver, and changes no code.
pub const UPGRADE: [&str; 4] = [
    "POCL_RELEASE",
    "CL_CONFIG_RELEASE",
    "CUDA_PREFER_FAMILY_CONDITIONAL_BINARY",
    "RUSTICL_DEBUG",
];

pub fn heavy_launch() -> String {
    let bytes = HEAVY_ITEMS * size_of::<u32>();
    format!("--kernel heavy --global {HEAVY_ITEMS} --local {HEAVY_GROUP} --arg buffer:{bytes}")
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Workload {
    /// Building darktable's programs
    Darktable,
    /// Building and launching fixtures
    FirstResult,
}

#[derive(clap::Args)]
pub struct Rig {
    /// pocl, pocl7, intel, rusticl, nvidia, or NAME=LIBRARY; separated by commas
    #[arg(long = "runtime", value_delimiter = ',', default_value = "pocl")]
    runtimes: Vec<String>,
    /// Measure only this workload
    #[arg(long)]
    only: Option<Workload>,
    /// Only these of darktable's programs, such as basic,bloom
    #[arg(long, value_delimiter = ',')]
    programs: Vec<String>,
    /// Samples of each kind of start
    #[arg(long, default_value_t = 5)]
    pub samples: u32,
    /// Samples of those that compile, or take over half a second
    #[arg(long, default_value_t = 3)]
    pub slow_samples: u32,
    /// Do the untimed work, on all cores, and stop
    #[arg(long)]
    pub prime_only: bool,
    /// How many programs to prime at once [default: one for each core]
    #[arg(long)]
    jobs: Option<NonZeroUsize>,
    /// Where primed state is kept between runs, and results are saved
    #[arg(long, default_value = "target/bench-state")]
    pub keep: PathBuf,
    /// Save the results here [default: in the --keep folder]
    #[arg(long)]
    save: Option<PathBuf>,
    /// The command to measure
    #[arg(long, default_value = env!("CARGO_BIN_EXE_clstash"))]
    pub clstash: PathBuf,
    /// darktable's kernels [default: from `scripts/fetch darktable`]
    #[arg(long)]
    kernels: Option<PathBuf>,
    /// cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

/// `cargo test --all-targets` runs a benchmark unoptimised and with no flags.
pub fn is_run_as_test() -> bool {
    cfg!(debug_assertions) && std::env::args_os().len() == 1
}

impl Rig {
    pub fn runtimes(&self) -> anyhow::Result<Vec<Runtime>> {
        let find = |name: &String| Runtime::find(name, &self.keep);
        self.runtimes.iter().map(find).collect()
    }

    pub fn wants(&self, workload: Workload) -> bool {
        self.only.is_none_or(|only| only == workload)
    }

    pub fn jobs(&self) -> usize {
        let cores = std::thread::available_parallelism().ok();
        self.jobs.or(cores).map_or(1, NonZeroUsize::get)
    }

    /// The largest first, so that priming ends with all cores busy.
    pub fn darktable(&self) -> anyhow::Result<Vec<PathBuf>> {
        let folder = self
            .kernels
            .clone()
            .map_or_else(|| fetch("darktable"), Ok)?;
        let mut files = Vec::new();
        for entry in fs::read_dir(&folder).with_context(|| folder.display().to_string())? {
            let path = entry?.path();
            let is_chosen = self.programs.is_empty() || self.programs.contains(&stem(&path));
            if is_chosen && path.extension().is_some_and(|extension| extension == "cl") {
                files.push((fs::metadata(&path)?.len(), path));
            }
        }
        ensure!(
            files.len() >= self.programs.len().max(1),
            "{} lacks some of the programs",
            folder.display()
        );
        files.sort();
        Ok(files.into_iter().rev().map(|(_, path)| path).collect())
    }

    /// Runs `clstash bench` with `flags`, which are split at spaces, and gives a report for each
    /// file. One that failed has an `error`.
    pub fn bench(
        &self,
        runtime: &Runtime,
        files: &[impl AsRef<Path>],
        flags: &str,
    ) -> anyhow::Result<Vec<Measurement>> {
        let mut command = runtime.command(&self.clstash);
        command.args(["bench", "--json", "--keep"]).arg(&self.keep);
        command.args(files.iter().map(AsRef::as_ref));
        command.args(flags.split_whitespace());
        command.args(["--jobs", &self.jobs().to_string()]);
        let output = command.stderr(Stdio::inherit()).output();
        let output = output.with_context(|| format!("cannot run {}", self.clstash.display()))?;
        let reports = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
        let mut reports = reports.collect::<Result<Vec<Measurement>, _>>()?;
        ensure!(
            reports.len() == files.len(),
            "clstash bench did not run on {}",
            runtime.name
        );
        for report in &mut reports {
            report.name = stem(Path::new(&report.name));
            if report.same_output == Some(false) {
                report.error = Some("the samples' outputs differ".into());
            }
        }
        Ok(reports)
    }

    /// The flags for the counts that the user chose, or for priming.
    pub fn counts(&self, slow_samples: u32) -> String {
        match self.prime_only {
            true => "--prime-only".into(),
            false => format!("--samples {} --slow-samples {slow_samples}", self.samples),
        }
    }

    pub fn save(&self, benchmark: &str, results: &impl serde::Serialize) -> anyhow::Result<()> {
        let usual = || {
            let names = self.runtimes.iter().filter_map(|r| r.split('=').next());
            let names = names.collect::<Vec<_>>().join("-");
            self.keep.join(format!("{benchmark}-{names}.json"))
        };
        let path = self.save.clone().unwrap_or_else(usual);
        fs::write(&path, serde_json::to_vec(results)?)
            .with_context(|| format!("cannot write {}", path.display()))?;
        eprintln!("saved {}", path.display());
        Ok(())
    }
}

pub fn stem(path: &Path) -> String {
    let stem = path.file_stem().unwrap_or_default();
    stem.to_string_lossy().into_owned()
}

pub fn fetch(name: &str) -> anyhow::Result<PathBuf> {
    let mut command = Command::new("scripts/fetch");
    let output = command.arg(name).stderr(Stdio::inherit()).output();
    let output = output.context("cannot run scripts/fetch; run this in the repository's root")?;
    ensure!(output.status.success(), "cannot fetch {name}");
    Ok(String::from_utf8(output.stdout)?.trim_end().into())
}
