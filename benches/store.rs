//! What a hit and a miss cost among 100,000 entries against among 100, and what it costs to list
//! and to evict them.
//!
//! `cargo bench --bench store [-- ENTRIES]`
//!
//! Each build runs in a new process, on Rusticl, the runtime that hides the least. The folders are
//! filled with copies of a real entry. No cost may grow with their number.

#[path = "../tests/support/mod.rs"]
mod support;

use std::fs;
use std::process::ExitCode;
use std::time::Instant;

use support::archive::{Members, key_of};
use support::{Finish, Lab, Runtime, probe};

const FEW: usize = 100;
const MANY: usize = 100_000;
const TARGET: f64 = 1.2;
const BUILDS: i32 = 61;
const ROUNDS: usize = 5;

struct Filled {
    lab: Lab,
    entries: usize,
}

impl Filled {
    fn new(entries: usize) -> Self {
        let lab = Lab::new(Runtime::Rusticl);
        lab.write("k.cl", probe("N"));
        let model = lab.app("k.cl --options -DN=-1").run().entry();
        let model = Members::unpack(&fs::read(model).unwrap());
        for number in 1..entries {
            let mut copy = Members(model.0.clone());
            let option = format!("option = -DCOPY={number}\n");
            let signature = [model.get("SIGNATURE"), option.as_bytes()].concat();
            let key = key_of(&signature);
            copy.set("SIGNATURE", signature);
            let shard = lab.cache().join("v1/entries").join(&key[..2]);
            fs::create_dir_all(&shard).unwrap();
            fs::write(shard.join(key + ".zip.gz"), copy.pack()).unwrap();
        }
        // This measures the folder, as the writes of real builds would have.
        lab.clstash("gc --max-size 1TB").run();
        Self { lab, entries }
    }

    /// The microseconds of a miss and then a hit of a new program, as an app sees them.
    fn build_twice(&self, value: i32) -> [f64; 2] {
        let mut app = self.lab.app(&format!("k.cl --options -DN={value}"));
        app.env("CLSTASH_MAX_SIZE", "1TB");
        let runs = ["miss", "hit"].map(|outcome| app.run().is(outcome).gives(value));
        fs::remove_file(runs[0].entry()).unwrap();
        runs.map(|run| run.json()["build_ms"].as_f64().unwrap() * 1e3)
    }

    /// The microseconds for each entry that a command takes, and what it prints.
    fn time(&self, args: &str) -> (f64, String) {
        let start = Instant::now();
        let printed = self.lab.clstash(args).run().stdout;
        let each = start.elapsed().as_secs_f64() * 1e6 / self.entries as f64;
        (each, printed)
    }

    fn list(&self) -> f64 {
        let (each, listed) = self.time("ls");
        assert_eq!(listed.matches("k.cl").count(), self.entries);
        each
    }

    /// Evicts a fiftieth of the entries, which takes the same scan as a write past the cap.
    fn evict(&self) -> f64 {
        let size = self.lab.clstash("stats --json").run().json()["size"].as_u64();
        let (each, told) = self.time(&format!("gc --max-size {}B", size.unwrap() / 50 * 49));
        assert!(!told.contains("Removed 0"), "{told}");
        each
    }
}

/// The median of what `measure` gives for each folder. They take turns, so that noise hits both.
fn race(folders: [&Filled; 2], measure: fn(&Filled) -> f64) -> [f64; 2] {
    let rounds = Vec::from_iter((0..ROUNDS).map(|_| folders.map(measure)));
    [0, 1].map(|which| median(rounds.iter().map(|round| round[which])))
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn report(name: &str, [few, many]: [f64; 2]) -> bool {
    let ratio = many / few;
    let verdict = if ratio <= TARGET { "met" } else { "MISSED" };
    println!("{name:<34}{few:>9.1} µs{many:>9.1} µs{ratio:>7.2}×  {TARGET}× {verdict}");
    ratio <= TARGET
}

fn main() -> ExitCode {
    if !std::env::args().any(|argument| argument == "--bench") {
        return ExitCode::SUCCESS;
    }
    let many = std::env::args().find_map(|argument| argument.parse().ok());
    let many = many.unwrap_or(MANY).max(10 * FEW);
    eprintln!("writing {many} entries");
    let [small, tenth, large] = [FEW, many / 10, many].map(Filled::new);

    let both = |value| [&small, &large].map(|folder| folder.build_twice(value));
    let builds = Vec::from_iter((0..BUILDS).map(both));
    let typical = |run: usize| [0, 1].map(|at| median(builds.iter().map(|own| own[at][run])));
    println!("{:<34}{FEW:>12}{many:>12}{:>8}  target", "entries", "ratio");
    let mut met = report("whole hit", typical(1));
    met &= report("whole miss", typical(0));

    // Among a hundred entries, starting the process would hide the cost of each.
    println!("{:<34}{:>12}{many:>12}", "entries", tenth.entries);
    let folders = [&tenth, &large];
    met &= report("ls, for each entry", race(folders, Filled::list));
    met &= report("eviction, for each entry", race(folders, Filled::evict));
    ExitCode::from(u8::from(!met))
}
