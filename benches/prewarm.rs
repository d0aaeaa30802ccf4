//! `clstash prewarm` on darktable's programs: two workers against one, on PoCL.
//!
//! ```text
//! cargo bench --bench prewarm               # all 36; takes several minutes
//! cargo bench --bench prewarm -- --smallest 4
//! ```

#[path = "../tests/support/mod.rs"]
mod support;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Instant;

use clap::Parser;
use support::{Finish, Lab, Runtime, files_under};

const TARGET: f64 = 1.7;

#[derive(Parser)]
struct Args {
    /// Take only the N smallest programs. The target is for all, so there is no verdict.
    #[arg(long, value_name = "N")]
    smallest: Option<usize>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> ExitCode {
    let args = Args::parse();
    if !args.bench {
        return ExitCode::SUCCESS;
    }
    let mut files = darktable();
    if let Some(count) = args.smallest {
        files.sort_by_cached_key(|file| file.metadata().unwrap().len());
        files.truncate(count);
    }
    let cores = std::thread::available_parallelism().unwrap();
    println!("{} programs, {cores} cores, both caches empty", files.len());
    let ratio = prewarm(&files, 1) / prewarm(&files, 2);
    let verdict = match args.smallest {
        Some(_) => "no verdict on a sample",
        None if ratio >= TARGET => "met",
        None => "MISSED",
    };
    println!("two workers are {ratio:.2}x as fast as one (target {TARGET}x): {verdict}");
    ExitCode::from(u8::from(args.smallest.is_none() && ratio < TARGET))
}

/// The programs that darktable itself builds, which it lists in `programs.conf`.
fn darktable() -> Vec<PathBuf> {
    let fetch = Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts/fetch");
    let folder = Command::new(fetch).arg("darktable").run().stdout;
    let mut files = files_under(Path::new(folder.trim_end())).into_iter();
    let list = files.find(|file| file.ends_with("programs.conf")).unwrap();
    let text = std::fs::read_to_string(&list).unwrap();
    let names = text
        .lines()
        .filter_map(|line| line.split_whitespace().next());
    let names = names.filter(|name| !name.starts_with('#'));
    names.map(|name| list.with_file_name(name)).collect()
}

/// The seconds that it takes to store them all.
fn prewarm(files: &[PathBuf], workers: usize) -> f64 {
    let lab = Lab::new(Runtime::Pocl);
    let list = toml::Value::try_from(files).unwrap();
    lab.write("clstash.toml", format!("[[program]]\nfile = {list}\n"));
    let timed = |args: &str| {
        let started = Instant::now();
        let lines = lab.clstash(args).run().lines();
        assert_eq!(lines.len(), files.len());
        (started.elapsed().as_secs_f64(), lines)
    };
    let (seconds, lines) = timed(&format!("prewarm --json --jobs {workers}"));
    assert!(lines.iter().all(|line| line["outcome"] == "miss"));
    let each = lines.iter().map(|line| {
        let milliseconds = ["build_ms", "finish_ms"].map(|field| line[field].as_f64().unwrap());
        milliseconds.iter().sum::<f64>() / 1e3
    });
    let (longest, sum) = (each.clone().fold(0.0, f64::max), each.sum::<f64>());
    println!(
        "--jobs {workers}: {seconds:.1} s (longest program {longest:.1} s, workers busy {:.0}%); \
         again {:.2} s; --check {:.2} s",
        100.0 * sum / seconds / workers as f64,
        timed(&format!("prewarm --json --jobs {workers}")).0,
        timed("prewarm --json --check").0,
    );
    seconds
}
