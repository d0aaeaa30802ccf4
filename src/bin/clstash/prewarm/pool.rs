//! Shares the tasks among workers, and replaces a worker that is lost.

use std::cmp::Reverse;
use std::num::NonZeroUsize;
use std::process::Command;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, anyhow};
use clstash::plumbing::child::{Child, NoAnswer};
use clstash::plumbing::mutex::lock;
use clstash::plumbing::pool;

use super::plan::Task;
use super::report::Report;
use super::summary::Summary;
use super::worker::Order;
use crate::interrupts;
use crate::output::human_time;

struct Workers<'a> {
    command: Mutex<Command>,
    idle: Mutex<Vec<Child>>,
    timeout: Duration,
    summary: Mutex<&'a mut Summary>,
}

/// Has each task built by a worker that `command` starts.
pub fn build(
    tasks: &[Task],
    command: Command,
    jobs: Option<NonZeroUsize>,
    timeout: Duration,
    summary: &mut Summary,
) -> anyhow::Result<()> {
    let workers = Workers {
        command: Mutex::new(command),
        idle: Mutex::default(),
        timeout,
        summary: Mutex::new(summary),
    };
    interrupts::note()?;
    // A large program that started last would leave the other workers idle.
    let mut queue = Vec::from_iter(tasks);
    queue.sort_by_cached_key(|task| Reverse(task.weight()));
    pool::try_map(jobs, queue, |task| workers.build_and_report(task))?;
    match interrupts::noted() {
        None => lock(&workers.idle).drain(..).for_each(Child::dismiss),
        Some(signal) => lock(&workers.summary).interrupt(signal),
    }
    Ok(())
}

impl Workers<'_> {
    fn is_interrupted(&self) -> bool {
        interrupts::noted().is_some()
    }

    fn build_and_report(&self, task: &Task) -> anyhow::Result<()> {
        if self.is_interrupted() {
            return Ok(());
        }
        lock(&self.summary).start(task);
        let report = match self.build(task) {
            Ok(report) => report,
            Err(_) if self.is_interrupted() => return Ok(()),
            Err(error) => Report::failed(&error),
        };
        lock(&self.summary).add(task, report)
    }

    fn build(&self, task: &Task) -> anyhow::Result<Report> {
        let start = || Child::start(&mut lock(&self.command)).context("cannot start a worker");
        let idle = lock(&self.idle).pop();
        let mut worker = idle.map_or_else(start, Ok)?;
        let order = Order {
            name: task.program.name().to_owned(),
            matrix: task.program.matrix().to_vec(),
            devices: task.device_indexes(),
        };
        let relay = |line| lock(&self.summary).relay(line);
        let answer = worker.ask(&order, self.timeout, || self.is_interrupted(), relay);
        let report: Report = answer.map_err(|trouble| match trouble {
            NoAnswer::TimedOut(said) => anyhow!(
                "it was not done after {}; if it is only slow, raise --timeout{said}",
                human_time(self.timeout)
            ),
            other => other.into(),
        })?;
        // A compiler that caught its own crash may be in no state to go on.
        match report.error {
            None => lock(&self.idle).push(worker),
            Some(_) => worker.dismiss(),
        }
        Ok(report)
    }
}
