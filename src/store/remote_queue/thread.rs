//! The thread that works through the queue, a round of exchanges at a time.
//!
//! It exists only while there are tasks, and takes no signal. `fork` waits only while an exchange
//! stores.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, RwLock, RwLockWriteGuard};
use std::thread::{self, Builder, Thread};
use std::time::Instant;

use super::room_for_transfers;
use super::task::{Purpose, Task};
use crate::common::digest::Key;
use crate::common::pool;
use crate::host;
use crate::host::mutex::lock;
use crate::store::folder::Kind;
use crate::store::tiers::Tiers;

/// Enough to hide a distant server's latency, and few enough to hold that many entries in memory.
const EXCHANGES_AT_ONCE: u64 = 16;
/// Small programs compile faster than that many can be sent. More go at once while the round's
/// entries are within this size together.
const SMALL_EXCHANGES_AT_ONCE: u64 = 128;
const SMALL_ROUND: u64 = 64 << 20;

/// Exchanges share it while they store, and `fork` takes it alone.
static STORING: RwLock<()> = RwLock::new(());
static QUEUE: Mutex<Queue> = Mutex::new(Queue {
    tasks: Vec::new(),
    under_way: Vec::new(),
    gains: BTreeMap::new(),
    thread: None,
    is_running: false,
});

struct Queue {
    tasks: Vec<Task>,
    /// The tasks of the current round.
    under_way: Vec<Task>,
    gains: BTreeMap<Key, u64>,
    /// Set by the thread, before it first reads the tasks.
    thread: Option<Thread>,
    /// False once the thread has decided to end.
    is_running: bool,
}

thread_local! {
    static IS_EXCHANGING: Cell<bool> = const { Cell::new(false) };
}

/// A number that changes whenever the local entry under `key` takes code from the remote.
pub(crate) fn times_gained(key: Key) -> u64 {
    lock(&QUEUE).gains.get(&key).copied().unwrap_or(0)
}

pub(super) fn add(tasks: Vec<Task>) {
    let mut queue = lock(&QUEUE);
    tasks.into_iter().for_each(|task| queue.add(task));
    wake(queue);
}

/// Starts at once the tasks that only wait for more code to gather.
pub(super) fn hurry() {
    let (mut queue, now) = (lock(&QUEUE), Instant::now());
    let hurried = queue.tasks.iter_mut().filter(|task| task.may_hurry);
    hurried.for_each(|task| task.time = now);
    wake(queue);
}

/// A task that `counts` and is queued or under way, if there is a thread to do it.
pub(super) fn find_task(counts: impl Fn(&Task) -> bool) -> Option<Task> {
    let queue = lock(&QUEUE);
    let mut tasks = queue.tasks.iter().chain(&queue.under_way);
    tasks.find(|task| queue.is_running && counts(task)).cloned()
}

impl Queue {
    fn add(&mut self, task: Task) {
        let is_same = |own: &&mut Task| own.key == task.key && Arc::ptr_eq(&own.tiers, &task.tiers);
        match self.tasks.iter_mut().find(is_same) {
            Some(own) => own.absorb(&task),
            None => self.tasks.push(task),
        }
    }
}

fn wake(mut queue: MutexGuard<Queue>) {
    if queue.is_running {
        queue.thread.iter().for_each(Thread::unpark);
    } else if !queue.tasks.is_empty() {
        queue.is_running = true;
        drop(queue);
        if host::spawn(Builder::new().name("clstash".into()), work).is_err() {
            // The next call tries again, and failing that the next process.
            lock(&QUEUE).is_running = false;
        }
    }
}

fn work() {
    lock(&QUEUE).thread = Some(thread::current());
    loop {
        let (mut queue, now) = (lock(&QUEUE), Instant::now());
        let Some(next) = queue.tasks.iter().min_by_key(|task| task.time) else {
            queue.is_running = false;
            return;
        };
        let (tiers, time) = (next.tiers.clone(), next.time);
        if time > now {
            drop(queue);
            thread::park_timeout(time - now);
            continue;
        }
        let is_due = |task: &mut Task| task.time <= now && Arc::ptr_eq(&task.tiers, &tiers);
        let round = Vec::from_iter(queue.tasks.extract_if(.., is_due));
        queue.under_way.clone_from(&round);
        drop(queue);
        // A panic loses only the round, since its uploads are marked on disk.
        host::with_own_descriptors(|| {
            let _ = catch_unwind(AssertUnwindSafe(|| make_round(&tiers, round.clone())));
        });
        lock(&QUEUE).under_way.clear();
    }
}

