//! Has a worker build each task, and checks that the next build of it will hit.

use std::cmp::Reverse;
use std::num::NonZeroUsize;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use clstash::plumbing::mutex::lock;
use clstash::plumbing::{Patience, pool};
use clstash::{Cache, EntryState, OutcomeKind, ProgramBuilder};

use super::check::predicting_cache;
use super::plan::{Contexts, Task};
use super::summary::Summary;
use crate::args::Global;
use crate::built::Built;
use crate::interrupts;
use crate::output::human_time;

struct Building<'a> {
    cache: Cache,
    predicting_cache: Cache,
    contexts: Mutex<Contexts>,
    timeout: Duration,
    summary: Mutex<&'a mut Summary>,
}

pub fn build(
    tasks: &[Task],
    global: &Global,
    jobs: Option<NonZeroUsize>,
    timeout: Duration,
    summary: &mut Summary,
) -> anyhow::Result<()> {
    let building = Building {
        cache: global.cache()?,
        predicting_cache: predicting_cache(global)?,
        contexts: Mutex::default(),
        timeout,
        summary: Mutex::new(summary),
    };
    interrupts::note()?;
    // A large program that started last would leave the other workers idle.
    let mut queue = Vec::from_iter(tasks);
    queue.sort_by_cached_key(|task| Reverse(task.weight()));
    pool::try_map(jobs, queue, |task| building.build_and_report(task))?;
    if let Some(signal) = interrupts::noted() {
        lock(&building.summary).interrupt(signal);
    }
    Ok(())
}

impl Building<'_> {
    fn build_and_report(&self, task: &Task) -> anyhow::Result<()> {
        if interrupts::noted().is_some() {
            return Ok(());
        }
        lock(&self.summary).start(task);
        let started = Instant::now();
        let report = match self.build(task) {
            Ok(report) => report,
            Err(_) if interrupts::noted().is_some() => return Ok(()),
            Err(error) if started.elapsed() < self.timeout => Built::failed(&error),
            Err(error) => Built::failed(&error.context(format!(
                "it was not done after {}; if it is only slow, raise --timeout",
                human_time(self.timeout)
            ))),
        };
        lock(&self.summary).add(task, report)
    }

    fn build(&self, task: &Task) -> anyhow::Result<Built> {
        let patience = Patience {
            timeout: self.timeout,
            should_stop: &|_| interrupts::noted().is_some(),
            relay: &|line| lock(&self.summary).relay(line),
        };
        let mut report =
            Built::in_worker(self.program(task, &self.cache)?.build_in_worker(patience)?);
        let reason = &report.reason;
        // A build succeeds whatever became of its entry. This command's job is the entry.
        report.error = match (report.outcome, report.state) {
            (Some(OutcomeKind::Bypass), _) => Some(format!("it bypasses the cache: {reason}")),
            (_, None | Some(EntryState::Pending)) => {
                Some(format!("it was built, but has no finished entry: {reason}"))
            }
            (Some(OutcomeKind::Hit), _) if report.entry.is_some() => None,
            _ => {
                let next = self.program(task, &self.predicting_cache)?.predict()?;
                Built::predicted(&next).error.map(|error| {
                    format!("it was built, but the next build {error}\nthis build: {reason}")
                })
            }
        };
        Ok(report)
    }

    fn program(&self, task: &Task, cache: &Cache) -> anyhow::Result<ProgramBuilder> {
        let mut contexts = lock(&self.contexts);
        Ok(task
            .program
            .apply(cache.program(contexts.on(task.device_indexes())?)))
    }
}
