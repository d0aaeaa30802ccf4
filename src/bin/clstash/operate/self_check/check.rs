//! One device's self-check: a miss and then a hit, each in a child with an empty driver's cache.
//!
//! It trusts nothing that clstash knows of a driver. A compile shows as a file in the driver's
//! cache that the entry did not bring, or as time.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use clstash::plumbing::child::Child;
use clstash::{Archive, DeviceInfo};
use serde::Serialize;
use tempfile::TempDir;

use super::trial::{Answer, Launched, Request};
use crate::interrupts;

const TIMEOUT: Duration = Duration::from_secs(120);
/// Final code loads in a few hundredths of a miss's time, and intermediate code in about half.
const MOST_SHARE_OF_A_LOAD: f64 = 0.25;
/// Under this, a miss is too quick to compare a hit with.
const LEAST_MISS_MS: f64 = 40.0;
/// A busy machine can slow any one hit, so a slow one is repeated.
const MOST_HITS: usize = 3;
/// The lines of a signature that describe the machine.
const MACHINE_TAGS: [&str; 6] = [
    "platform", "device", "compiler", "setting", "variable", "os",
];

#[derive(Default, Serialize)]
pub struct Check {
    /// Why the check failed.
    pub problem: Option<String>,
    /// What clstash said of the hit.
    pub reason: Option<String>,
    pub right_after_hit: Option<bool>,
    pub left_to_compile: Option<bool>,
    /// How `left_to_compile` was judged.
    pub evidence: Option<String>,
    /// From asking for the program to its first result.
    pub miss_ms: Option<f64>,
    pub hit_ms: Option<f64>,
    /// What the driver put in its own cache for the miss, which shows its layout.
    pub files_of_miss: Vec<String>,
    /// What it put there for the hit, less what the entry holds.
    pub files_of_hit: Vec<String>,
    pub signature: Vec<String>,
}

pub struct Checker {
    cache_variables: BTreeSet<&'static str>,
    settings: Vec<(String, String)>,
}

/// A finished child, with the driver's cache that it had.
struct Trial {
    launched: Launched,
    driver_cache: TempDir,
    /// Those that came after the driver had started.
    new_files: Vec<PathBuf>,
}

impl Checker {
    pub fn new(devices: &[DeviceInfo], settings: Vec<(String, String)>) -> anyhow::Result<Self> {
        // A signal lets the folders be removed.
        interrupts::note()?;
        let known = devices.iter().filter_map(|device| device.cache_variable);
        Ok(Self {
            // A driver that we do not know may well follow the last.
            cache_variables: known.chain(["XDG_CACHE_HOME"]).collect(),
            settings,
        })
    }

    /// Fails only if it is interrupted. Any other trouble is the check's `problem`.
    pub fn check(&self, device: &DeviceInfo) -> anyhow::Result<Check> {
        let mut check = Check::default();
        check.problem = self
            .fill(device, &mut check)
            .err()
            .map(|e| format!("{e:#}"));
        ensure!(interrupts::noted().is_none(), "interrupted");
        Ok(check)
    }

