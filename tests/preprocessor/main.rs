//! The include scanner against a real preprocessor, and against real drivers.
#![cfg(unix)]

mod corpus;
mod hidden_inputs;
mod macros;
#[cfg(target_os = "linux")]
mod moved;
#[cfg(target_os = "linux")]
#[path = "../layer/runs.rs"]
#[allow(dead_code, reason = "the layer's own tests use the rest")]
mod runs;
mod spellings;
#[path = "../support/mod.rs"]
mod support;
mod trees;
mod unread;
mod working_folder;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::{Mutex, PoisonError};

use clstash::scanner::{Scan, scan_includes};

/// Runs clang's preprocessor with no folders of its own. Its front end alone starts faster.
fn preprocess(folder: &Path, arguments: &[String]) -> Output {
    Command::new("clang")
        .args([
            "-cc1",
            "-x",
            "cl",
            "-E",
            "-P",
            "-w",
            "-nostdsysteminc",
            "-nobuiltininc",
        ])
        .args(arguments)
        .current_dir(folder)
        .output()
        .expect("these tests need clang: `make test` installs it")
}

/// Scans from a working folder. The tests share one, so all their other paths are absolute.
fn scan_in(folder: &Path, source: &[u8], options: &[String]) -> Scan {
    static WORKING_FOLDER: Mutex<()> = Mutex::new(());
    let _held = WORKING_FOLDER
        .lock()
        .unwrap_or_else(PoisonError::into_inner);
    std::env::set_current_dir(folder).unwrap();
    let scan = scan_includes(source, options, &[]);
    std::env::set_current_dir("/").unwrap();
    scan
}

fn write(path: PathBuf, bytes: impl AsRef<[u8]>) -> String {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, bytes).unwrap();
    path.display().to_string()
}

/// The seeds of a property test. `SEEDS=100` runs a hundred times as many.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..usual * std::env::var("SEEDS").map_or(1, |factor| factor.parse().unwrap())
}

fn pick<T: Clone>(random: &mut fastrand::Rng, items: &[T]) -> T {
    items[random.usize(..items.len())].clone()
}
