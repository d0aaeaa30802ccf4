//! Prints each task's result as it comes, then the warnings, the totals and the exit status.

use std::collections::{BTreeMap, HashSet};
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clstash::{Cache, DeviceInfo, EntryState, ManifestProgram, OutcomeKind};
use indicatif::ProgressBar;
use serde::Serialize;

use super::plan::{Plan, Task};
use crate::built::Built;
use crate::output::{self, clean, human_time};

/// How many programs a warning or the last error names.
const MOST_NAMED: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    Store,
    Check,
}

pub struct Summary {
    goal: Goal,
    json: bool,
    bar: ProgressBar,
    started: Instant,
    total: usize,
    running: Vec<String>,
    /// Each with its label.
    done: Vec<(String, Built)>,
    relayed: HashSet<String>,
    signal: Option<u8>,
}

/// One line of `--json`.
#[derive(Serialize)]
struct Line<'a> {
    name: &'a str,
    matrix: BTreeMap<&'a str, &'a str>,
    files: Vec<String>,
    devices: Vec<&'a str>,
    #[serde(flatten)]
    report: &'a Built,
}

impl Summary {
    pub fn new(goal: Goal, plan: &Plan, json: bool) -> Self {
        let total = plan.tasks.len() + plan.without_device.len();
        let verb = match goal {
            Goal::Store => "Prewarming",
            Goal::Check => "Checking",
        };
        Self {
            goal,
            json,
            bar: output::progress(total as u64, verb),
            started: Instant::now(),
            total,
            running: Vec::new(),
            done: Vec::new(),
            relayed: HashSet::new(),
            signal: None,
        }
    }

    pub fn start(&mut self, task: &Task) {
        self.running.push(task.label.clone());
        self.show_running();
    }

    pub fn add(&mut self, task: &Task, report: Built) -> anyhow::Result<()> {
        self.running.retain(|label| *label != task.label);
        self.show_running();
        self.record(task.program, &task.devices, task.label.clone(), report)
    }

    pub fn add_unplanned(
        &mut self,
        program: &ManifestProgram,
        error: &clstash::Error,
    ) -> anyhow::Result<()> {
        let report = Built::failed(&error.clone().into());
        self.record(program, &[], program.to_string(), report)
    }

    fn record(
        &mut self,
        program: &ManifestProgram,
        devices: &[DeviceInfo],
        label: String,
        report: Built,
    ) -> anyhow::Result<()> {
        self.bar.inc(1);
        self.bar.suspend(|| {
            match self.json {
                true => output::json(&Line::new(program, devices, &report))?,
                false => self.print(&label, &report),
            }
            // The line of a check that misses has said it all.
            let is_told = self.goal == Goal::Check && report.outcome.is_some();
            if let Some(error) = report.error.as_ref().filter(|_| !is_told) {
                output::error(format_args!("{}: {error}", clean(&label)));
            }
            anyhow::Ok(())
        })?;
        // Logs can be long, and have been printed.
        let log = String::new();
        self.done.push((label, Built { log, ..report }));
        Ok(())
    }

    fn print(&self, label: &str, report: &Built) {
        let failed = self.goal == Goal::Store && report.error.is_some();
        let verdict = match report.outcome.filter(|_| !failed) {
            Some(kind) => output::outcome_style(kind).apply_to(format!("{kind:>6}")),
            None => console::style("failed".to_owned()).red().bold(),
        };
        let time = Duration::from_secs_f64((report.build_ms + report.finish_ms) / 1e3);
        let time = match time.is_zero() {
            true => String::new(),
            false => format!("  ({})", human_time(time)),
        };
        let reason = if failed { "" } else { &report.reason };
        let line = format!("{verdict}  {}{time}  {}", clean(label), clean(reason));
        output::line(line.trim_end());
        if !failed && report.outcome == Some(OutcomeKind::Miss) {
            report.note_warnings(label);
        }
    }

    fn show_running(&self) {
        self.bar.set_message(clean(self.running.join(", ")));
    }