    fn fill(&self, device: &DeviceInfo, check: &mut Check) -> anyhow::Result<()> {
        let cache = scratch()?;
        let miss = self
            .trial(device, cache.path())
            .context("the miss failed")?;
        let (miss_ms, reason) = (miss.launched.milliseconds, &miss.launched.reason);
        (check.miss_ms, check.files_of_miss) = (Some(miss_ms), miss.describe(|_| true));
        ensure!(
            miss.launched.is_right,
            "the driver gives a wrong result from source"
        );
        let entry = miss.launched.entry.as_ref();
        let entry = entry.with_context(|| format!("nothing was stored: {reason}"))?;
        check.signature = machine_lines(entry)?;
        let mut stored = Vec::new();
        flate2::read::GzDecoder::new(File::open(entry)?).read_to_end(&mut stored)?;

        let mut hit_ms = f64::INFINITY;
        for _ in 0..MOST_HITS {
            let hit = self.trial(device, cache.path()).context("the hit failed")?;
            let Launched {
                is_hit,
                is_right,
                reason,
                milliseconds,
                ..
            } = &hit.launched;
            ensure!(*is_hit, "the second build was no hit: {reason}");
            check.reason = Some(reason.clone());
            hit_ms = hit_ms.min(*milliseconds);
            (check.right_after_hit, check.hit_ms) = (Some(*is_right), Some(hit_ms));
            ensure!(
                *is_right,
                "a hit gives a wrong result; set CLSTASH_MODE=off for this device"
            );
            check.files_of_hit = hit.describe(|file| memchr::memmem::find(&stored, file).is_none());
            if !check.files_of_hit.is_empty() || hit_ms < miss_ms * MOST_SHARE_OF_A_LOAD {
                break;
            }
        }
        let share = hit_ms / miss_ms;
        let by_time = format!("a hit took {:.0}% of a miss's time", share * 100.0);
        let (left, evidence) = if !check.files_of_hit.is_empty() {
            (
                Some(true),
                "after a hit, the driver added code to its own cache".into(),
            )
        } else if miss_ms < LEAST_MISS_MS {
            (None, "a miss is too quick to compare a hit with".into())
        } else if share >= MOST_SHARE_OF_A_LOAD {
            (Some(true), by_time)
        } else if device.tested || !check.files_of_miss.is_empty() {
            (Some(false), by_time)
        } else {
            (
                None,
                by_time + ", but a cache of the driver's own may have helped it",
            )
        };
        (check.left_to_compile, check.evidence) = (left, Some(evidence));
        Ok(())
    }

    fn trial(&self, device: &DeviceInfo, cache: &Path) -> anyhow::Result<Trial> {
        let driver_cache = scratch()?;
        let folder = driver_cache.path();
        let mut command = clstash::child_command(std::env::current_exe()?);
        command.args(["doctor", "--trial"]);
        command.envs(self.cache_variables.iter().map(|name| (name, folder)));
        let mut child = Child::start(&mut command)?;
        let mut ask = |request| {
            let is_interrupted = || interrupts::noted().is_some();
            let answer: Answer = child.ask(&request, TIMEOUT, is_interrupted, drop)?;
            answer.map_err(|message| anyhow!(message))
        };
        ask(Request::Start {
            device: device.index,
        })?;
        let before = files_under(folder);
        let (cache, settings) = (cache.into(), self.settings.clone());
        let launched = ask(Request::Launch { cache, settings })?.context("it launched nothing")?;
        child.dismiss();
        Ok(Trial {
            new_files: files_under(folder).difference(&before).cloned().collect(),
            launched,
            driver_cache,
        })
    }
}

impl Trial {
    /// The name and size of each new file that could hold code, if `is_wanted` takes its content.
    fn describe(&self, is_wanted: impl Fn(&[u8]) -> bool) -> Vec<String> {
        let describe = |path: &PathBuf| {
            let bytes = fs::read(path).ok().filter(|bytes| !bytes.is_empty())?;
            let name = path.strip_prefix(&self.driver_cache).ok()?.display();
            (!path.ends_with("index") && is_wanted(&bytes))
                .then(|| format!("{name}, {} bytes", bytes.len()))
        };
        self.new_files.iter().filter_map(describe).collect()
    }
}

fn scratch() -> anyhow::Result<TempDir> {
    let folder = std::env::temp_dir();
    TempDir::with_prefix("clstash-check-")
        .with_context(|| format!("cannot make a folder in {}", folder.display()))
}

fn files_under(folder: &Path) -> BTreeSet<PathBuf> {
    let children = fs::read_dir(folder).into_iter().flatten().flatten();
    let files = |path: PathBuf| match path.is_dir() {
        true => files_under(&path),
        false => [path].into(),
    };
    children.flat_map(|child| files(child.path())).collect()
}

fn machine_lines(entry: &Path) -> anyhow::Result<Vec<String>> {
    let archive = Archive::read(File::open(entry)?)?;
    let text = String::from_utf8_lossy(archive.signature().unwrap_or_default());
    let is_machines = |line: &&str| MACHINE_TAGS.contains(&line.split(' ').next().unwrap_or(line));
    Ok(text.lines().filter(is_machines).map(Into::into).collect())
}
