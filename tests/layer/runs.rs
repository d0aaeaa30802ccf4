//! Running an app with no layer, with a cold cache and with a warm one.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use serde_json::Value;

use crate::support::{Finish, Lab, Run, Runtime, layer, probe};

/// The C app `name` of `apps/`, which is compiled once for all tests.
pub fn app(name: &'static str) -> PathBuf {
    static COMPILED: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let built = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("layer-{name}"));
    let mut compiled = COMPILED.lock().unwrap();
    if compiled.insert(name) {
        // A test that runs in a process of its own may be starting the last one.
        let new = built.with_extension(std::process::id().to_string());
        Command::new("cc")
            .arg(format!(
                "{}/tests/layer/apps/{name}.c",
                env!("CARGO_MANIFEST_DIR")
            ))
            .args(["-pthread", "-Wl,--as-needed", "-lOpenCL", "-ldl", "-o"])
            .arg(&new)
            .run();
        std::fs::rename(new, &built).unwrap();
    }
    built
}

/// A lab with `probe.cl`, whose kernel gives 7.
pub fn lab_with_probe(runtime: Runtime) -> Lab {
    let lab = Lab::new(runtime);
    lab.write("probe.cl", probe("7"));
    lab
}

/// `clstash run` with `flags`, which are split at spaces, ready for the app's arguments.
pub fn through(lab: &Lab, flags: &str, app: impl AsRef<OsStr>) -> Command {
    let mut command = lab.clstash(&format!("run {flags} --"));
    command.arg(app).env("CLSTASH_LAYER", layer());
    command
}

/// Builds `probe.cl` with `clstash run --json`, and lives as `scenario` of `lives.c` says.
pub fn live(lab: &Lab, flags: &str, scenario: &str) -> Command {
    let mut command = through(lab, &format!("--json {flags}"), app("lives"));
    command.args([scenario, "probe.cl"]);
    command
}

pub const GIVES_SEVEN: &str = "value_of(program) = 7\n";

/// The line that `clstash run --json` ends with.
#[track_caller]
pub fn summary(run: &Run) -> Value {
    let line = run.stderr.rfind('{').map(|start| &run.stderr[start..]);
    let summary = line.and_then(|line| serde_json::from_str(line).ok());
    summary.unwrap_or_else(|| panic!("no summary: {run:#?}"))
}

/// Its hits, misses and bypasses.
#[track_caller]
pub fn counts(run: &Run) -> [u64; 3] {
    ["hits", "misses", "bypasses"].map(|name| summary(run)[name].as_u64().unwrap())
}

pub struct Runs {
    pub bare: Run,
    pub cold: Run,
    /// With the driver's cache empty.
    pub warm: Run,
}

impl Runs {
    pub fn of(
        lab: &Lab,
        app: impl AsRef<Path>,
        set_up: impl Fn(&mut Command) -> &mut Command,
    ) -> Self {
        let cached = || set_up(&mut through(lab, "--json", app.as_ref())).attempt();
        let (bare, cold) = (set_up(&mut lab.command(&app)).attempt(), cached());
        lab.empty_driver_cache();
        let warm = cached();
        Self { bare, cold, warm }
    }

    /// Checks that the app printed the same and ended the same way each time.
    #[track_caller]
    pub fn agree(self) -> Self {
        for (state, run) in [("cold", &self.cold), ("warm", &self.warm)] {
            let lines = self.bare.stdout.lines().zip(run.stdout.lines());
            let changed: Vec<_> = lines.filter(|(bare, cached)| bare != cached).collect();
            assert!(changed.is_empty(), "{state}: {changed:#?}\n{}", run.stderr);
            let said = format!(
                "{state}:\n{}\nwith no layer:\n{}",
                run.stderr, self.bare.stderr
            );
            assert_eq!(run.code, self.bare.code, "{said}");
            assert_eq!(run.stdout, self.bare.stdout, "{said}");
            assert!(!run.stderr.contains("panicked"), "{said}");
        }
        self
    }

    /// Checks that the app succeeded, and that it printed `text`.
    #[track_caller]
    pub fn print(self, text: &str) -> Self {
        let bare = &self.bare;
        assert!(
            bare.code == Some(0) && bare.stdout.contains(text),
            "{bare:#?}"
        );
        self
    }

    /// Checks the hits, misses and bypasses of the warm run. A failed build is a miss.
    #[track_caller]
    pub fn count(self, wanted: [u64; 3]) -> Self {
        assert!(
            counts(&self.cold)[1] > 0 || wanted[0] == 0,
            "{:#?}",
            self.cold
        );
        assert_eq!(counts(&self.warm), wanted, "{}", self.warm.stderr);
        self
    }
}
