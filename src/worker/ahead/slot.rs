//! One place in a pool: a thread with a worker of its own.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::thread::{Builder, Scope};
use std::time::Instant;

use super::progress::ItemId;
use crate::common::error::Result;
use crate::engine::Engine;
use crate::entry::Entry;
use crate::queue::{Done, Job, Patience, Task, Workers};

/// The slots of all pools in this runner, which share its CPUs.
static IN_USE: AtomicUsize = AtomicUsize::new(0);

/// A job, and the archive that it compiles if it is a build.
pub(super) type Order = (Job, Option<Entry>);

/// The number of a slot, and what came of its job.
pub(super) type Answer = (usize, Result<Done>);

/// Dropping it ends its worker, in the middle of a job too.
pub(super) struct Slot {
    pub number: usize,
    /// Whether its worker has the driver and a context.
    pub is_ready: bool,
    /// What its worker is compiling.
    pub items: Vec<ItemId>,
    /// When it started, plus what its first job should cost. `None` once that job is done.
    pub due: Option<Instant>,
    orders: Sender<Order>,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    process: AtomicU32,
    must_stop: AtomicBool,
}

impl Slot {
    pub fn start<'s>(
        scope: &'s Scope<'s, '_>,
        engine: &'s Engine,
        number: usize,
        answers: Sender<Answer>,
    ) -> std::io::Result<Self> {
        let ((orders, received), shared) = (mpsc::channel::<Order>(), Arc::<Shared>::default());
        let own = shared.clone();
        Builder::new().spawn_scoped(scope, move || {
            let workers = Workers::new(engine.settings.clone(), engine.tiers.clone());
            let should_stop = |process| {
                own.process.store(process, Ordering::Relaxed);
                own.must_stop.load(Ordering::Relaxed)
            };
            let patience = Patience {
                should_stop: &should_stop,
                ..Patience::default()
            };
            let mut first = None;
            for (mut job, entry) in received {
                // Other surroundings, as when a rank on other CPUs joins, would take a second worker.
                job.surroundings = first.get_or_insert(job.surroundings).clone();
                let done = match entry {
                    Some(entry) => {
                        let with_file = |file| {
                            if let Task::Build { archive, .. } = &mut job.task {
                                *archive = file;
                            }
                            job
                        };
                        workers.run_on(&entry, with_file, patience)
                    }
                    None => workers.run(&job, patience),
                };
                let _ = answers.send((number, done));
            }
        })?;
        IN_USE.fetch_add(1, Ordering::Relaxed);
        Ok(Self {
            number,
            is_ready: false,
            items: Vec::new(),
            due: Some(Instant::now()),
            orders,
            shared,
        })
    }

    pub fn in_all_pools() -> usize {
        IN_USE.load(Ordering::Relaxed)
    }

    pub fn give(&mut self, order: Order, items: Vec<ItemId>) {
        self.items = items;
        let _ = self.orders.send(order);
    }

    pub fn is_idle(&self) -> bool {
        self.is_ready && self.items.is_empty()
    }

    /// Its worker's id, or 0 before that has started.
    pub fn process(&self) -> u32 {
        self.shared.process.load(Ordering::Relaxed)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.shared.must_stop.store(true, Ordering::Relaxed);
        IN_USE.fetch_sub(1, Ordering::Relaxed);
    }
}
