//! A build from start to end: make the key, look up, then load, or compile and store.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::attempt::Attempt;
use super::built::BuildResult;
use super::ledger::Row;
use super::lookup::{Lookup, Shapes, look_up};
use super::miss::{Failed, bypass, miss};
use super::missing_code::{Progress, Waits};
use super::parts::Engine;
use super::request::{Part, Request};
use super::{ahead, suspects};
use crate::common::digest::Key;
use crate::common::error::Result;
use crate::common::outcome::{Cause, Outcome, OutcomeKind, Reason};
use crate::store::folder::{Lock, Purpose, Wait};
use crate::store::remote_queue;
use crate::store::settings::Finishing;
use crate::store::tiers::{Found, Reach};

pub(crate) fn obtain(engine: &Arc<Engine>, request: &Arc<Request>) -> Result<BuildResult, Failed> {
    let began = SystemTime::now();
    let attempt = match engine.key_maker.make_key(request) {
        Ok(keyed) => Attempt::new(engine, request, keyed, began),
        Err(reason) => return bypass(engine, request, reason),
    };
    let why_not_load = suspects::check_before_load(&attempt);
    let look_up = |reach, shapes| match why_not_load.clone() {
        Some(reason) => Lookup::Miss(vec![reason]),
        None => look_up(&attempt, reach, shapes),
    };
    if let Lookup::Found(build) = look_up(Reach::ThisMachine, Shapes::Required) {
        ahead::before_launches(&attempt, &build.built);
        return Ok(add_missing_code(engine, build));
    }
    ahead::tell_of_miss(&attempt);
    ahead::fetch(&attempt);
    // Of all who want this key, one compiles. The rest wait here, then find its entry.
    let (store, asked) = (engine.tiers.writable(), Instant::now());
    let take_lock = |wait| store.map(|store| store.lock(&attempt.key(), Purpose::Compile, wait));
    let mut lock = take_lock(Wait::No);
    let was_taken = matches!(lock, Some(Lock::Busy));
    if was_taken {
        lock = take_lock(Wait::WhileAlive);
    }
    if let Some(Lock::Unavailable(why)) = &lock {
        let remark = format_args!("{}: going on without a lock: {why}", request.name);
        engine.reporter.debug(remark);
    }
    let mut pool_to_wait_for = None;
    // A worker or another rank had this program, so this start is cold even if it now hits.
    if was_taken && !ahead::has_arrived(&attempt) {
        ahead::note_wait(&attempt, asked);
        pool_to_wait_for = ahead::start(&attempt);
    }
    let found = match look_up(Reach::RemoteToo, Shapes::Required) {
        Lookup::Miss(troubles) if troubles.iter().any(|own| own.cause == Cause::Unfinished) => {
            look_up(Reach::ThisMachine, Shapes::ToBeAdded)
        }
        found => found,
    };
    let build = match found {
        Lookup::Found(build) => Ok(build),
        Lookup::Miss(troubles) => {
            pool_to_wait_for = pool_to_wait_for.or_else(|| ahead::start(&attempt));
            ahead::prepare_worker(&attempt);
            ahead::measure(&attempt, || miss(&attempt, troubles, &mut lock))
        }
        Lookup::Bypass(reason) => {
            // No entry will come of this, so the others have nothing to wait for.
            lock = None;
            bypass(engine, request, reason)
        }
    };
    drop(lock);
    pool_to_wait_for.inspect(|job| ahead::wait_for_workers(&attempt, job));
    let build = build?;
    ahead::before_launches(&attempt, &build.built);
    Ok(add_missing_code(engine, build))
}

/// Queues a job if the entry lacks code. A failure is told, and fails no build.
fn add_missing_code(engine: &Engine, mut build: BuildResult) -> BuildResult {
    let (started, built) = (Instant::now(), &build.built);
    let is_hit = build.outcome.kind() == OutcomeKind::Hit;
    let waits = match engine.settings.finishing {
        Finishing::Now => Waits::Yes,
        _ => Waits::No,
    };
    let progress = built.add_missing_code(BTreeSet::new(), waits);
    let note = built.entry().and_then(|own| own.summary.note.clone());
    if let Err(error) = &progress {
        built.warn_unfinished(error);
        build.outcome = build.outcome.and(format_args!("not finished: {error}"));
    } else if let Some(note) = note.filter(|_| !is_hit) {
        build.outcome = build.outcome.and(note);
    }
    let has_waited = matches!(progress, Ok(Progress::Made));
    if waits == Waits::Yes && !engine.is_worker && (has_waited || !is_hit) {
        remote_queue::send_waiting(&engine.tiers);
    }
    if has_waited || progress.is_err() {
        build.finish_time = started.elapsed();
    }
    build
}

impl Engine {
    /// Builds `request`, which was asked for at `started`. Fails only as an uncached build would.
    pub fn build(self: &Arc<Self>, request: Request, started: Instant) -> Result<BuildResult> {
        let request = Arc::new(request);
        match obtain(self, &request) {
            Ok(build) => Ok(self.record(build, started)),
            Err(Failed { error, outcome }) => {
                let outcome = outcome.and("the build failed");
                let mut row = Row::bare(started.elapsed());
                row.error = Some(error.gist());
                self.ledger.record(&request, &outcome, row);
                Err(error)
            }
        }
    }

    /// What a build would do, going by this machine's tiers alone. Nothing is compiled or loaded.
    pub fn predict(&self, request: &Request) -> (Outcome, Option<Key>, Option<Found>) {
        super::lookup::predict(self, request)
    }

    /// Records a build that the driver is given as the app made it.
    pub fn record_bypass(&self, request: &Request, reason: Reason) {
        let row = Row::bare(Duration::ZERO);
        self.ledger.record(request, &Outcome::bypass(reason), row);
    }

    pub(super) fn record(&self, mut build: BuildResult, started: Instant) -> BuildResult {
        let elapsed = || started.elapsed().saturating_sub(build.finish_time);
        let (built, root) = (&build.built, self.tiers.local().map(|own| own.root()));
        let compile_ms = built.entry().map_or(0.0, |entry| entry.summary.compile_ms);
        let row = Row {
            began: build.began,
            error: None,
            key: built.key(),
            build_time: elapsed(),
            compile_time: Duration::try_from_secs_f64(compile_ms / 1e3).unwrap_or_default(),
            is_local: built
                .entry_path()
                .zip(root)
                .is_some_and(|(path, root)| path.starts_with(root)),
        };
        self.ledger.record(&build.request, &build.outcome, row);
        build.build_time = elapsed();
        build
    }
}
