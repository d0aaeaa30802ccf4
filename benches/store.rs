//! What a hit and a store cost among 100,000 entries, against among 100, and what `ls` costs.
//!
//! `cargo bench --bench store [-- ENTRIES]`
//!
//! Whole builds run in a new process each, on Rusticl, the runtime that hides the least. The other
//! rows time the store alone, with entries of 4 KiB and no driver. `clstash ls` lists copies of a
//! real entry; the time for each must not grow with their number.

#[path = "../tests/support/mod.rs"]
mod support;

use std::io;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clstash::internals::{RawStore, numbered_entry};
use clstash::{Key, OutcomeKind};
use support::{Finish, Lab, Runtime, probe};

const FEW: usize = 100;
const MANY: usize = 100_000;
const TARGET: f64 = 1.2;
const ENTRY: [u8; 4096] = [7; 4096];
const BUILDS: i32 = 61;
const ROUNDS: usize = 101;
const BATCH: usize = 100;
const LISTINGS: usize = 5;

struct Filled {
    lab: Lab,
    store: RawStore,
    entries: usize,
    /// Keys up to this have been used.
    last_key: usize,
    hits: usize,
}

fn key(number: usize) -> Key {
    RawStore::key(&number.to_string())
}

impl Filled {
    fn new(entries: usize) -> io::Result<Self> {
        let lab = Lab::new(Runtime::Rusticl);
        lab.write("k.cl", probe("N"));
        let store = RawStore::new(lab.cache(), u64::MAX);
        for number in 0..entries {
            store.write(&key(number), &ENTRY)?;
        }
        Ok(Self {
            lab,
            store,
            entries,
            last_key: entries,
            hits: 0,
        })
    }

    /// The microseconds of a miss and then a hit of a new program, as an app sees them.
    fn build_twice(&self, value: i32) -> io::Result<[f64; 2]> {
        let mut app = self.lab.app(&format!("k.cl --options -DN={value}"));
        let runs = ["miss", "hit"].map(|outcome| app.run().is(outcome).gives(value));
        std::fs::remove_file(runs[0].entry())?;
        Ok(runs.map(|run| run.json()["build_ms"].as_f64().unwrap() * 1e3))
    }

    /// Hits go round all entries, so that the large store gains nothing from a few being hot.
    fn hit(&mut self) -> io::Result<Duration> {
        self.hits += 1;
        let key = key(self.hits % self.entries);
        let start = Instant::now();
        let found = self.store.hit(&key)?;
        let took = start.elapsed();
        assert_eq!(found.as_deref(), Some(&ENTRY[..]));
        Ok(took)
    }

    fn store(&mut self) -> io::Result<Duration> {
        self.last_key += 1;
        let key = key(self.last_key);
        let start = Instant::now();
        self.store.store(&key, &ENTRY)?;
        Ok(start.elapsed())
    }

    fn store_and_undo(&mut self) -> io::Result<Duration> {
        let took = self.store()?;
        assert!(self.store.remove(&key(self.last_key))?);
        Ok(took)
    }

    /// Makes the present size the cap, so that stores evict from now on.
    fn cap(&mut self) {
        let size = (self.entries * ENTRY.len()) as u64;
        self.store = RawStore::new(self.lab.cache(), size);
    }
}

type Step = fn(&mut Filled) -> io::Result<Duration>;

/// The mean microseconds of each batch in each store. They take turns, so that noise hits both.
fn race(stores: &mut [Filled; 2], rounds: usize, step: Step) -> io::Result<[Vec<f64>; 2]> {
    let mut means = [Vec::new(), Vec::new()];
    for _ in 0..rounds {
        for (filled, means) in stores.iter_mut().zip(&mut means) {
            // After a write, every hit has to mark its entry as used.
            filled.store_and_undo()?;
            let batch: io::Result<Duration> = (0..BATCH).map(|_| step(filled)).sum();
            means.push(batch?.as_secs_f64() * 1e6 / BATCH as f64);
        }
    }
    Ok(means)
}

