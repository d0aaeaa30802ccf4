//! `clstash log`.

use std::time::SystemTime;

use clstash::{Event, EventFilter, OutcomeKind, plumbing};

use super::times;
use super::words::{short, styled_outcome};
use crate::args::Global;
use crate::output::{self, Row, clean, human_time};

/// Show recent builds, oldest first; an event must pass every filter
#[derive(clap::Args)]
#[command(after_help = "Examples:
  clstash log -n 20
  clstash log --since 2h --outcome miss --app darktable
  clstash log --since 2026-03-01 --until \"2026-03-01 14:30\" --json

--json prints time, app, pid, outcome, cause, reason, program, devices, key, build_ms and \
saved_ms. It adds compiled for a hit after which the driver compiled, and error for a build that \
failed. With --workers it prints time, ms, app, pid, program, key, kind (compiled-ahead, \
compiled, launch-code-made, waited or job-failed) and, for the last, error.")]
pub struct Args {
    /// From this long ago (90m, 2d), or from this local date or time
    #[arg(long, value_name = "WHEN", value_parser = times::parse_moment)]
    since: Option<SystemTime>,
    /// Up to this long ago, or up to this local time or the end of this date
    #[arg(long, value_name = "WHEN", value_parser = times::parse_last_moment)]
    until: Option<SystemTime>,
    /// Builds by this app, or else by those whose names contain NAME
    #[arg(long, value_name = "NAME")]
    app: Option<String>,
    /// Builds with this outcome
    #[arg(long, value_enum, ignore_case = true)]
    outcome: Option<OutcomeFlag>,
    /// Builds of a program whose name contains TEXT
    #[arg(long, value_name = "TEXT")]
    program: Option<String>,
    /// Builds for a device whose name contains TEXT
    #[arg(long, value_name = "TEXT")]
    device: Option<String>,
    /// Show the workers' jobs and the apps' waits for them, in place of builds
    #[arg(long, conflicts_with_all = ["outcome", "device"])]
    workers: bool,
    /// Show only the last N
    #[arg(long, short = 'n', value_name = "N")]
    last: Option<usize>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum OutcomeFlag {
    Hit,
    Miss,
    Bypass,
}

impl Args {
    fn filter(&self, of_app: EventFilter) -> EventFilter {
        let outcome = self.outcome.map(|flag| match flag {
            OutcomeFlag::Hit => OutcomeKind::Hit,
            OutcomeFlag::Miss => OutcomeKind::Miss,
            OutcomeFlag::Bypass => OutcomeKind::Bypass,
        });
        let filter = outcome.into_iter().fold(of_app, EventFilter::outcome);
        let filter = self.since.into_iter().fold(filter, EventFilter::since);
        let filter = self.until.into_iter().fold(filter, EventFilter::until);
        let filter = self.program.iter().fold(filter, EventFilter::program);
        self.device.iter().fold(filter, EventFilter::device)
    }
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    if args
        .since
        .zip(args.until)
        .is_some_and(|(since, until)| since > until)
    {
        return Err(output::Usage("--since is later than --until".into()).into());
    }
    let (cache, last) = (global.cache()?, args.last.unwrap_or(usize::MAX));
    let filter = args.filter(super::apps::events_of(&cache, args.app.as_deref())?);
    match args.workers {
        true => show(&cache.worker_events(&filter)?, last, "job", global),
        false => show(&cache.events(&filter)?, last, "build", global),
    }
}

fn show(events: &[impl Row], last: usize, noun: &str, global: &Global) -> anyhow::Result<()> {
    let shown = &events[events.len().saturating_sub(last)..];
    if shown.is_empty() && !global.json {
        output::note(format_args!("the log holds no such {noun}"));
    }
    output::list(shown)
}

impl Row for plumbing::event::Event {
    const TITLES: &[&str] = &["Time", ">Process", "Program", "Key", ">Took", "What"];

    fn cells(&self) -> impl IntoIterator<Item = String> {
        [
            times::local(self.time),
            self.pid.map(|pid| pid.to_string()).unwrap_or_default(),
            clean(&self.program),
            self.key.map(short).unwrap_or_default(),
            human_time(self.duration),
            clean(&self.kind),
        ]
    }
}

impl Row for Event {
    const TITLES: &[&str] = &[
        "Time", "App", "Outcome", "Program", "Key", ">Took", "Reason",
    ];

    fn cells(&self) -> impl IntoIterator<Item = String> {
        let reason = match self.error.as_ref().and_then(|error| error.lines().next()) {
            Some(error) => format!("{}: {error}", self.reason),
            None => self.reason.clone(),
        };
        [
            times::local(self.time),
            clean(&self.app),
            styled_outcome(self.outcome, self.error.is_some()),
            clean(&self.program),
            self.key.map(short).unwrap_or_default(),
            human_time(self.build_time),
            clean(reason),
        ]
    }
}
