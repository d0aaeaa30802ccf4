//! On PoCL, what the driver has compiled once it never compiles again. Each run is as in a fresh
//! container, and compiles are counted from the driver's own log. `make test-pocl7` runs these
//! on PoCL 7.

#![cfg(target_os = "linux")]

mod endings;
#[path = "../fake_driver/mod.rs"]
mod fake_driver;
mod generating;
mod merging;
mod own_binaries;
mod refreshing;
mod reports;
#[path = "../layer/runs.rs"]
#[allow(dead_code, reason = "the layer's tests use the rest")]
mod runs;
mod sources;
#[path = "../support/mod.rs"]
mod support;
mod surroundings;
mod trust;

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use fake_driver::wait_until;
use support::{Finish, Lab, Run, Runtime, files_under, probe};

/// Its `k.cl` gives 9.
fn lab() -> Lab {
    let lab = Lab::new(Runtime::Chosen);
    lab.write("k.cl", probe("9"));
    lab
}

/// Gives `command` an empty driver's cache of its own, and has the driver log its compiles.
fn fresh<'a>(lab: &Lab, command: &'a mut Command) -> &'a mut Command {
    let cache = tempfile::tempdir_in(lab.driver_cache()).unwrap().keep();
    logged(lab, command.env("POCL_CACHE_DIR", cache))
}

fn logged<'a>(lab: &Lab, command: &'a mut Command) -> &'a mut Command {
    match std::env::var_os("TEST_ICD") {
        None => command.env("POCL_DEBUG", "general"),
        Some(_) => command.env(
            "LD_PRELOAD",
            lab.compile_c("growing/announce.c", &["-shared", "-fPIC"]),
        ),
    }
}

/// Runs the library's app in a fresh container, and checks its results and the compiles.
#[track_caller]
fn start(lab: &Lab, args: &str, outcome: &str, compiles: usize) -> Run {
    check(lab, &mut lab.app(args), outcome, compiles)
}

#[track_caller]
fn check(lab: &Lab, app: &mut Command, outcome: &str, compiles: usize) -> Run {
    let run = fresh(lab, app).run().is(outcome).gives(9);
    assert_eq!(run.code_generations(), compiles, "{}", run.text("reason"));
    assert!(run.warnings().is_empty(), "{:?}", run.warnings());
    run
}

/// Puts the `clstash` command on the `PATH` of `app`, which then has workers.
fn with_workers(mut app: Command) -> Command {
    let folder = Path::new(env!("CARGO_BIN_EXE_clstash")).with_file_name("");
    let usual = std::env::var("PATH").unwrap();
    app.env("PATH", format!("{}:{usual}", folder.display()));
    app
}

/// The C app under the layer, set by hand.
fn by_hand(lab: &Lab, scenario: &str) -> Command {
    let mut command = lab.command(runs::app("lives"));
    command.args([scenario, "k.cl"]);
    command.env("OPENCL_LAYERS", support::layer());
    command
}

fn under_run(lab: &Lab, scenario: &str) -> Command {
    let mut command = runs::through(lab, "--json", runs::app("lives"));
    command.args([scenario, "k.cl"]);
    command
}

/// Runs the C app in a fresh container, checks its result, and counts its compiles.
#[track_caller]
fn compiles(lab: &Lab, command: &mut Command) -> usize {
    let run = fresh(lab, command).attempt();
    assert!(run.stdout.ends_with(" = 9\n"), "{run:#?}");
    run.code_generations()
}

/// An app that has printed its first line, and lives until its input closes or it is dropped.
struct Server(Child);

impl Server {
    fn start(command: &mut Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.stderr(Stdio::null()).spawn().unwrap();
        let mut line = String::new();
        let mut output = BufReader::new(child.stdout.as_mut().unwrap());
        output.read_line(&mut line).unwrap();
        assert!(!line.is_empty(), "it ended early");
        Self(child)
    }

    fn stop(mut self) {
        assert!(self.0.wait().unwrap().success());
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The shapes of each entry, as `ls` shows them.
fn shapes(lab: &Lab) -> Vec<String> {
    let cache = clstash::Cache::builder()
        .isolated()
        .dir(lab.cache())
        .build();
    let of_entry = |entry: clstash::EntryInfo| {
        let sizes = entry.shapes.iter().map(|own| own.sizes()[0].to_string());
        Vec::from_iter(sizes).join(",")
    };
    let mut all = Vec::from_iter(cache.entries().unwrap().into_iter().map(of_entry));
    all.sort();
    all
}

/// The launch code in the drivers' caches.
fn code_files(lab: &Lab) -> Vec<PathBuf> {
    let mut files = files_under(&lab.driver_cache());
    files.retain(|file| file.extension().is_some_and(|own| own == "so"));
    files
}

/// PoCL writes each file elsewhere, and moves it into its folder.
fn write_as_driver(path: &Path, bytes: &[u8]) {
    let draft = path.with_file_name("draft.temp");
    std::fs::write(&draft, bytes).unwrap();
    std::fs::rename(draft, path).unwrap();
}

/// No worker adds code to the entry of `k.cl` until this file is closed.
fn hold_finishing(lab: &Lab) -> std::fs::File {
    let key = lab.clstash("why k.cl --json").run().text("key");
    let locks = lab.cache().join("v1/locks");
    std::fs::create_dir_all(&locks).unwrap();
    let held = std::fs::File::create(locks.join(format!("{key}.finish"))).unwrap();
    held.lock().unwrap();
    held
}