/// The microseconds for each entry that a whole `clstash ls` takes, among each count of entries.
fn listing(counts: [usize; 2]) -> io::Result<[f64; 2]> {
    let model = Lab::new(Runtime::Rusticl);
    model.write("k.cl", probe("1"));
    let entry = std::fs::read(model.app("k.cl").run().entry())?;
    let labs = counts.map(|_| Lab::new(Runtime::Rusticl));
    for (lab, count) in labs.iter().zip(counts) {
        let store = RawStore::new(lab.cache(), u64::MAX);
        for number in 0..count {
            let (key, bytes) = numbered_entry(&entry, number).map_err(io::Error::other)?;
            store.write(&key, &bytes)?;
        }
    }
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..LISTINGS {
        for ((lab, count), times) in labs.iter().zip(counts).zip(&mut times) {
            let start = Instant::now();
            let listed = lab.clstash("ls").run().stdout;
            times.push(start.elapsed().as_secs_f64() * 1e6 / count as f64);
            assert_eq!(listed.matches("k.cl").count(), count);
        }
    }
    Ok(times.map(median))
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn mean(values: Vec<f64>) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn row(name: &str, [few, many]: [f64; 2]) -> String {
    format!("{name:<34}{few:>9.1} µs{many:>9.1} µs{:>7.2}×", many / few)
}

fn report(name: &str, costs: [f64; 2]) -> bool {
    let is_met = costs[1] / costs[0] <= TARGET;
    let verdict = if is_met { "met" } else { "MISSED" };
    println!("{}  {TARGET}× {verdict}", row(name, costs));
    is_met
}

fn main() -> io::Result<ExitCode> {
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(ExitCode::SUCCESS);
    }
    let many = std::env::args().find_map(|argument| argument.parse().ok());
    let many = many.unwrap_or(MANY).max(FEW);
    eprintln!("writing {many} entries");
    let mut stores = [Filled::new(FEW)?, Filled::new(many)?];
    assert_eq!(stores[1].store.count()?, many);

    let mut builds = [Vec::new(), Vec::new()];
    for value in 0..BUILDS {
        for (filled, builds) in stores.iter().zip(&mut builds) {
            builds.push(filled.build_twice(value)?);
        }
    }
    let typical = |which: usize| {
        let times = |builds: &Vec<[f64; 2]>| builds.iter().map(|pair| pair[which]).collect();
        builds.each_ref().map(times).map(median)
    };
    println!("{:<34}{FEW:>12}{many:>12}{:>8}  target", "entries", "ratio");
    let mut met = report("whole hit", typical(1));
    met &= report("whole miss", typical(0));
    // No target: with a hundred entries every inode is in the processor's cache, as in no real hit.
    let hitting = race(&mut stores, ROUNDS, Filled::hit)?;
    println!("{}", row("the store's part of a hit", hitting.map(median)));
    let storing = race(&mut stores, ROUNDS, Filled::store_and_undo)?;
    met &= report("store", storing.map(median));
    stores.iter_mut().for_each(Filled::cap);
    // Three whole cycles of the large store's eviction, which frees a tenth each time.
    let rounds = (3 * many / 10).div_ceil(BATCH);
    let evicting = race(&mut stores, rounds, Filled::store)?;
    met &= report("store at the cap, with eviction", evicting.map(mean));
    assert!(stores[1].store.count()? <= many);

    const EVENTS: u32 = 20_000;
    let (start, key) = (Instant::now(), key(0));
    (0..EVENTS).for_each(|_| stores[0].store.record(&key, OutcomeKind::Hit));
    let each = start.elapsed() / EVENTS;
    println!("recording an event, with rotation: {each:.1?}");

    drop(stores);
    // Among a hundred entries, starting the process would hide the cost of listing them.
    let tenth = many / 10;
    let costs = listing([tenth, many])?;
    println!("{:<34}{tenth:>12}{many:>12}", "entries");
    met &= report("ls, for each entry", costs);
    Ok(ExitCode::from(u8::from(!met)))
}
