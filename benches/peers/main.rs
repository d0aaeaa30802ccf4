//! clstash beside the caches that people use today: the driver's own, PyOpenCL's, Boost.Compute's,
//! and a plain saved binary. Only the build and the first launch are timed.
//!
//! `cargo bench --bench peers -- --help`

mod peer;
mod results;
#[path = "../rig/mod.rs"]
mod rig;

use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::{Context, ensure};
use clap::{Parser, ValueEnum};

use peer::{Case, Peer, Start};
use results::Contest;
use rig::report::Timing;
use rig::{Rig, Runtime, Workload, chart};

/// Measure clstash beside its peers
#[derive(Parser)]
struct Args {
    #[command(flatten)]
    rig: Rig,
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
    /// Draw the chart
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "docs/headline.svg")]
    chart: Option<PathBuf>,
    /// The chart's panels, as RUNTIME:WORKLOAD; those without results are left out
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "pocl:first-result,nvidia:darktable"
    )]
    panels: Vec<String>,
}

const KINDS: &str = "--only cold,driver-warm,plain,plain-later,hit,hit-later";

/// As in `clstash bench`.
const SLOW_MS: f64 = 500.0;

fn main() -> anyhow::Result<()> {
    if rig::is_run_as_test() {
        return Ok(());
    }
    let (args, mut contests) = (Args::parse(), Vec::<Contest>::new());
    for path in &args.from {
        let saved = std::fs::read(path).with_context(|| path.display().to_string())?;
        contests.extend(serde_json::from_slice::<Vec<_>>(&saved)?);
    }
    contests.iter().for_each(Contest::print);
    if args.from.is_empty() {
        contests = measure(&args)?;
    }
    if let Some(path) = &args.chart {
        let panel = |name: &String| {
            let (runtime, workload) = name.split_once(':')?;
            let wanted = (runtime, Workload::from_str(workload, true).ok()?);
            let found = contests
                .iter()
                .rfind(|c| (&*c.runtime, c.workload) == wanted);
            found.map(Contest::panel)
        };
        let panels: Vec<_> = args.panels.iter().filter_map(panel).collect();
        ensure!(!panels.is_empty(), "no results for {:?}", args.panels);
        std::fs::write(path, chart::svg(&panels))?;
    }
    Ok(())
}

fn measure(args: &Args) -> anyhow::Result<Vec<Contest>> {
    let (rig, mut contests) = (&args.rig, Vec::new());
    let runtimes = rig.runtimes()?;
    let peers = [
        Peer::pyopencl(&args.python).context(Peer::PYOPENCL),
        Peer::boost(args.boost.as_deref(), &rig.keep).context(Peer::BOOST),
    ];
    for runtime in &runtimes {
        for &workload in Workload::value_variants().iter().filter(|&&w| rig.wants(w)) {
            let contest = hold(args, &peers, runtime, workload)?;
            if rig.prime_only {
                contest.remarks.iter().for_each(|text| eprintln!("{text}"));
            } else {
                contest.print();
                contests.push(contest);
                rig.save("peers", &contests)?;
            }
        }
    }
    Ok(contests)
}

/// Primes all programs, then measures them one by one, so that all caches meet a program within
/// the same few seconds.
fn hold(
    args: &Args,
    peers: &[anyhow::Result<Peer>],
    runtime: &Runtime,
    workload: Workload,
) -> anyhow::Result<Contest> {
    let rig = &args.rig;
    let (files, launch) = match workload {
        Workload::Darktable => (rig.darktable()?, String::new()),
        Workload::FirstResult => (vec![rig::HEAVY.into()], rig::heavy_launch()),
    };
    let primed = rig.bench(runtime, &files, &format!("{KINDS} {launch} --prime-only"))?;
    let (driver, device) = (primed[0].driver.clone(), primed[0].device.clone());
    let absent = peers.iter().filter_map(|peer| peer.as_ref().err());
    let mut contest = Contest {
        runtime: runtime.name.clone(),
        workload,
        platform: [driver, device].map(Option::unwrap_or_default).join(" on "),
        programs: Default::default(),
        remarks: absent.map(|why| format!("{why:#}")).collect(),
    };
    let mut cases = Vec::new();
    for (file, report) in files.iter().zip(&primed).filter(|(_, r)| r.error.is_none()) {
        cases.extend(peers.iter().flatten().map(|peer| Case {
            peer,
            runtime,
            file,
            report,
            keep: &rig.keep,
        }));
    }
    let cases = prime(args, cases, &mut contest);

    let flags = format!("{KINDS} {launch} {}", rig.counts(rig.slow_samples));
    for (file, mut report) in files.iter().zip(primed.clone()) {
        if report.error.is_none() && !rig.prime_only {
            report = rig.bench(runtime, &[file], &flags)?.remove(0);
        }
        if let Some(error) = &report.error {
            let cause = error.lines().next().unwrap_or_default();
            contest
                .remarks
                .insert(format!("{} is left out: {cause}", report.name));
        } else if !rig.prime_only {
            contest.add_report(&report);
            for case in cases.iter().filter(|case| case.file == file) {
                let report = &report;
                time_peer(rig, &Case { report, ..*case }, &mut contest);
            }
        }
    }
    Ok(contest)
}

/// Primes on all cores, and gives the cases that can run.
fn prime<'a>(args: &Args, cases: Vec<Case<'a>>, contest: &mut Contest) -> Vec<Case<'a>> {
    let (queue, done) = (Mutex::new(cases.into_iter()), Mutex::new(Vec::new()));
    let next = || queue.lock().unwrap().next();
    let work = || {
        while let Some(case) = next() {
            let primed = case.prime(!args.no_seed);
            done.lock().unwrap().push((case, primed));
        }
    };
    std::thread::scope(|scope| (0..args.rig.jobs()).for_each(|_| _ = scope.spawn(work)));
    let sound = |(case, primed): (Case<'a>, anyhow::Result<()>)| {
        let primed = primed.map_err(|error| note_failure(&case, &error, contest));
        primed.ok().map(|()| case)
    };
    let done = done.into_inner().unwrap();
    done.into_iter().filter_map(sound).collect()
}

fn note_failure(case: &Case, error: &anyhow::Error, contest: &mut Contest) {
    let (peer, program) = (case.peer.name, &case.report.name);
    let remark = format!("{peer} cannot run {program}: {error:#}");
    contest.remarks.insert(remark);
}

fn time_peer(rig: &Rig, case: &Case, contest: &mut Contest) {
    let mut states: [Vec<Start>; 2] = Default::default();
    for round in 0..rig.samples {
        for (starts, is_later) in states.iter_mut().zip([false, true]) {
            let is_slow = starts.first().is_some_and(|first| first.ms > SLOW_MS);
            if round < rig.slow_samples || !is_slow {
                match case.run(is_later, None) {
                    Ok(start) => starts.push(start),
                    Err(error) => return note_failure(case, &error, contest),
                }
            }
        }
    }
    if states.iter().flatten().any(|start| start.compiled) {
        let remark = format!(
            "{} did not use its cache, and built from source",
            case.peer.name
        );
        contest.remarks.insert(remark);
    }
    let timing = |starts: Vec<Start>| Timing::of(starts.iter().map(|start| start.ms).collect());
    if let [Some(empty), Some(filled)] = states.map(timing) {
        contest.add(&case.report.name, case.peer.name, [empty, filled]);
    }
}
