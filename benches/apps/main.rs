//! The targets for unmodified apps, as whole processes. Exits with 1 if one is missed.
//!
//! `cargo bench --bench apps -- --help`

mod ahead;
mod app;
mod collecting;
mod container;
mod loading;
#[path = "../rig/mod.rs"]
#[allow(unused_imports, reason = "each benchmark uses its own part")]
mod rig;
mod starts;
mod verdict;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};

use app::App;
use container::Machine;
use rig::Runtime;

/// Check clstash's targets for unmodified apps
#[derive(Parser)]
struct Args {
    /// Only these apps, separated by commas
    #[arg(long = "app", value_delimiter = ',')]
    apps: Vec<App>,
    /// Only these parts [default: all, or `starts` with --app]
    #[arg(long = "part", value_delimiter = ',')]
    parts: Vec<Part>,
    /// Only these kinds of cold start for `ahead`
    #[arg(long = "start", value_delimiter = ',')]
    starts: Vec<ahead::Start>,
    /// Only these of darktable's programs for `loading`, such as basic,bloom
    #[arg(long, value_delimiter = ',')]
    programs: Vec<String>,
    /// pocl, pocl7, intel, rusticl, nvidia, or NAME=LIBRARY; the targets are for pocl and nvidia
    #[arg(long, default_value = "pocl")]
    runtime: String,
    /// Samples of each kind of start
    #[arg(long, default_value_t = 9)]
    samples: usize,
    /// Samples of those that compile
    #[arg(long, default_value_t = 3)]
    slow_samples: usize,
    /// The command to measure, with the layer beside it or in `deps`
    #[arg(long, default_value = env!("CARGO_BIN_EXE_clstash"))]
    clstash: PathBuf,
    /// A Python with PyOpenCL, OpenCV, OpenMM and tinygrad [default: from `scripts/fetch python-apps`]
    #[arg(long)]
    python: Option<PathBuf>,
    /// cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// Each app's first and later starts
    Starts,
    /// darktable's programs from a hit and from a plain binary
    Loading,
    /// What collecting costs a busy app and an idle one
    Collecting,
    /// Cold starts that are compiled ahead
    Ahead,
}

fn main() -> anyhow::Result<ExitCode> {
    if rig::is_run_as_test() {
        return Ok(ExitCode::SUCCESS);
    }
    let (args, folder) = (Args::parse(), tempfile::tempdir()?);
    let machine = Machine {
        runtime: Runtime::find(&args.runtime, folder.path())?,
        clstash: std::path::absolute(&args.clstash)?,
        python: args.python.clone(),
        folder: folder.path().into(),
    };
    let wants = |part| match args.parts[..] {
        [] => part == Part::Starts || args.apps.is_empty(),
        _ => args.parts.contains(&part),
    };
    let mut verdicts = Vec::new();
    println!("## Apps on {}\n", machine.runtime.name);
    if wants(Part::Starts) {
        let mut usual = App::value_variants().to_vec();
        usual.retain(|app| app.runs_on(&machine.runtime.name));
        let apps = or_else(&args.apps, &usual);
        verdicts.extend(starts::measure(
            &machine,
            apps,
            args.samples,
            args.slow_samples,
        ));
    }
    if wants(Part::Loading) {
        verdicts.extend(loading::measure(
            &machine,
            &args.programs,
            args.slow_samples,
        )?);
    }
    if wants(Part::Collecting) {
        verdicts.extend(collecting::measure(&machine)?);
    }
    if wants(Part::Ahead) {
        let apps = or_else(&args.apps, &[App::Darktable, App::Openmm, App::Pyopencl]);
        let starts = or_else(&args.starts, ahead::Start::value_variants());
        verdicts.extend(ahead::measure(&machine, apps, starts, args.slow_samples)?);
    }
    Ok(u8::from(!verdict::print(&verdicts)).into())
}

fn or_else<'a, T>(chosen: &'a [T], usual: &'a [T]) -> &'a [T] {
    if chosen.is_empty() { usual } else { chosen }
}
