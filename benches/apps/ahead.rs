//! Cold starts of a known app, against the same app with no cache. The driver's cache is empty in
//! every start.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, ensure};
use clap::ValueEnum;
use serde_json::Value;

use crate::app::App;
use crate::container::{Container, Ended, Machine};
use crate::rig::{UPGRADE, fetch, print_table, time};
use crate::verdict::{Verdict, median};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Start {
    /// A variable of the key has changed, which stands for a new driver
    Upgrade,
    /// A header that all programs include has changed
    Header,
    /// The first start, with a file of recipes in CLSTASH_READ_DIRS
    Shipped,
    /// The first start, with nothing
    Unknown,
    /// After its first program, the app builds none that its record has
    Wrong,
    /// An upgrade, with one core
    OneCore,
    /// An upgrade, with another process spinning for each core
    Busy,
}

impl Start {
    fn title(self) -> &'static str {
        match self {
            Self::Upgrade => "after an upgrade",
            Self::Header => "after a header edit",
            Self::Shipped => "from a shipped record",
            Self::Unknown => "unknown app",
            Self::Wrong => "wrong record",
            Self::OneCore => "one core",
            Self::Busy => "every core busy",
        }
    }

    /// How many times as fast as no cache it has to be.
    fn least_gain(self, app: App, runtime: &str) -> Option<f64> {
        let (is_gpu, has_many_cores) = (runtime == "nvidia", cores() >= 16);
        match (self, app) {
            (Self::Unknown | Self::Wrong | Self::OneCore | Self::Busy, _) => Some(1.0 / 1.1),
            (_, App::Darktable) if has_many_cores => Some(if is_gpu { 3.5 } else { 4.5 }),
            (_, App::Darktable) => Some(1.6),
            (_, App::Openmm) if is_gpu => Some(2.0),
            (_, App::Openmm) if runtime.starts_with("pocl") => {
                Some(if has_many_cores { 3.0 } else { 1.4 })
            }
            _ => None,
        }
    }
}

pub fn measure(
    machine: &Machine,
    apps: &[App],
    starts: &[Start],
    samples: usize,
) -> anyhow::Result<Vec<Verdict>> {
    let (mut rows, mut verdicts) = (Vec::new(), Vec::new());
    for &app in apps {
        let known = Known::new(machine, app)?;
        let is_for_app = |start: &&Start| {
            app == App::Darktable || matches!(start, Start::Upgrade | Start::Unknown)
        };
        for &start in starts.iter().filter(is_for_app) {
            let (mut bare, mut cached, mut summary) = (Vec::new(), Vec::new(), Value::Null);
            for _ in 0..samples {
                bare.push(known.start(start, false)?.milliseconds);
                let ended = known.start(start, true)?;
                summary = serde_json::from_str(ended.stderr.lines().last().unwrap_or_default())?;
                ensure!(summary["misses"] != 0, "the start was not cold: {summary}");
                cached.push(ended.milliseconds);
            }
            let (bare, cached) = (median(&bare), median(&cached));
            let title = format!("{}, {}", app.title(), start.title());
            verdicts.extend(start.least_gain(app, &machine.runtime.name).map(|least| {
                match least < 1.0 {
                    true => Verdict::at_most(title.clone(), cached / bare, 1.1),
                    false => Verdict::at_least(title.clone(), bare / cached, least),
                }
            }));
            rows.push([
                title,
                time(bare),
                time(cached),
                format!("{:.2}×", bare / cached),
                summary["compiled_ahead"].to_string(),
                time(summary["waited_ms"].as_f64().unwrap_or(0.0)),
                time(known.largest_ms),
            ]);
        }
    }
    println!(
        "Cold starts on {} cores, as medians of {samples}.\n",
        cores()
    );
    let titles = [
        "Start",
        "No cache",
        "clstash",
        "Gain",
        "Ahead",
        "Waited",
        "Largest program",
    ];
    print_table(titles, &rows);
    Ok(verdicts)
}

/// An app that has run once.
struct Known<'a> {
    machine: &'a Machine,
    command: Vec<OsString>,
    /// It holds the cache, the file of recipes, and darktable's sources.
    first: Container<'a>,
    output: String,
    /// No number of cores can make the start shorter than this.
    largest_ms: f64,
}

impl<'a> Known<'a> {
    fn new(machine: &'a Machine, app: App) -> anyhow::Result<Self> {
        let (first, mut command) = (Container::new(machine, true)?, app.command(machine)?);
        if app == App::Darktable {
            copy(&fetch("darktable")?, &first.path("kernels"))?;
            command[1] = first.path("kernels").into();
        }
        let output = first.run(&command)?.stdout;
        let clstash = |args: &[&str]| {
            let mut command = machine.runtime.command(&machine.clstash);
            command
                .current_dir(first.path(""))
                .env("CLSTASH_DIR", "cache");
            anyhow::Ok(command.args(args).output()?.stdout)
        };
        clstash(&["export", "--recipes-only", "recipes"])?;
        let entries = clstash(&["ls", "--json"])?;
        let entries = serde_json::Deserializer::from_slice(&entries).into_iter::<Value>();
        let costs = entries
            .flatten()
            .filter_map(|own| own["compile_ms"].as_f64());
        Ok(Self {
            machine,
            command,
            largest_ms: costs.fold(0.0, f64::max),
            first,
            output,
        })
    }

    fn start(&self, start: Start, is_cached: bool) -> anyhow::Result<Ended> {
        let (container, mut app) = (
            Container::new(self.machine, is_cached)?,
            self.command.clone(),
        );
        if !matches!(start, Start::Shipped | Start::Unknown) {
            copy(&self.first.path("cache"), &container.path("cache"))?;
        }
        match start {
            Start::Header => {
                let header = self.first.path("kernels/common.h");
                fs::write(&header, fs::read_to_string(&header)? + "// An edit.\n")?;
            }
            Start::Wrong => app.push("other".into()),
            Start::OneCore => _ = app.splice(..0, ["taskset", "-c", "0"].map(Into::into)),
            _ => {}
        }
        let mut command = container.command(&app);
        match start {
            Start::Shipped => _ = command.env("CLSTASH_READ_DIRS", self.first.path("recipes")),
            Start::Header => {}
            _ => _ = command.envs(UPGRADE.map(|name| (name, "0"))),
        }
        let hogs = if start == Start::Busy { cores() } else { 0 };
        let _hogs = (0..hogs)
            .map(|_| Hog::start())
            .collect::<anyhow::Result<Vec<_>>>()?;
        let ended = container.time(&mut command)?;
        ensure!(ended.stdout == self.output, "it printed {}", ended.stdout);
        Ok(ended)
    }
}

struct Hog(Child);

impl Hog {
    fn start() -> anyhow::Result<Self> {
        let mut spin = Command::new("sh");
        spin.args(["-c", "while :; do :; done"])
            .stdout(Stdio::null());
        Ok(Self(spin.spawn()?))
    }
}

impl Drop for Hog {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, Into::into)
}

fn copy(from: &Path, to: &Path) -> anyhow::Result<()> {
    let copied = Command::new("cp").arg("-a").args([from, to]).status()?;
    copied.success().then_some(()).context("cannot copy")
}
