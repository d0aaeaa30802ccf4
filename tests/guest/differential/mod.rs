//! Generated sequences of calls print the same with no clstash, on a miss and on a hit.
//!
//! `make test-differential` makes the long runs. `SEQUENCES`, `SEED` and `POOL` (distinct sources
//! and options) change them. `SHRINK=0` reports a difference as it was found, and `SEQUENCE` plays
//! one, with commas between its lines.

mod found;
mod lean_pocl;
mod players;
mod sequences;

use std::collections::BTreeSet;

use players::{Played, Player, SetUp};
use sequences::Generator;

use crate::support::{Lab, Runtime, files_under};

/// After this many sequences, the two with clstash get new processes and empty drivers' caches.
const SEQUENCES_IN_A_PROCESS: usize = 250;

struct Trial {
    bare: Player,
    miss: Player,
    hit: Player,
    /// Finds the sequences that crash the driver, where a new `bare` would take long to start.
    scout: Option<Player>,
    /// What the last sequence printed with no clstash.
    wanted: String,
    tally: Tally,
    has_spirv: bool,
    _lab: Lab,
}

#[derive(Debug, Default)]
struct Tally {
    compared: usize,
    /// Sequences that crash the driver with no clstash.
    crashed: usize,
    /// Those that it answers in more than one way with no clstash.
    unsteady: usize,
    launches: usize,
    from_empty: Outcomes,
    from_filled: Outcomes,
}

#[derive(Debug, Default)]
struct Outcomes {
    misses: usize,
    hits: usize,
    bypasses: usize,
    /// Builds that the compiler refused, which are counted nowhere else.
    failures: usize,
}

impl Outcomes {
    fn add(&mut self, played: &Played) {
        for line in played.outcomes.iter().filter(|line| line.ends_with(" ms)")) {
            *match line {
                _ if line.contains("build failed") => &mut self.failures,
                _ if line.contains(": miss") => &mut self.misses,
                _ if line.contains(": hit") => &mut self.hits,
                _ => &mut self.bypasses,
            } += 1;
        }
    }
}

impl Trial {
    fn new(runtime: Runtime, set_up: &SetUp) -> Self {
        let lab = Lab::new(runtime);
        sequences::write_files(&lab);
        let [mut bare, miss, hit] =
            ["bare", "miss", "hit"].map(|name| Player::new(&lab, name, set_up));
        let versions = bare.play(&["context 0", "ask-il", "end"].map(String::from));
        let has_spirv = versions.printed.contains("SPIR-V");
        if has_spirv {
            sequences::write_spirv(&lab);
        }
        let unchecked = SetUp {
            checks_memory: false,
            ..set_up.clone()
        };
        Self {
            scout: set_up
                .checks_memory
                .then(|| Player::new(&lab, "scout", &unchecked)),
            bare,
            miss,
            hit,
            wanted: String::new(),
            tally: Tally::default(),
            has_spirv,
            _lab: lab,
        }
    }

    /// Fails the test with the first few differences, each in as short a sequence as shows it.
    fn run(&mut self, seed: u64, pool_size: usize, count: usize) {
        let first = self.scout.as_mut().unwrap_or(&mut self.bare);
        let survives = |sequence: &[String]| !first.play(sequence).has_crashed();
        let (mut generator, mut faults) = (Generator::new(seed, pool_size, survives), 0);
        generator.has_spirv = self.has_spirv;
        generator.binaries_lose_constants = Runtime::Chosen.is_rusticl();
        self.tally = Tally::default();
        for played in 1.. {
            let sequence = generator.sequence();
            if let Some(seen) = self.difference(&sequence) {
                if self.is_our_fault(&sequence, &seen) {
                    faults += 1;
                    self.report(sequence, &seen);
                } else {
                    println!("the driver is unsteady: {seen}");
                }
            }
            assert!(played < 20 + 2 * count, "{:?}", self.tally);
            if self.tally.compared == count || faults == 10 {
                break;
            } else if played % SEQUENCES_IN_A_PROCESS == 0 {
                println!("so far: {:?}", self.tally);
                self.miss.start_afresh();
                self.hit.start_afresh();
            }
        }
        println!("seed {seed}: {:?}", self.tally);
        let journals = [self.miss.journal(), self.hit.journal()];
        println!("hits, misses and bypasses in the two journals: {journals:?}");
        assert!(faults == 0, "{faults} differences, shown above");
        self.bare.stop();
        let exits = [&self.bare, &self.miss, &self.hit].map(|own| own.failed_exits);
        assert!(
            exits[0] > 0 || exits == [0; 3],
            "processes crashed as they ended: {exits:?}"
        );
        assert!(self.tally.from_filled.hits > 0 && self.tally.launches > 0);
    }

