//! Faults on demand, over a real driver and a real disk: see `layer.c` and `disk.c`.

#![allow(dead_code, unused_imports, reason = "each test file uses its own part")]

mod running;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod signals;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub use crate::support::wait_until;
use clstash::{Cache, GcRules, Inspection};
pub use running::{Running, Start};
pub use signals::Signal;

use crate::support::{Lab, Runtime, files_under, probe};

/// A lab whose `k.cl` computes 7, or the macro `N` if that is defined.
pub fn lab_with_kernel(runtime: Runtime) -> Lab {
    let lab = Lab::new(runtime);
    let source = format!("#ifndef N\n#define N 7\n#endif\n{}", probe("N"));
    lab.write("k.cl", source);
    lab
}

pub trait Faulty {
    /// Puts `layer.c` over the driver. Its calls add to the lab's [`calls`].
    fn watched(&mut self, lab: &Lab) -> &mut Self;

    /// Makes the first `times` such calls fail with `code`.
    fn failing(&mut self, lab: &Lab, call: &str, code: i32, times: u32) -> &mut Self;

    /// Sets one of the variables of `disk.c`.
    fn on_bad_disk(&mut self, lab: &Lab, variable: &str, value: u64) -> &mut Self;
}

impl Faulty for Command {
    fn watched(&mut self, lab: &Lab) -> &mut Self {
        self.env("OPENCL_LAYERS", shim(lab, "fake_driver/layer.c"))
            .env("FAKE_CALLS", calls_file(lab))
    }

    fn failing(&mut self, lab: &Lab, call: &str, code: i32, times: u32) -> &mut Self {
        self.watched(lab)
            .env("FAKE_FAIL", format!("{call} {code} {times}"))
    }

    fn on_bad_disk(&mut self, lab: &Lab, variable: &str, value: u64) -> &mut Self {
        self.env("LD_PRELOAD", shim(lab, "fake_driver/disk.c"))
            .env(variable, value.to_string())
    }
}

fn shim(lab: &Lab, source: &str) -> PathBuf {
    lab.compile_c(source, &["-shared", "-fPIC", "-ldl"])
}

fn calls_file(lab: &Lab) -> PathBuf {
    lab.root().join("fake-calls")
}

/// The calls that watched processes have made, in order.
pub fn calls(lab: &Lab) -> Vec<String> {
    let text = fs::read_to_string(calls_file(lab)).unwrap_or_default();
    text.lines().map(str::to_owned).collect()
}

pub fn count_calls(lab: &Lab, name: &str) -> usize {
    calls(lab).iter().filter(|call| *call == name).count()
}

pub fn forget_calls(lab: &Lab) {
    fs::write(calls_file(lab), "").unwrap();
}

/// The files in one of the cache's folders, such as `pending` or `tmp`.
pub fn files_in(lab: &Lab, folder: &str) -> Vec<PathBuf> {
    files_under(&lab.cache().join("v1").join(folder))
}

pub fn archives(lab: &Lab) -> Vec<PathBuf> {
    [files_in(lab, "entries"), files_in(lab, "pending")].concat()
}

/// Checks that every entry and recipe is whole, and lies under its own key.
#[track_caller]
pub fn assert_sound(lab: &Lab) {
    for path in archives(lab) {
        let opened = Inspection::open(&path).unwrap_or_else(|damage| panic!("{path:?}: {damage}"));
        let key = opened.entry.unwrap().info.key;
        assert!(path.ends_with(format!("{key}.zip.gz")), "{path:?}");
    }
}

pub fn size_of_files(paths: &[impl AsRef<Path>]) -> u64 {
    let size = |path| fs::metadata(path).unwrap().len();
    paths.iter().map(size).sum()
}

pub fn store(lab: &Lab) -> Cache {
    Cache::builder().isolated().dir(lab.cache()).build()
}

/// Evicts down to a size, and gives the number of entries that went.
pub fn shrink(lab: &Lab, bytes: u64) -> usize {
    let collected = store(lab).gc(&GcRules::default().max_size(bytes));
    collected.unwrap().removed.len()
}

/// The hits, misses and bypasses that the cache has counted.
pub fn counts(lab: &Lab) -> [u64; 3] {
    let stats = store(lab).stats().unwrap();
    [stats.hits, stats.misses, stats.bypasses]
}

/// `command`, started by a shell after `setup`, such as `ulimit -f 1`.
pub fn after_shell(lab: &Lab, setup: &str, command: &Command) -> Command {
    let mut shell = lab.command("sh");
    shell.args(["-c", &format!("{setup} && exec \"$0\" \"$@\"")]);
    shell.arg(command.get_program()).args(command.get_args());
    let variables = command.get_envs();
    shell.envs(variables.filter_map(|(name, value)| Some((name, value?))));
    shell
}