/// Makes the exchanges side by side, while one request adds their keys to the remote's index.
fn make_round(tiers: &Tiers, mut round: Vec<Task>) {
    for task in round.iter_mut().filter(|own| own.purpose == Purpose::Send) {
        task.is_unlisted |= tiers.may_be_new_on_remote(task.key);
    }
    let unlisted = round.iter().filter(|task| task.is_unlisted);
    let unlisted = Vec::from_iter(unlisted.map(|task| task.key));
    let (outage, announced) = (OnceLock::new(), OnceLock::new());
    let exchange = |task: &Task| {
        // Once the remote has failed, the rest of the round would only wait for it in vain.
        if let Some(failure) = outage.get() {
            return Err(Clone::clone(failure));
        }
        IS_EXCHANGING.set(true);
        let exchanged = tiers.exchange(task.key, task.is_upload(), &STORING);
        IS_EXCHANGING.set(false);
        match &exchanged {
            Ok(own) if own.has_gained => *lock(&QUEUE).gains.entry(task.key).or_default() += 1,
            Err(failure) if failure.is_outage() => _ = outage.set(failure.clone()),
            _ => {}
        }
        exchanged
    };
    let announcement = (!unlisted.is_empty()).then_some(None);
    let jobs = announcement.into_iter().chain(round.iter().map(Some));
    let results = pool::map(Some(at_once(tiers, &round)), jobs, |job| {
        if job.is_none() {
            let _ = announced.set(tiers.announce(&unlisted));
        }
        job.map(exchange)
    });
    let follow = |(mut task, exchanged): (Task, Result<_, _>)| match (exchanged, announced.get()) {
        (Err(failure), _) => task.after_failure(&failure),
        (_, Some(Err(failure))) if task.is_unlisted => task.after_failure(failure),
        (Ok(exchanged), announced) => {
            task.is_unlisted &= matches!(announced, Some(Ok(false)));
            task.after(&exchanged)
        }
    };
    let done = round.into_iter().zip(results.into_iter().flatten());
    let next = Vec::from_iter(done.filter_map(follow));
    let mut queue = lock(&QUEUE);
    next.into_iter().for_each(|task| queue.add(task));
}

fn at_once(tiers: &Tiers, round: &[Task]) -> NonZero<usize> {
    let size = |task: &Task| {
        let file = tiers.local()?.path(Kind::Entry, &task.key).metadata();
        Some(file.ok()?.len())
    };
    let most = match round.iter().filter_map(size).sum::<u64>() <= SMALL_ROUND {
        true => SMALL_EXCHANGES_AT_ONCE,
        false => EXCHANGES_AT_ONCE,
    };
    room_for_transfers(most).unwrap_or(NonZero::<usize>::MIN)
}

type Locks = (RwLockWriteGuard<'static, ()>, MutexGuard<'static, Queue>);

pub(super) fn hold_over_fork() {
    host::hold_over_fork!(Locks, lock_for_fork, reset_in_child);
}

/// An exchange itself forks to run a `credential_process`.
fn lock_for_fork() -> Option<Locks> {
    let storing = || STORING.write().unwrap_or_else(PoisonError::into_inner);
    (!IS_EXCHANGING.get()).then(|| (storing(), lock(&QUEUE)))
}

/// The thread stays with the parent, and so do its tasks.
fn reset_in_child((_storing, mut queue): Locks) {
    let tasks = std::mem::take(&mut queue.tasks);
    std::mem::forget((queue.thread.take(), tasks));
    std::mem::forget(std::mem::take(&mut queue.under_way));
    queue.is_running = false;
}