    /// Plays a sequence that has commas between its lines.
    fn replay(&mut self, text: &str) {
        let (sequence, before) = (text.split(',').map(String::from), self.tally.compared);
        assert_eq!(self.difference(&Vec::from_iter(sequence)), None, "{text}");
        assert!(
            self.tally.compared > before,
            "it crashes the driver: {text}"
        );
    }

    fn difference(&mut self, sequence: &[String]) -> Option<String> {
        let crash = self
            .scout
            .as_mut()
            .map(|own| own.play(sequence))
            .filter(Played::has_crashed);
        let bare = crash.unwrap_or_else(|| self.bare.play(sequence));
        if bare.has_crashed() {
            self.tally.crashed += 1;
            return None;
        }
        self.wanted.clone_from(&bare.printed);
        let miss = self.miss.play(sequence);
        self.miss.give_entries_to(&self.hit);
        let hit = self.hit.play(sequence);
        // The binary that a sequence saves is seldom the same twice.
        let is_excused = |line: &str| line.contains("build failed") || line.contains("own binary");
        let mut misses = hit.outcomes.iter().filter(|line| line.contains(": miss"));
        let fault = compare(&bare, &miss, "miss")
            .or_else(|| compare(&bare, &hit, "hit"))
            .or_else(|| {
                Some(format!(
                    "no hit: {}",
                    misses.find(|line| !is_excused(line))?
                ))
            });
        if fault.is_none() {
            self.tally.compared += 1;
            self.tally.launches += bare.printed.matches("  values").count();
            self.tally.from_empty.add(&miss);
            self.tally.from_filled.add(&hit);
        }
        fault
    }

    /// Whether the difference that was `seen` is clstash's fault. Only the bare driver can excuse
    /// it, by answering in another way when it is asked again; for a crash, by crashing too.
    fn is_our_fault(&mut self, sequence: &[String], seen: &str) -> bool {
        let is_excuse = |bare: Played| match seen.ends_with("`a crash`") {
            true => bare.has_crashed(),
            false => bare.printed != self.wanted,
        };
        self.bare.stop();
        let is_unsteady =
            is_excuse(self.bare.play(sequence)) || is_excuse(self.bare.play(sequence)) || {
                // What it says may also depend on what other programs have left in its cache.
                self.bare.start_afresh();
                is_excuse(self.bare.play(sequence))
            };
        self.tally.unsteady += usize::from(is_unsteady);
        !is_unsteady
    }

    /// Prints a difference, in as short a sequence as shows it in new processes.
    fn report(&mut self, mut sequence: Vec<String>, seen: &str) {
        let tally = std::mem::take(&mut self.tally);
        self.miss.stop();
        self.hit.stop();
        let mut fault = self.difference(&sequence);
        let shrinks = fault.is_some() && setting("SHRINK", 1) > 0;
        for index in (1..sequence.len() - 1).rev().filter(|_| shrinks) {
            let mut shorter = sequence.clone();
            shorter.remove(index);
            if let Some(same) = self.difference(&shorter) {
                (sequence, fault) = (shorter, Some(same));
            }
        }
        self.tally = tally;
        match fault {
            Some(fault) => println!("differs: {fault}\n  {}", sequence.join(",")),
            None => println!("differed once: {seen}\n  {}", sequence.join(",")),
        }
    }
}

fn compare(bare: &Played, cached: &Played, state: &str) -> Option<String> {
    let mut got = cached.printed.lines();
    let mut call = "";
    for wanted in bare.printed.lines() {
        call = if wanted.starts_with(' ') || wanted.contains(") = ") || wanted.starts_with("status")
        {
            call
        } else {
            wanted
        };
        let got = got.next().unwrap_or("a crash");
        if wanted != got {
            return Some(format!(
                "{state}, at `{call}`: wanted `{wanted}`, got `{got}`"
            ));
        }
    }
    let logged = cached.outcomes.iter().filter(|line| line.ends_with(" ms)"));
    let is_trouble = |line: &String| line.contains(": warning:") || line.contains("panicked");
    let builds = bare.printed.matches("built 0,").count();
    (logged.count() < builds || cached.outcomes.iter().any(is_trouble))
        .then(|| format!("{state}: {builds} builds logged {:#?}", cached.outcomes))
}

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

