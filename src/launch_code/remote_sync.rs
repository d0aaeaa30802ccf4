//! The thread that trades code with the remote while an app runs, and the last visits at exit.
//!
//! A *visit* is one exchange about one entry: it takes the code that is new on the remote, and
//! gives the code that is new here. One that has nothing to give is a mere *look*. A *plan* says
//! when an entry's next visit is.
//!
//! The thread is not the collector's, so that a slow remote delays no collecting. It exists only
//! while a visit is planned, and takes no signal. `fork` waits only while a visit stores, and the
//! exit only for code that the remote lacks.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError, RwLock, RwLockWriteGuard};
use std::thread::{self, Builder, Thread};
use std::time::{Duration, Instant};

use crate::common::digest::Key;
use crate::common::pool;
use crate::entry::Entry;
use crate::host;
use crate::host::mutex::lock;
use crate::store::folder::Kind;
use crate::store::tiers::{Due, Tiers, Visit};

/// New code waits this long for more, since an app's first launches come together.
const GATHERING: Duration = Duration::from_secs(1);
/// A visit that is further off is left to a later hit, or to the program's watch.
const FURTHEST_PLAN: Duration = Duration::from_secs(90);
/// How often the same code is offered again, in case the server does not keep what it is sent.
const MOST_OFFERS: u32 = 32;
/// The exit waits for the remote this many deadlines at most.
const DEADLINES_AT_EXIT: u32 = 2;
/// At the exit, a look gets the deadline divided by this. With no time at all, a short-lived app
/// would never get the remote's new code.
const GRACE: u32 = 10;
const VISITS_AT_ONCE: Option<NonZero<usize>> = NonZero::new(8);

/// Visits share it while they store, and `fork` takes it alone.
static GATE: RwLock<()> = RwLock::new(());
static STATE: Mutex<State> = Mutex::new(State {
    plans: Vec::new(),
    gains: BTreeMap::new(),
    thread: None,
    is_running: false,
    is_giving: false,
    deadline: Duration::ZERO,
    exit_began: None,
});

struct State {
    plans: Vec<Plan>,
    /// How often each entry has gained code from the remote.
    gains: BTreeMap<Key, u64>,
    /// Set by that thread, before it first reads the plans.
    thread: Option<Thread>,
    /// False once that thread has decided to end.
    is_running: bool,
    /// Whether one of the visits under way has code to give.
    is_giving: bool,
    /// The longest deadline of any plan so far.
    deadline: Duration,
    exit_began: Option<Instant>,
}

struct Plan {
    tiers: Arc<Tiers>,
    key: Key,
    time: Instant,
    /// Whether the exit need not wait for `time`, since there is something to do now.
    is_ready: bool,
    /// Whether the remote may lack code of ours. Otherwise this is a mere look.
    gives: bool,
    /// After an upload, how many more looks must confirm it before the process may exit.
    looks_owed: u32,
    /// How many uploads have not been confirmed.
    offers: u32,
    /// Whether another writer has been seen at work on this entry.
    has_met_others: bool,
    /// Whether to check that the remote's list of keys has this one.
    announces: bool,
}

type Locks = (RwLockWriteGuard<'static, ()>, MutexGuard<'static, State>);

thread_local! {
    static IS_VISITING: Cell<bool> = const { Cell::new(false) };
}

/// Plans a visit for `key` if one is due. `entry` is what a build has just found or stored.
pub(crate) fn visit_if_due(tiers: &Arc<Tiers>, key: Key, entry: Option<&Entry>) {
    plan_if_due(tiers, key, entry);
    wake();
}

/// Plans a visit for an entry that has grown, once more code has had time to gather.
pub(crate) fn visit_soon(tiers: &Arc<Tiers>, key: Key) {
    plan_soon(tiers, key);
    wake();
}

/// As [`visit_if_due`], but it does not [`wake`] the thread. For callers inside
/// [`host::with_own_descriptors`].
pub(crate) fn plan_if_due(tiers: &Arc<Tiers>, key: Key, entry: Option<&Entry>) {
    if let Some(due) = tiers.due(key, entry) {
        let mut plan = Plan::new(tiers, key, Duration::ZERO);
        plan.gives &= due == Due::ByChange;
        add(plan);
    }
}

/// The same for [`visit_soon`].
pub(crate) fn plan_soon(tiers: &Arc<Tiers>, key: Key) {
    if tiers.visit_time().is_some() {
        add(Plan::new(tiers, key, GATHERING));
    }
}

