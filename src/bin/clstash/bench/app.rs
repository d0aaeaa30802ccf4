//! Measuring a whole app, from its start to its end, each time in a fresh home.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Instant;

use anyhow::{Context, ensure};
use clstash::DeviceInfo;
use sha2::{Digest, Sha256};

use super::measurement::{Builds, Kind, Measurement};
use super::schedule::{Sample, Schedule};
use super::workspace::{Workspace, driver_cache, last_words};
use crate::output::{self, Usage};

const KINDS: [Kind; 4] = [Kind::Cold, Kind::DriverWarm, Kind::Hit, Kind::HitLater];

/// Each variable, and its folder in a fresh home. All are set, because some apps take their home
/// from the password file and not from `HOME`.
const HOME_FOLDERS: [(&str, &str); 6] = [
    ("APPDATA", ".config"),
    ("LOCALAPPDATA", ".cache"),
    ("XDG_CACHE_HOME", ".cache"),
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_STATE_HOME", ".local/state"),
];

pub fn measure(
    command: &[OsString],
    schedule: &Schedule,
    workspace: &Workspace,
) -> anyhow::Result<Measurement> {
    if !schedule.only.iter().all(|kind| KINDS.contains(kind)) {
        let message = "an app's kinds of start are cold, driver-warm, hit and hit-later";
        return Err(Usage(message.into()).into());
    }
    // Read first: a loader that lists the devices may cut this list short.
    let layers = std::env::var_os("OPENCL_LAYERS");
    let devices = DeviceInfo::all().unwrap_or_default();
    devices.iter().for_each(super::warn_unless_isolated);
    let words: Vec<_> = command.iter().map(|word| word.to_string_lossy()).collect();
    let mut result = Measurement {
        name: words.join(" "),
        work: "whole process".into(),
        isolated: !devices.is_empty() && devices.iter().all(super::can_isolate),
        ..Measurement::default()
    };
    let mut app = App {
        command,
        workspace,
        layers,
        cache_variables: devices.iter().filter_map(|d| d.cache_variable).collect(),
        warmed: BTreeSet::new(),
        builds: None,
    };
    let measured = app.measure(schedule, &mut result);
    workspace.go_on()?;
    result.error = measured.err().map(|error| format!("{error:#}"));
    Ok(result)
}

struct App<'a> {
    command: &'a [OsString],
    workspace: &'a Workspace,
    layers: Option<OsString>,
    cache_variables: Vec<&'static str>,
    /// The kinds whose driver's cache a run has filled.
    warmed: BTreeSet<Kind>,
    /// The builds of the run that compiled most, the warm-up aside.
    builds: Option<Builds>,
}

impl App<'_> {
    fn measure(&mut self, schedule: &Schedule, result: &mut Measurement) -> anyhow::Result<()> {
        let kinds = schedule.kinds(&KINDS);
        let bar = output::progress(schedule.samples.into(), "Measuring");
        if kinds.iter().any(|kind| kind.is_hit()) {
            crate::run::check_layer()?;
            bar.set_message("the warm-up run");
            self.start(Kind::Miss, None).context("the warm-up run")?;
            // An app that never hits is found out now, and not after its cold samples.
            self.sample(Kind::HitLater, Some(Kind::HitLater))?;
        }
        let samples = schedule.take(&kinds, &bar, |kind| {
            bar.set_message(kind.to_string());
            if kind.is_warm() && !self.warmed.contains(&kind) {
                self.sample(kind, Some(kind))?;
            }
            // The first cold sample fills the driver's cache for the warm ones.
            let fills = kind == Kind::Cold && !self.warmed.contains(&Kind::DriverWarm);
            self.sample(kind, Some(if fills { Kind::DriverWarm } else { kind }))
        })?;
        result.builds = self.builds;
        samples.fill(result);
        Ok(())
    }

    fn sample(&mut self, kind: Kind, cache_of: Option<Kind>) -> anyhow::Result<Sample> {
        let (ms, output) = self.start(kind, cache_of).context(kind)?;
        self.warmed.extend(cache_of);
        if kind.is_hit() {
            let builds = builds_in(&output).context("`clstash run` gave no summary")?;
            ensure!(
                builds.hits > 0,
                "the layer saw no hit after the warm-up run {}",
                last_words(&output)
            );
            let both = self.builds.into_iter().chain([builds]);
            self.builds = both.max_by_key(|builds| builds.misses + builds.bypasses);
        }
        Ok(Sample {
            ms,
            output: Some(hex::encode(Sha256::digest(&output.stdout))),
            ..Sample::default()
        })
    }

    /// Runs the app once, with the driver's cache of the kind `cache_of`, and times it.
    fn start(&self, kind: Kind, cache_of: Option<Kind>) -> anyhow::Result<(f64, Output)> {
        let scratch = self.workspace.scratch()?;
        let is_cached = kind == Kind::Miss || kind.is_hit();
        let mut command = match is_cached {
            true => {
                let mut run = clstash::child_command(std::env::current_exe()?);
                run.args(["run", "--json", "--"]).arg(&self.command[0]);
                run
            }
            false => clstash::child_command(&self.command[0]),
        };
        command.args(&self.command[1..]);
        let drivers = driver_cache(cache_of, self.workspace.root(), scratch.path())?;
        self.isolate(&mut command, &scratch.path().join("home"), drivers)?;
        // The app may use the library, or have the layer set by hand.
        command.env("CLSTASH_MODE", if is_cached { "on" } else { "off" });

        let started = Instant::now();
        let output = self.workspace.run(&mut command)?;
        let ms = output::milliseconds(started.elapsed());
        let succeeded = output.status.success();
        ensure!(succeeded, "the app failed {}", last_words(&output));
        Ok((ms, output))
    }

    fn isolate(&self, command: &mut Command, home: &Path, drivers: PathBuf) -> anyhow::Result<()> {
        for (name, _) in std::env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"CLSTASH_") && name != "CLSTASH_LAYER" {
                command.env_remove(name);
            }
        }
        for (name, folder) in HOME_FOLDERS {
            std::fs::create_dir_all(home.join(folder))?;
            command.env(name, home.join(folder));
        }
        command
            .env("HOME", home)
            .env("CLSTASH_DIR", self.workspace.root().join("clstash"))
            .envs(self.layers.iter().map(|list| ("OPENCL_LAYERS", list)))
            .envs(self.cache_variables.iter().map(|name| (name, &drivers)));
        Ok(())
    }
}

/// The summary ends what `run` prints, perhaps on a line that the app began.
fn builds_in(output: &Output) -> Option<Builds> {
    let start = memchr::memrchr(b'{', &output.stderr)?;
    let mut values = serde_json::Deserializer::from_slice(&output.stderr[start..]).into_iter();
    values.next()?.ok()
}