/// Spares a runtime the work that would make a sequence take seconds: PoCL gets only the built-in
/// functions that the sequences call, and Rusticl's machine code is not stored.
fn quick(runtime: Runtime) -> SetUp {
    let (installed, mut set_up) = (runtime.vendor_file(), SetUp::default());
    if let Some(lean) = lean_pocl::variables(&installed) {
        set_up.variables.extend(lean);
    } else if installed.ends_with("rusticl.icd") {
        set_up.variables.push(("CLSTASH_NATIVE_CODE", "off".into()));
    }
    set_up
}

fn a_few(runtime: Runtime, found: &[&str]) {
    let mut trial = Trial::new(runtime, &quick(runtime));
    found.iter().for_each(|text| trial.replay(text));
    trial.run(1, 12, 40);
}

#[test]
fn a_few_on_rusticl() {
    a_few(Runtime::Rusticl, found::ON_RUSTICL);
}

#[test]
fn a_few_on_pocl() {
    a_few(Runtime::Pocl, found::ON_POCL);
}

#[test]
#[ignore = "needs PoCL 7: make test-differential"]
fn a_few_on_pocl_7() {
    a_few(Runtime::Chosen, found::ON_POCL_7);
}

#[test]
#[ignore = "needs Intel's CPU runtime: make test-differential"]
fn a_few_on_intel() {
    a_few(Runtime::Chosen, found::ON_INTEL);
}

fn on_chosen(set_up: &SetUp, count: usize) {
    let (mut trial, count) = (
        Trial::new(Runtime::Chosen, set_up),
        setting("SEQUENCES", count),
    );
    match std::env::var("SEQUENCE") {
        Ok(text) => trial.replay(&text),
        Err(_) => trial.run(
            setting("SEED", 2) as u64,
            setting("POOL", count.isqrt().max(6)),
            count,
        ),
    }
}

#[test]
#[ignore = "takes long: make test-differential"]
fn many() {
    on_chosen(&quick(Runtime::Chosen), 10_000);
}

/// The driver is whole, and every setting of clstash's has its default.
#[test]
#[ignore = "takes long: make test-differential"]
fn as_installed() {
    on_chosen(&SetUp::default(), 100);
}

/// Drivers have errors of their own, so only those that come with the layer count.
#[test]
#[ignore = "takes long, and needs valgrind: make test-differential"]
fn under_a_memory_checker() {
    let mut trial = Trial::new(
        Runtime::Chosen,
        &SetUp {
            checks_memory: true,
            ..quick(Runtime::Chosen)
        },
    );
    trial.run(setting("SEED", 2) as u64, 12, setting("SEQUENCES", 30));
    let [bare, miss, hit] = [&mut trial.bare, &mut trial.miss, &mut trial.hit].map(memory_errors);
    let ours = Vec::from_iter(miss.union(&hit).filter(|error| !bare.contains(*error)));
    println!(
        "{} kinds of error with no clstash, {} more with it",
        bare.len(),
        ours.len()
    );
    assert!(ours.is_empty(), "{ours:#?}");
}

/// Each kind of error, with the two functions that it came from.
fn memory_errors(player: &mut Player) -> BTreeSet<String> {
    player.stop();
    let (mut errors, mut has_verdict) = (BTreeSet::new(), false);
    let is_report = |path: &std::path::PathBuf| path.file_stem().is_some_and(|s| s == "memory");
    for report in files_under(&player.folder).into_iter().filter(is_report) {
        let text = std::fs::read_to_string(report).unwrap();
        has_verdict |= text.contains("ERROR SUMMARY");
        let lines = text
            .lines()
            .filter_map(|line| Some(line.split_once("== ")?.1));
        for lines in Vec::from_iter(lines).windows(3) {
            if !lines[0].starts_with(' ') && lines[1].starts_with("   at ") {
                let place = |line: &str| line.split_once(": ").unwrap_or_default().1.to_owned();
                errors.insert(format!(
                    "{} in {}, {}",
                    lines[0],
                    place(lines[1]),
                    place(lines[2])
                ));
            }
        }
    }
    assert!(has_verdict, "valgrind did not reach the end");
    errors
}
