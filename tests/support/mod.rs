//! What the tests share: a scratch world with a real runtime, and processes that run in it.

#![allow(dead_code, unused_imports, reason = "each test file uses its own part")]

pub mod archive;
mod launch;
mod run;
mod runtime;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;
mod wait;

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use clstash::opencl3::context::Context;
pub use run::{Finish, Run};
pub use runtime::Runtime;
pub use system::{has_ended, hide_drivers, switch_driver};
use tempfile::TempDir;
pub use wait::wait_until;

/// A kernel that writes `expression` plus its global id, for [`Run::gives`] to check.
pub fn probe(expression: &str) -> String {
    format!(
        "kernel void probe(global int *out) {{ out[get_global_id(0)] = ({expression}) + get_global_id(0); }}\n"
    )
}

/// What a test writes or expects on this system.
pub const fn either<'a>(unix: &'a str, windows: &'a str) -> &'a str {
    if cfg!(unix) { unix } else { windows }
}

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("fixtures")
        .join(name)
}

/// A home, a working folder, a cache and a driver's cache, all empty and all its own.
pub struct Lab {
    root: TempDir,
    runtime: Runtime,
}

impl Lab {
    pub fn new(runtime: Runtime) -> Self {
        let lab = Self {
            root: tempfile::tempdir().unwrap(),
            runtime,
        };
        for folder in ["home", "work", "driver"] {
            fs::create_dir(lab.root().join(folder)).unwrap();
        }
        lab
    }

    pub fn root(&self) -> &Path {
        self.root.path()
    }

    /// A path in the working folder.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root().join("work").join(name)
    }

    /// `CLSTASH_DIR`.
    pub fn cache(&self) -> PathBuf {
        self.root().join("cache")
    }

    pub fn driver_cache(&self) -> PathBuf {
        self.root().join("driver")
    }

    /// As in a fresh container.
    pub fn empty_driver_cache(&self) {
        fs::remove_dir_all(self.driver_cache()).unwrap();
        fs::create_dir(self.driver_cache()).unwrap();
    }

    /// Writes a file in the working folder, making its folders.
    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// The entries in the cache.
    pub fn entries(&self) -> Vec<PathBuf> {
        let mut files = files_under(&self.cache());
        files.retain(|path| path.components().any(|part| part.as_os_str() == "entries"));
        files
    }

    /// A command that sees this lab, and nothing of the user's set-up.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().current_dir(self.path(""));
        for name in [
            "PATH",
            "LD_LIBRARY_PATH",
            "RUST_BACKTRACE",
            "TEST_ICD",
            "TEST_DARKTABLE",
            "DOWNLOADS",
            "OPENCL_DYLIB_PATH",
        ] {
            command.envs(std::env::var_os(name).map(|value| (name, value)));
        }
        for name in ["POCL_CACHE_DIR", "MESA_SHADER_CACHE_DIR", "CUDA_CACHE_PATH"] {
            command.env(name, self.driver_cache());
        }
        command
            .env("HOME", self.root().join("home"))
            .env("CLSTASH_DIR", self.cache());
        // Workers that compile ahead would change what a test counts. Their own tests turn them on.
        command.env("CLSTASH_JOBS", "0");
        system::set_up(&mut command, self.root(), self.runtime);
        command
    }

    /// The `clstash` command, with `args` split at spaces.
    pub fn clstash(&self, args: &str) -> Command {
        self.with_args(env!("CARGO_BIN_EXE_clstash"), args)
    }

    /// An app that uses the library (`app.rs`), with `args` split at spaces.
    pub fn app(&self, args: &str) -> Command {
        self.with_args(env!("CARGO_BIN_EXE_clstash-test-app"), args)
    }

    fn with_args(&self, program: &str, args: &str) -> Command {
        let mut command = self.command(program);
        command.args(args.split_whitespace());
        command
    }

    /// Compiles a C file of `tests/` into the lab, with further flags for `cc`.
    pub fn compile_c(&self, source: &str, flags: &[&str]) -> PathBuf {
        let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests");
        system::compile_c(&tests.join(source), flags, self.root())
    }

    /// Runs `command`, and gives with it the program calls that reached the driver, each as a
    /// line of `spy.c`.
    pub fn spy(&self, command: &mut Command) -> (Run, Vec<String>) {
        let (layer, log) = (
            self.compile_c("support/spy.c", &["-shared", "-fPIC"]),
            self.root().join("calls"),
        );
        fs::write(&log, "").unwrap();
        let run = command
            .env("OPENCL_LAYERS", layer)
            .env("SPY_LOG", &log)
            .run();
        let calls = fs::read_to_string(log).unwrap();
        (
            run,
            calls
                .lines()
                .map(|line| line.trim_end().to_owned())
                .collect(),
        )
    }
}

/// Launches a [`probe`] kernel on each of the program's devices, and gives its one value.
#[track_caller]
pub fn value_of(program: &clstash::Program, context: &Context) -> i32 {
    let launches = program
        .devices()
        .into_iter()
        .map(|device| launch::launch(program, context, device, 8).unwrap());
    let values: Vec<_> = launches
        .flat_map(|launch| (0..).zip(launch).map(|(id, value)| value - id))
        .collect();
    assert!(values.iter().all(|value| *value == values[0]), "{values:?}");
    values[0]
}

/// Sets a file's time of modification.
pub fn set_time(path: impl AsRef<Path>, time: std::time::SystemTime) {
    let file = fs::File::options().write(true).open(path).unwrap();
    file.set_modified(time).unwrap();
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for child in fs::read_dir(folder).into_iter().flatten() {
        let child = child.unwrap();
        match child.file_type().unwrap().is_dir() {
            true => files.extend(files_under(&child.path())),
            false => files.push(child.path()),
        }
    }
    files.sort();
    files
}

/// Runs `body` once on each runtime, with a context on all its devices.
///
/// A loader reads its variables once, so each run is this very test in a process of its own, in
/// a lab's working folder. `Cache::new()` there is the lab's cache.
pub fn in_process(runtimes: &[Runtime], body: impl FnOnce(&Context)) {
    const MARK: &str = "TEST_IN_PROCESS";
    if std::env::var_os(MARK).is_some() {
        let devices = clstash::DeviceInfo::all().unwrap();
        return body(&clstash::DeviceInfo::contexts(&devices).unwrap()[0]);
    }
    let test = std::thread::current().name().unwrap().to_owned();
    for &runtime in runtimes {
        let lab = Lab::new(runtime);
        let mut command = lab.command(std::env::current_exe().unwrap());
        let run = command
            .args([&test, "--exact", "--include-ignored", "--nocapture"])
            .env(MARK, "1")
            .attempt();
        let passed = run.code == Some(0) && run.stdout.contains(" 1 passed");
        assert!(passed, "on {runtime:?}:\n{}\n{}", run.stdout, run.stderr);
        print!("{}", run.stdout);
    }
}

/// The layer, which cargo builds beside the tests.
pub fn layer() -> PathBuf {
    let test = std::env::current_exe().unwrap();
    test.with_file_name(format!("{DLL_PREFIX}clstash_layer{DLL_SUFFIX}"))
}

/// The folder of `name`, which `scripts/fetch` unpacks unless it is there.
pub fn fetch(name: &str) -> PathBuf {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts/fetch");
    Command::new(script).arg(name).run().stdout.trim().into()
}