    /// Passes on a line of the library's. Every worker gives the same warning, so it shows once.
    pub fn relay(&mut self, line: String) {
        let text = format!("{}\n", clean(&line));
        if !line.starts_with("clstash: warning") || self.relayed.insert(line) {
            let _ = self
                .bar
                .suspend(|| std::io::stderr().write_all(text.as_bytes()));
        }
    }

    pub fn interrupt(&mut self, signal: u8) {
        self.signal = Some(signal);
    }

    pub fn end(self, cache: &Cache) -> ExitCode {
        self.bar.finish_and_clear();
        self.warn_of_states();
        let (total, done) = (output::count(self.total, "program"), self.done.len());
        if let Some(signal) = self.signal {
            output::error(format_args!(
                "interrupted after {done} of {total}; the same command resumes"
            ));
            return ExitCode::from(128 + signal);
        }
        let failed = self.those(|report| report.error.is_some());
        if !failed.is_empty() {
            let (count, names) = (failed.len(), named(&failed));
            output::error(match self.goal {
                Goal::Store => format!("{count} of {total} failed: {names}"),
                Goal::Check => {
                    format!("{count} of {total} would not hit: {names}; run `clstash prewarm`")
                }
            });
        }
        let is_gone = |path: &String| !Path::new(path).exists();
        let evicted = self.those(|report| report.entry.as_ref().is_some_and(is_gone));
        if !evicted.is_empty() {
            output::error(format_args!(
                "already evicted: {}; the cache's cap is {}, so raise CLSTASH_MAX_SIZE",
                named(&evicted),
                crate::args::setting(cache, "max_size"),
            ));
        }
        if !failed.is_empty() || !evicted.is_empty() {
            return ExitCode::FAILURE;
        }
        if !self.json {
            let built = self
                .those(|report| report.outcome == Some(OutcomeKind::Miss))
                .len();
            let time = human_time(self.started.elapsed());
            output::line(match self.goal {
                Goal::Store => format!(
                    "{total} ready in {time}: {built} built, {} found",
                    done - built
                ),
                Goal::Check => format!("{total} would hit"),
            });
        }
        ExitCode::SUCCESS
    }

    fn warn_of_states(&self) {
        let warnings = [
            (
                EntryState::GenericOnly,
                "PoCL will still compile at the first launch; list the work-group shapes in the \
                 manifest, as in shapes = [\"64\"]",
            ),
            (
                EntryState::Unfinished,
                "the driver will still compile at each load; run `clstash finish` with native code on",
            ),
            (
                EntryState::Intermediate,
                "the driver will still compile at each load; `clstash inspect` says why",
            ),
        ];
        for (state, consequence) in warnings {
            let labels = self.those(|report| report.error.is_none() && report.state == Some(state));
            if !labels.is_empty() {
                output::warning(format_args!("{state}: {}\n  {consequence}", named(&labels)));
            }
        }
    }

    fn those(&self, wanted: impl Fn(&Built) -> bool) -> Vec<&str> {
        let found = self.done.iter().filter(|(_, report)| wanted(report));
        found.map(|(label, _)| label.as_str()).collect()
    }
}

impl<'a> Line<'a> {
    fn new(program: &'a ManifestProgram, devices: &'a [DeviceInfo], report: &'a Built) -> Self {
        let (matrix, files) = (program.matrix().iter(), program.files().iter());
        Self {
            name: program.name(),
            matrix: matrix
                .map(|(name, value)| (name.as_str(), value.as_str()))
                .collect(),
            files: files
                .map(|path| path.to_string_lossy().into_owned())
                .collect(),
            devices: devices.iter().map(|device| device.name.as_str()).collect(),
            report,
        }
    }
}

fn named(labels: &[&str]) -> String {
    let (some, others) = labels.split_at(labels.len().min(MOST_NAMED));
    match others.len() {
        0 => clean(some.join(", ")),
        more => format!("{} and {more} more", clean(some.join(", "))),
    }
}