/// Offers what is new in the local entry now, on this thread, if there is a key to sign it with.
pub(crate) fn deliver(tiers: &Arc<Tiers>, key: Key) {
    let entry = tiers.signs().then(|| tiers.local_entry(Kind::Entry, key));
    let is_new = |entry: Entry| tiers.due(key, Some(&entry)) == Some(Due::ByChange);
    if entry.flatten().is_some_and(is_new) && !IS_VISITING.get() {
        set_hooks();
        Plan::new(tiers, key, Duration::ZERO).carry_out(None);
    }
    wake();
}

/// A number that changes whenever the entry under `key` gains code from the remote.
pub(crate) fn gains(key: Key) -> u64 {
    lock(&STATE).gains.get(&key).copied().unwrap_or(0)
}

impl Plan {
    fn new(tiers: &Arc<Tiers>, key: Key, pause: Duration) -> Self {
        Self {
            tiers: tiers.clone(),
            key,
            time: Instant::now() + pause,
            is_ready: true,
            gives: tiers.signs(),
            looks_owed: 0,
            offers: 0,
            has_met_others: false,
            announces: false,
        }
    }

    fn deadline(&self) -> Duration {
        self.tiers
            .visit_time()
            .unwrap_or_default()
            .min(Duration::from_secs(86_400))
    }

    fn time_for_thread(&self, exit_began: Option<Instant>) -> Option<Instant> {
        match exit_began {
            Some(began) => (self.is_ready && !self.gives).then_some(began),
            None => Some(self.time),
        }
    }

    /// Makes the visit, and plans the next.
    fn carry_out(mut self, limit: Option<Instant>) {
        let (started, was_visiting) = (Instant::now(), IS_VISITING.replace(true));
        let end = started + self.deadline();
        let end = limit.map_or(end, |limit| limit.min(end));
        let visit = catch_unwind(AssertUnwindSafe(|| {
            self.tiers.visit(self.key, self.announces, end, &GATE)
        }));
        IS_VISITING.set(was_visiting);
        let Ok(visit) = visit else { return };
        if visit.has_gained {
            *lock(&STATE).gains.entry(self.key).or_default() += 1;
        }
        self.follow(&visit);
        if visit.pause <= FURTHEST_PLAN && self.offers < MOST_OFFERS {
            add(self);
        }
    }

    /// Works out from what `visit` found when the next one is, and whether the exit waits for it.
    fn follow(&mut self, visit: &Visit) {
        self.has_met_others |= visit.has_met_others;
        self.offers += u32::from(visit.is_unconfirmed);
        self.looks_owed = match visit.is_unconfirmed {
            true => 1 + u32::from(self.has_met_others),
            false if visit.pause > GATHERING => 0,
            false => self.looks_owed.saturating_sub(u32::from(visit.has_asked)),
        };
        self.gives = self.looks_owed > 0;
        // Another writer may overwrite the list of keys too, so it is checked as long as the upload
        // is.
        self.announces = (self.announces || visit.has_created) && self.looks_owed > 0;
        (self.time, self.is_ready) = (Instant::now() + visit.pause, false);
    }

    /// Takes over what `other`, for the same entry, was to do.
    fn absorb(&mut self, other: &Self) {
        self.time = self.time.min(other.time);
        self.is_ready |= other.is_ready;
        self.gives |= other.gives;
        self.looks_owed = self.looks_owed.max(other.looks_owed);
        self.offers = self.offers.min(other.offers);
        self.has_met_others |= other.has_met_others;
        self.announces |= other.announces;
    }
}

fn add(plan: Plan) {
    set_hooks();
    let mut state = lock(&STATE);
    state.deadline = state.deadline.max(plan.deadline());
    let is_same = |own: &&mut Plan| own.key == plan.key && Arc::ptr_eq(&own.tiers, &plan.tiers);
    match state.plans.iter_mut().find(is_same) {
        Some(own) => own.absorb(&plan),
        None => state.plans.push(plan),
    }
}

/// Starts the thread if there are plans. Not to be called inside [`host::with_own_descriptors`]:
/// the thread would inherit those copies of the standard streams, and keep them open.
pub(crate) fn wake() {
    let mut state = lock(&STATE);
    if state.is_running {
        state.thread.iter().for_each(Thread::unpark);
    } else if state.next_time().is_some() {
        state.is_running = true;
        drop(state);
        if host::spawn(Builder::new().name("clstash".into()), visit_while_planned).is_err() {
            // Without a thread there is still the drop and the exit.
            lock(&STATE).is_running = false;
        }
    }
}

impl State {
    /// When the thread next has work. During the exit it makes only the looks that are ready, while
    /// the exiting thread does the uploads.
    fn next_time(&self) -> Option<Instant> {
        self.plans
            .iter()
            .filter_map(|plan| plan.time_for_thread(self.exit_began))
            .min()
    }
}

