//! The commands that look after a cache and explain what it did.

#![cfg(any(target_os = "linux", windows))]

mod apps;
mod collecting;
mod doctor;
mod drivers;
mod finishing;
mod history;
mod inspecting;
mod listing;
#[cfg(unix)]
mod mesa;
mod rebuilding;
#[path = "../support/mod.rs"]
mod support;
mod terminal;
mod verifying;
mod why;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use serde_json::Value;
use support::{Finish, Lab, Run, Runtime, probe};

/// The state of a new entry in a lab of Rusticl, which keeps no machine code. On Windows, every lab
/// has Intel's runtime.
const STATE: &str = support::either("unfinished", "finished");

/// A lab whose `k.cl` computes 40, from `inc/common.h`, plus the macro `N`.
fn project(runtime: Runtime) -> Lab {
    let lab = Lab::new(runtime);
    write_project(&lab);
    lab
}

fn write_project(lab: &Lab) {
    lab.write("inc/common.h", "#define BASE 40\n");
    let source = format!("#include \"common.h\"\n{}", probe("BASE + N"));
    lab.write("k.cl", source);
}

/// The app, building the `k.cl` of a [`project`].
fn app(lab: &Lab, n: i32) -> Command {
    lab.app(&format!("k.cl -I inc --options -DN={n}"))
}

struct Stored {
    key: String,
    path: PathBuf,
}

/// Builds `NAME.cl` for each name, in one process.
fn store<const N: usize>(lab: &Lab, names: [&str; N]) -> [Stored; N] {
    let mut build = lab.clstash("build --json");
    for name in names {
        let file = format!("{name}.cl");
        lab.write(&file, format!("// {name:?}\n{}", probe("7")));
        build.arg(file);
    }
    let lines = build.run().lines();
    std::array::from_fn(|index| Stored {
        key: lines[index]["key"].as_str().unwrap().into(),
        path: lines[index]["entry"].as_str().unwrap().into(),
    })
}

impl Stored {
    fn last_used(&self, days_ago: u64) {
        let time = SystemTime::now() - Duration::from_secs(days_ago * 86_400);
        support::set_time(&self.path, time);
    }

    /// Flips a byte well past those that a listing reads.
    fn damage_its_end(&self) {
        let mut bytes = fs::read(&self.path).unwrap();
        let at = bytes.len() * 2 / 3;
        bytes[at] ^= 1;
        fs::write(&self.path, bytes).unwrap();
    }
}

trait Setting {
    /// Makes the driver give this as its version.
    fn on_release(&mut self, lab: &Lab, release: &str) -> &mut Self;

    fn on(&mut self, runtime: Runtime) -> &mut Self;

    fn with_no_driver(&mut self, lab: &Lab) -> &mut Self;
}

impl Setting for Command {
    fn on_release(&mut self, lab: &Lab, release: &str) -> &mut Self {
        let layer = lab.compile_c("operating/release.c", &["-shared", "-fPIC"]);
        self.env("OPENCL_LAYERS", layer)
            .env("DRIVER_RELEASE", release)
    }

    fn on(&mut self, runtime: Runtime) -> &mut Self {
        support::switch_driver(self, runtime)
    }

    fn with_no_driver(&mut self, lab: &Lab) -> &mut Self {
        support::hide_drivers(self, &lab.root().join("home"))
    }
}

/// These fields of each line of `--json`, joined by spaces.
fn rows(run: &Run, fields: &[&str]) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or(value.to_string(), Into::into);
    let row = |line: &Value| Vec::from_iter(fields.iter().map(|name| text(&line[name]))).join(" ");
    run.lines().iter().map(row).collect()
}

/// As [`rows`], for commands that report in the order in which their work ends.
fn sorted_rows(run: &Run, fields: &[&str]) -> Vec<String> {
    let mut rows = rows(run, fields);
    rows.sort();
    rows
}

fn names(lab: &Lab) -> Vec<String> {
    rows(&lab.clstash("ls --json --sort name").run(), &["name"])
}

/// The first word of the device's name.
fn device(lab: &Lab) -> String {
    let name = lab.clstash("devices --json").run().text("name");
    name.split(' ').next().unwrap().into()
}

fn delete_sources(lab: &Lab) {
    fs::remove_dir_all(lab.path("")).unwrap();
    fs::create_dir(lab.path("")).unwrap();
}

/// Moves the cache to where only `CLSTASH_READ_DIRS` would find it.
fn ship(lab: &Lab) -> PathBuf {
    let shipped = lab.root().join("shipped");
    fs::rename(lab.cache(), &shipped).unwrap();
    shipped
}

fn contents(folder: &Path) -> Vec<Vec<u8>> {
    let files = support::files_under(folder).into_iter();
    files.map(|file| fs::read(file).unwrap()).collect()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

#[track_caller]
fn assert_fails(command: &mut Command, code: i32, words: &str) {
    let run = command.attempt();
    assert_eq!(run.code, Some(code), "{run:#?}");
    assert_has(&run.stderr, &[words]);
}

/// On PoCL, with its own cache empty.
#[track_caller]
fn assert_hits_with_nothing_to_compile(lab: &Lab, app: &mut Command, value: i32) {
    lab.empty_driver_cache();
    let app = app.env("POCL_LEAVE_KERNEL_COMPILER_TEMP_FILES", "1");
    app.on(Runtime::Pocl).run().is("hit").gives(value);
    let generated = support::files_under(&lab.driver_cache());
    assert!(!generated.iter().any(|file| file.ends_with("parallel.bc")));
}
