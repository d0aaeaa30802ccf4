//! A known app's cold start is compiled ahead.
//!
//! The app stops at a gate after its first program, so that no test depends on who is quicker. Its
//! compiles are counted by PoCL's own log, which workers do not share with it.

#![cfg(target_os = "linux")]

mod manners;
mod records;
mod replay;
#[path = "../layer/runs.rs"]
#[allow(dead_code, reason = "the layer's tests use the rest")]
mod runs;
mod shipping;
#[path = "../support/mod.rs"]
mod support;
mod warm;

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use support::{Finish, Lab, Run, Runtime, files_under, probe, wait_until};

/// The steps of the usual app, whose values are those of [`values`].
const STEPS: &str = "a.cl wait b.cl c.cl d.cl";

/// A lab in which `a.cl` to `h.cl` give 1 to 8, plus `BASE` from `inc/base.h`.
fn lab() -> Lab {
    let cpus = std::thread::available_parallelism().unwrap().get();
    assert!(cpus >= 2, "these tests need two CPUs");
    let lab = Lab::new(Runtime::Chosen);
    write_sources(&lab);
    lab
}

fn write_sources(lab: &Lab) {
    lab.write("inc/base.h", "#define BASE 10\n");
    for (name, value) in ('a'..='h').zip(1..) {
        let kernel = probe(&format!("BASE + {value}"));
        lab.write(
            format!("{name}.cl"),
            format!("#include \"base.h\"\n{kernel}"),
        );
    }
}

fn values(base: i32, count: i32) -> String {
    String::from_iter((1..=count).map(|own| format!("{}\n", base + own)))
}

/// The app under `clstash run`, as in a fresh container.
fn app(lab: &Lab, steps: &str) -> Command {
    with_steps(
        lab,
        runs::through(lab, "--json", runs::app("starter")),
        steps,
    )
}

fn with_steps(lab: &Lab, mut command: Command, steps: &str) -> Command {
    let options = format!("-I {}", lab.path("inc").display());
    command.args(["steps", &options]).args(steps.split(' '));
    let driver_cache = tempfile::tempdir_in(lab.driver_cache()).unwrap().keep();
    command.env("POCL_CACHE_DIR", driver_cache);
    command
        .env("POCL_DEBUG", "general,llvm")
        .env_remove("CLSTASH_JOBS");
    command
}

/// A changed variable of the key stands for a new driver.
fn upgraded(mut command: Command) -> Command {
    command.env("POCL_RELEASE_UNDER_TEST", "2");
    command.env("CUDA_PREFER_FAMILY_CONDITIONAL_BINARY", "0");
    command
}

/// An app that has not passed its gate yet.
struct Started {
    child: Child,
    log: tempfile::NamedTempFile,
}

impl Started {
    fn new(mut command: Command) -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let child = command.stderr(log.reopen().unwrap()).spawn().unwrap();
        Self { child, log }
    }

    /// Lets it go on once its pool has ended.
    fn after_pool(self, lab: &Lab) -> Run {
        wait_until("the first program is there", || told(lab, "Compiled") > 0);
        wait_until("the pool has ended", || in_cache(lab, "jobs").is_empty());
        self.finish()
    }

    fn finish(self) -> Run {
        let mut run = Run::from(self.child.wait_with_output().unwrap());
        run.stderr = String::from_utf8_lossy(&fs::read(self.log.path()).unwrap()).into();
        assert_eq!(run.code, Some(0), "{}", last_lines(&run));
        run
    }
}

/// How often running apps have told of this.
fn told(lab: &Lab, word: &str) -> usize {
    let files = in_cache(lab, "running");
    String::from_iter(files.iter().flat_map(fs::read_to_string))
        .matches(word)
        .count()
}

fn in_cache(lab: &Lab, folder: &str) -> Vec<PathBuf> {
    files_under(&lab.cache().join("v1").join(folder))
}

fn last_lines(run: &Run) -> String {
    let lines = Vec::from_iter(run.stderr.lines());
    lines[lines.len().saturating_sub(3)..].join("\n")
}

/// The programs that were compiled ahead, those of them that went unused, and the app's misses.
fn ahead(run: &Run) -> [u64; 3] {
    ["compiled_ahead", "unused_predictions", "misses"]
        .map(|own| runs::summary(run)[own].as_u64().unwrap())
}

/// How many sources and how many launches the app's own PoCL compiled.
fn compiles(run: &Run) -> [usize; 2] {
    [
        run.stderr.matches("all build options").count(),
        run.code_generations(),
    ]
}

/// The processes that have this lab's cache in their environment and `role` as their first argument.
fn processes(lab: &Lab, role: &str) -> Vec<u32> {
    let is_it = |id: &u32| {
        let read = |name| fs::read(format!("/proc/{id}/{name}")).unwrap_or_default();
        let cache = lab.cache().into_os_string().into_encoded_bytes();
        read("cmdline").split(|byte| *byte == 0).nth(1) == Some(role.as_bytes())
            && memchr::memmem::find(&read("environ"), &cache).is_some()
    };
    let names = fs::read_dir("/proc").unwrap().flatten();
    let ids = names.filter_map(|own| own.file_name().to_str()?.parse().ok());
    ids.filter(is_it).collect()
}