fn visit_while_planned() {
    lock(&STATE).thread = Some(thread::current());
    loop {
        let mut state = lock(&STATE);
        let Some(next) = state.next_time() else {
            state.is_running = false;
            return;
        };
        drop(state);
        match next.checked_duration_since(Instant::now()) {
            Some(pause) => thread::park_timeout(pause),
            None => host::with_own_descriptors(visit_some),
        }
    }
}

/// Makes one round of the visits that are due. It takes no more than can run side by side, so that
/// the exit never waits for more than one round.
fn visit_some() {
    let (now, most) = (Instant::now(), VISITS_AT_ONCE.map_or(1, NonZero::get));
    let mut state = lock(&STATE);
    let exit_began = state.exit_began;
    let is_due = |plan: &mut Plan| {
        plan.time_for_thread(exit_began)
            .is_some_and(|time| time <= now)
    };
    let due = Vec::from_iter(state.plans.extract_if(.., is_due).take(most));
    state.is_giving = due.iter().any(|plan| plan.gives);
    drop(state);
    pool::map(VISITS_AT_ONCE, due, |plan| plan.carry_out(None));
    lock(&STATE).is_giving = false;
}

/// Sends what is new, and stays to see that it was kept. It may run several times.
pub(crate) extern "C" fn end() {
    if IS_VISITING.get() || !host::can_work_at_exit() {
        return;
    }
    let _ = catch_unwind(|| {
        let began = *lock(&STATE).exit_began.get_or_insert_with(Instant::now);
        let wait_while = |holds: &dyn Fn(&State) -> bool| {
            while Some(lock(&STATE)).is_some_and(|state| state.is_running && holds(&state)) {
                thread::sleep(Duration::from_micros(200));
            }
        };
        wake();
        let owes = |state: &State| state.is_giving || state.plans.iter().any(|plan| plan.gives);
        if owes(&lock(&STATE)) && !host::threads_can_start() {
            let plans = std::mem::take(&mut lock(&STATE).plans);
            return plans.iter().filter(|plan| plan.gives).for_each(give_up);
        }
        wait_while(&|state| state.is_giving);
        give_what_is_owed(began);
        wait_while(&|state| began.elapsed() < state.deadline / GRACE);
    });
}

fn give_what_is_owed(began: Instant) {
    let limit = |plan: &Plan| began + plan.deadline() * DEADLINES_AT_EXIT;
    loop {
        let mut plans = Vec::from_iter(lock(&STATE).plans.extract_if(.., |plan| plan.gives));
        let now = Instant::now();
        let time = |plan: &Plan| {
            if plan.is_ready {
                now
            } else {
                plan.time.max(now)
            }
        };
        // A visit with next to no time would only be taken for the remote's failure.
        let is_late = |plan: &mut Plan| time(plan) + plan.deadline() / 4 > limit(plan);
        plans
            .extract_if(.., is_late)
            .for_each(|plan| give_up(&plan));
        let Some(next) = plans.iter().map(time).min() else {
            return;
        };
        thread::sleep(next - now);
        let due = Vec::from_iter(plans.extract_if(.., |plan| time(plan) <= next));
        plans.into_iter().for_each(add);
        pool::map(VISITS_AT_ONCE, due, |plan| match limit(&plan) {
            limit if Instant::now() < limit => plan.carry_out(Some(limit)),
            _ => give_up(&plan),
        });
    }
}

fn give_up(plan: &Plan) {
    if plan.is_ready || plan.looks_owed > 1 {
        let warning = "the exit could not wait until the remote had all new code; \
                       the next run or `clstash push` sends it";
        plan.tiers.reporter.warn("leaving the remote", warning);
    }
}

/// Sets the handlers for exit and `fork`. The collector calls this before it sets its own, which
/// then run first. They must, because it plans visits while it holds its locks.
pub(crate) fn set_hooks() {
    static SET: Once = Once::new();
    SET.call_once(|| {
        host::at_exit(end);
        host::hold_over_fork!(Locks, lock_for_fork, reset_in_child);
    });
}

fn lock_for_fork() -> Option<Locks> {
    let gate = || GATE.write().unwrap_or_else(PoisonError::into_inner);
    (!IS_VISITING.get()).then(|| (gate(), lock(&STATE)))
}

/// The thread stays with the parent, and so do its plans.
fn reset_in_child((_gate, mut state): Locks) {
    std::mem::forget((state.thread.take(), std::mem::take(&mut state.plans)));
    (state.is_running, state.is_giving) = (false, false);
}
