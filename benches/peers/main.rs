//! clstash beside the caches that people use today: the driver's own, PyOpenCL's, Boost.Compute's,
//! and a plain saved binary. All take turns, and are timed to the same result.
//!
//! `cargo bench --bench peers -- --help`

mod contender;
mod results;
#[path = "../rig/mod.rs"]
mod rig;
mod start;

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, ensure};
use clap::{Parser, ValueEnum};
use sha2::{Digest, Sha256};

use contender::{CLSTASH, Case, Contender, DRIVER, PLAIN, State};
use results::Contest;
use rig::{Rig, Runtime, Workload, chart};

/// Measure clstash beside its peers
#[derive(Parser)]
#[command(
    mut_arg("samples", |arg| arg.default_value("101").help("The most samples of a cell")),
    mut_arg("slow_samples", |arg| arg.default_value("1").help("The fewest samples of a cell"))
)]
struct Args {
    #[command(flatten)]
    rig: Rig,
    /// Take no further sample of a cell once it has had this long
    #[arg(long, default_value_t = 8.0)]
    seconds: f64,
    /// Keep each measured process to one core
    #[arg(long)]
    one_core: bool,
    /// Time only the warm starts of a plain binary and clstash, which gives that ratio more turns
    #[arg(long, conflicts_with = "chart")]
    duel: bool,
    /// An interpreter that has PyOpenCL
    #[arg(long, default_value = "/usr/bin/python3")]
    python: PathBuf,
    /// boost_compute.cpp, already compiled [default: compile it into the --keep folder]
    #[arg(long)]
    boost: Option<PathBuf>,
    /// Let the peers fill their caches by compiling, in place of handing them the driver's binary
    #[arg(long)]
    no_seed: bool,
    /// Measure nothing, and take the results from these saved files
    #[arg(long, value_name = "FILE", num_args = 1..)]
    from: Vec<PathBuf>,
    /// Draw the last results as a chart
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "docs/headline.svg")]
    chart: Option<PathBuf>,
    /// How many of darktable's programs a cold start builds. On PoCL a peer takes minutes for all
    #[arg(long, default_value_t = 4)]
    cold_programs: usize,
}

fn main() -> anyhow::Result<()> {
    if rig::is_run_as_test() {
        return Ok(());
    }
    if let [_, command, way, rest @ ..] = &Vec::from_iter(std::env::args())[..]
        && command == start::COMMAND
    {
        return start::start(way, rest);
    }
    let (args, mut contests) = (Args::parse(), Vec::<Contest>::new());
    for path in &args.from {
        let saved = fs::read(path).with_context(|| path.display().to_string())?;
        contests.extend(serde_json::from_slice::<Vec<_>>(&saved)?);
    }
    contests.iter().for_each(Contest::print);
    if args.from.is_empty() {
        contests = measure(&args)?;
    }
    if let Some(path) = &args.chart {
        let last = contests.last().context("there are no results to draw")?;
        fs::write(path, chart::svg(&last.panels()))?;
    }
    Ok(())
}

fn measure(args: &Args) -> anyhow::Result<Vec<Contest>> {
    let (rig, mut contests) = (&args.rig, Vec::new());
    let runtimes = rig.runtimes()?;
    let contenders = [
        Contender::own(DRIVER, "source", "HOME"),
        Contender::own(PLAIN, "plain", "HOME"),
        Contender::pyopencl(&args.python),
        Contender::boost(args.boost.as_deref(), &rig.keep),
        Contender::own(CLSTASH, "clstash", "CLSTASH_DIR"),
    ];
    let absent = contenders.iter().filter_map(|own| own.as_ref().err());
    let absent: BTreeSet<_> = absent.map(|why| format!("{why:#}")).collect();
    let takes_part = |own: &&Contender| !args.duel || [PLAIN, CLSTASH].contains(&own.name);
    let contenders: Vec<_> = contenders.iter().flatten().filter(takes_part).collect();
    for runtime in &runtimes {
        for &workload in Workload::value_variants().iter().filter(|&&w| rig.wants(w)) {
            let mut contest = Contest {
                runtime: runtime.name.clone(),
                workload,
                platform: contender::describe(runtime)?,
                programs: 0,
                cold_programs: 0,
                rows: Vec::new(),
                remarks: absent.clone(),
            };
            let case = prime(args, &contenders, runtime, &contest)?;
            if rig.prime_only {
                contest.remarks.iter().for_each(|text| eprintln!("{text}"));
                continue;
            }
            hold(args, &contenders, &case, &mut contest)?;
            contest.print();
            contests.push(contest);
            rig.save("peers", &contests)?;
        }
    }
    Ok(contests)
}

