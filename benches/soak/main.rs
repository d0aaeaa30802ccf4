//! Kills, damage and crowds in numbers too large for the tests. A wrong result, a crash, a warning
//! or a hang ends it with a failure.
//!
//! - `kills` ends a builder at a random one of its changes to the folder, under a cap that keeps
//!   it evicting. Every archive must verify, and no finished build be missing from the statistics.
//! - `growth` kills writers that race to add shapes to one entry. No survivor's may be lost.
//! - `damage` flips, cuts or repeats bytes of an entry. The driver must never see them.
//! - `crowd` has 64 processes make 50 builds each of 40 programs, under a cap that holds a third
//!   of them, beside repeated collections. The statistics must be exact.
//!
//! `cargo bench --bench soak [-- [kills] [growth] [damage] [crowd] [--percent N] [--seed N]]`

mod damage;
#[path = "../../tests/fake_driver/mod.rs"]
mod fake_driver;
mod growth;
#[path = "../../tests/support/mod.rs"]
mod support;
mod worker;

use std::ops::Range;
use std::process::Command;
use std::time::{Duration, Instant};

use clap::{Parser, ValueEnum};
use fake_driver::{Faulty, Running, Start, archives, assert_sound, counts, shrink, wait_until};
use fastrand::Rng;
use support::{Lab, Run, Runtime};
use worker::Work;

#[derive(Parser)]
struct Args {
    /// By default, all.
    parts: Vec<Part>,
    /// How much of the full run to do.
    #[arg(long, default_value_t = 100)]
    percent: u64,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Cargo passes this, except when it runs benchmarks as tests.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Kills,
    Growth,
    Damage,
    Crowd,
}

fn main() {
    if let Some(work) = Work::assigned() {
        return work.run();
    }
    if !std::env::args().any(|argument| argument == "--bench") {
        return;
    }
    let args = Args::parse();
    let wants = |part| args.parts.is_empty() || args.parts.contains(&part);
    let share = |full: u64| (full * args.percent).div_ceil(100);
    let (start, mut random) = (Instant::now(), Rng::with_seed(args.seed));
    if wants(Part::Kills) {
        kills(Runtime::Rusticl, share(1000), 30, &mut random);
        kills(Runtime::Pocl, share(50), 2, &mut random);
    }
    if wants(Part::Growth) {
        growth::soak(share(300), &mut random);
    }
    if wants(Part::Damage) {
        damage(Runtime::Rusticl, share(10_000), &mut random);
        damage(Runtime::Pocl, share(100), &mut random);
    }
    if wants(Part::Crowd) {
        crowd(share(64), 50);
    }
    let seconds = start.elapsed().as_secs();
    println!("no wrong result, crash, warning or hang in {seconds} s");
}

fn builder(lab: &Lab, builds: Range<u64>, programs: u64) -> Command {
    Work::Build { builds, programs }.command(lab)
}

/// How many lines of a worker's output are `word`.
fn count(run: &Run, word: &str) -> u64 {
    assert!(run.warnings().is_empty(), "{}", run.stderr);
    run.stdout.lines().filter(|line| *line == word).count() as u64
}

/// Kills builders at a random one of their changes to the folder. Each starts with the program that
/// the one before died on.
fn kills(runtime: Runtime, wanted: u64, programs: u64, random: &mut Rng) {
    /// More than a miss makes, from taking its lock to evicting and logging.
    const CHANGES: u64 = 70;
    let lab = Lab::new(runtime);
    let mut done = 0;
    for kill in 0..wanted {
        let mut victim = builder(&lab, done..u64::MAX, programs);
        // Few entries fit, so that most builds store and evict.
        victim.env("CLSTASH_MAX_SIZE", "20KB");
        victim.on_bad_disk(&lab, "FAKE_KILL_AT", random.u64(1..=CHANGES));
        let mut victim = victim.start();
        let signal = victim.ending_signal();
        let run = victim.end();
        assert_eq!(signal, Some(libc::SIGKILL), "{}", run.stderr);
        done += count(&run, "hit") + count(&run, "miss");
        assert_sound(&lab);
        // A victim may have logged the build that it did not live to report.
        let counted: u64 = counts(&lab).iter().sum();
        assert!((done..=done + kill + 1).contains(&counted));
    }
    let torn = fake_driver::files_in(&lab, "tmp").len();
    builder(&lab, done..done + 1, programs).start().succeed();
    println!(
        "{runtime:?}: {wanted} kills, which left {torn} temporary files; {} builds checked",
        done + 1
    );
}

fn damage(runtime: Runtime, wanted: u64, random: &mut Rng) {
    /// Few enough that no worker is taken for hung.
    const BATCH: u64 = 100;
    let lab = Lab::new(runtime);
    let (mut refused, mut harmless) = (0, 0);
    while refused < wanted {
        let (entries, seed) = ((wanted - refused).min(BATCH), random.u64(..));
        let mut worker = Work::Damage { entries, seed }.command(&lab);
        worker.env("FAKE_BINARY", lab.root().join("given"));
        let run = worker.watched(&lab).start().succeed();
        refused += count(&run, "miss");
        harmless += count(&run, "hit");
    }
    println!(
        "{runtime:?}: {refused} damaged entries refused and replaced; \
         {harmless} more changed only in bits that gzip ignores"
    );
}

/// Builders that want the same few programs, under a cap that holds a third of them, beside `gc`.
fn crowd(processes: u64, each: u64) {
    const PROGRAMS: u64 = 40;
    let lab = Lab::new(Runtime::Rusticl);
    builder(&lab, 0..1, PROGRAMS).start().succeed();
    let cap = fake_driver::size_of_files(&archives(&lab)) * PROGRAMS / 3;
    let start = |index| {
        let mut builder = builder(&lab, index * each..(index + 1) * each, PROGRAMS);
        builder.env("CLSTASH_MAX_SIZE", format!("{cap}B")).start()
    };
    let mut crowd = Vec::from_iter((0..processes).map(start));
    let (mut collections, mut collected) = (0, 0);
    for process in &mut crowd {
        wait_until("a builder ends", || {
            collections += 1;
            collected += shrink(&lab, cap * (collections % 4));
            std::thread::sleep(Duration::from_millis(200));
            process.has_ended()
        });
    }
    let runs = Vec::from_iter(crowd.into_iter().map(Running::succeed));
    let [hits, misses] =
        ["hit", "miss"].map(|word| runs.iter().map(|run| count(run, word)).sum::<u64>());
    assert_eq!(hits + misses, processes * each);
    assert_eq!(counts(&lab), [hits, misses + 1, 0]);
    assert_sound(&lab);
    println!(
        "Rusticl: {processes} processes, {hits} hits and {misses} misses, all counted; \
         {collections} collections beside them removed {collected} entries"
    );
}
