//! Shares the tasks among workers, and replaces a worker that is lost.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use anyhow::Context;
use signal_hook::consts::{SIGINT, SIGTERM};

use super::child::{Child, Launch, Trouble};
use super::plan::Task;
use super::report::Report;
use super::summary::Summary;
use super::worker::Order;

struct Pool<'a> {
    queue: Vec<&'a Task<'a>>,
    next: AtomicUsize,
    launch: &'a Launch,
    timeout: Duration,
    interrupted: Arc<AtomicBool>,
}

/// Tasks go by their place in the queue.
enum Event {
    Started(usize),
    Said(String),
    Done(usize, Box<Report>),
}

pub fn build(
    tasks: &[Task],
    launch: &Launch,
    jobs: usize,
    timeout: Duration,
    summary: &mut Summary,
) -> anyhow::Result<()> {
    let mut pool = Pool {
        queue: tasks.iter().collect(),
        next: AtomicUsize::new(0),
        launch,
        timeout,
        interrupted: Arc::default(),
    };
    // A large program that started last would leave the other workers idle.
    pool.queue.sort_by_cached_key(|task| Reverse(task.weight()));
    let caught = Arc::new(AtomicUsize::new(0));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_usize(signal, caught.clone(), signal as usize)?;
        signal_hook::flag::register(signal, pool.interrupted.clone())?;
    }
    std::thread::scope(|scope| {
        let (sender, events) = mpsc::channel();
        for _ in 0..jobs.min(tasks.len()) {
            let (pool, sender) = (&pool, sender.clone());
            scope.spawn(move || pool.tend_worker(&sender));
        }
        drop(sender);
        let mut running = BTreeMap::new();
        for event in events {
            match event {
                Event::Started(place) => {
                    _ = running.insert(place, pool.queue[place].label.as_str())
                }
                Event::Said(line) => summary.relay(line),
                Event::Done(place, report) => {
                    running.remove(&place);
                    summary.add(pool.queue[place], *report)?;
                }
            }
            summary.show_running(&Vec::from_iter(running.values().copied()));
        }
        anyhow::Ok(())
    })?;
    if let signal @ 1.. = caught.load(Ordering::SeqCst) {
        summary.interrupt(signal as u8);
    }
    Ok(())
}

impl Pool<'_> {
    /// Takes tasks until none is left.
    fn tend_worker(&self, events: &Sender<Event>) {
        let mut idle = None;
        while !self.interrupted.load(Ordering::Relaxed) {
            let place = self.next.fetch_add(1, Ordering::Relaxed);
            let Some(task) = self.queue.get(place) else {
                return idle.into_iter().for_each(Child::dismiss);
            };
            let _ = events.send(Event::Started(place));
            let report = match self.carry_out(task, &mut idle, events) {
                Ok(report) => report,
                Err(Trouble::Lost(error)) => Report::failed(&error),
                Err(Trouble::Interrupted) => return,
            };
            let _ = events.send(Event::Done(place, Box::new(report)));
        }
    }

    /// Leaves the worker in `idle` if it is fit for another task.
    fn carry_out(
        &self,
        task: &Task,
        idle: &mut Option<Child>,
        events: &Sender<Event>,
    ) -> Result<Report, Trouble> {
        let start = || self.launch.start().context("cannot start a worker");
        let mut child = idle.take().map_or_else(start, Ok).map_err(Trouble::Lost)?;
        let order = Order {
            name: task.program.name().to_owned(),
            matrix: task.program.matrix().to_vec(),
            devices: task.device_indexes(),
        };
        let relay = |line| _ = events.send(Event::Said(line));
        let report = child.ask(&order, self.timeout, &self.interrupted, relay)?;
        // A compiler that caught its own crash may be in no state to go on.
        match report.error {
            None => *idle = Some(child),
            Some(_) => child.dismiss(),
        }
        Ok(report)
    }
}