/// Fills every contender's caches, on all cores.
fn prime<'a>(
    args: &'a Args,
    contenders: &[&Contender],
    runtime: &'a Runtime,
    contest: &Contest,
) -> anyhow::Result<Case<'a>> {
    let files = match contest.workload {
        Workload::Darktable => args.rig.darktable()?,
        Workload::FirstResult => vec![rig::HEAVY.into()],
    };
    let texts = files.iter().map(fs::read).collect::<Result<Vec<_>, _>>()?;
    let identity = format!("{:?}", (&contest.platform, &files, texts));
    let name = hex::encode(&Sha256::digest(identity)[..8]);
    let case = Case {
        runtime,
        folder: std::path::absolute(args.rig.keep.join("peers").join(name))?,
        launches: contest.workload == Workload::FirstResult,
        has_one_core: false,
        command: &args.rig.clstash,
        files,
    };
    for own in contenders {
        eprintln!("priming {} on {}", own.name, runtime.name);
        (own.prime(&case, args.rig.jobs(), !args.no_seed)).context(own.name)?;
    }
    Ok(Case {
        has_one_core: args.one_core,
        ..case
    })
}

/// The cells take turns, forwards and backwards, so that a machine that drifts moves them all alike.
fn hold(
    args: &Args,
    contenders: &[&Contender],
    case: &Case,
    contest: &mut Contest,
) -> anyhow::Result<()> {
    let stride = case.files.len().div_ceil(args.cold_programs.max(1));
    let chosen = case.files.iter().skip(stride / 2).step_by(stride);
    let cold = Case {
        files: chosen.cloned().collect(),
        ..case.clone()
    };
    if stride > 1 && !args.duel {
        let names = Vec::from_iter(cold.files.iter().map(|file| rig::stem(file)));
        let remark = format!("The cold starts are of {} only", names.join(", "));
        contest.remarks.insert(remark);
    }
    if case.has_one_core {
        contest.remarks.insert("Each process had one core".into());
    }
    (contest.programs, contest.cold_programs) = (case.files.len(), cold.files.len());
    contest.rows = Vec::from_iter(
        contenders
            .iter()
            .map(|own| (own.name.into(), Default::default())),
    );
    let states = [State::First, State::Empty, State::Filled];
    let cells = |state| (0..contenders.len()).map(move |row| (row, state, 0.0));
    let mut cells: Vec<_> = states.into_iter().flat_map(cells).collect();
    // The others keep nothing over a new driver, so that start is their first run again.
    cells.push((contenders.len() - 1, State::Upgraded, 0.0));
    cells.retain(|(_, state, _)| !(args.duel && state.is_cold()));
    let mut outputs = BTreeSet::new();
    for round in 0..args.rig.samples as usize {
        cells.retain(|&(.., spent)| round < args.rig.slow_samples as usize || spent < args.seconds);
        cells.reverse();
        for (row, state, spent) in &mut cells {
            let (started, own) = (Instant::now(), contenders[*row]);
            let case = if state.is_cold() { &cold } else { case };
            let start = own.start(case, *state, []).context(own.name)?;
            *spent += started.elapsed().as_secs_f64();
            contest.rows[*row].1[*state as usize].push(start.ms);
            if start.compiled && !state.is_cold() && own.name != DRIVER {
                let remark = format!("{} did not use its cache, and built from source", own.name);
                contest.remarks.insert(remark);
            }
            outputs.insert(start.output);
            ensure!(outputs.len() == 1, "{} computed another result", own.name);
        }
    }
    Ok(())
}
