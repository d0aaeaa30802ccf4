//! A build from start to end: make the key, look up, then load, or compile and store.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::built::BuildResult;
use super::engine::Engine;
use super::ledger::Record;
use super::lookup::{Lookup, Shapes};
use super::miss::Failed;
use super::request::{Part, Request};
use crate::common::error::Result;
use crate::common::outcome::{Cause, OutcomeKind};
use crate::launch_code::plan::{Action, Event};
use crate::store::folder::{Lock, Purpose, Wait};
use crate::store::settings::Finishing;
use crate::store::tiers::Reach;

impl Engine {
    /// Builds `request`, which was asked for at `started`. Fails only as an uncached build would.
    pub fn build(&self, request: Request, started: Instant) -> Result<BuildResult> {
        let request = Arc::new(request);
        match self.obtain(&request, Wait::WhileAlive) {
            Ok(build) => Ok(self.record(build, started)),
            Err(Failed { error, outcome }) => {
                let outcome = outcome.and("the build failed");
                let mut record = Record::bare(started.elapsed());
                record.error = Some(error.gist());
                self.ledger.record(&request, &outcome, record);
                Err(error)
            }
        }
    }

    pub(super) fn obtain(&self, request: &Arc<Request>, wait: Wait) -> Result<BuildResult, Failed> {
        let began = SystemTime::now();
        let keyed = match self.key_maker.make_key(request) {
            Ok(keyed) => Arc::new(keyed),
            Err(reason) => return self.bypass(request, reason),
        };
        let look_up = |reach, shapes| self.look_up(request, &keyed, reach, shapes, began);
        if let Lookup::Found(build) = look_up(Reach::ThisMachine, Shapes::Required) {
            return Ok(self.settle(build));
        }
        // Of all who want this key, one compiles. The rest wait here, then find its entry.
        let store = self.tiers.writable();
        let mut lock = store.map(|store| store.lock(&keyed.key(), Purpose::Compile, wait));
        if let Some(Lock::Unavailable(why)) = &lock {
            let remark = format_args!("{}: going on without a lock: {why}", request.name);
            self.reporter.debug(remark);
        }
        let found = match look_up(Reach::RemoteToo, Shapes::Required) {
            Lookup::Miss(troubles) if troubles.iter().any(|own| own.cause == Cause::Unfinished) => {
                look_up(Reach::ThisMachine, Shapes::ToBeAdded)
            }
            found => found,
        };
        let build = match found {
            Lookup::Found(build) => build,
            Lookup::Miss(troubles) => self.miss(request, keyed, troubles, &mut lock, began)?,
            Lookup::Bypass(reason) => {
                // No entry will come of this, so the others have nothing to wait for.
                drop(lock);
                return self.bypass(request, reason);
            }
        };
        Ok(self.settle(build))
    }

    /// Does what the plan says of a hit or a new entry. A failure is told, and fails no build.
    pub(super) fn settle(&self, mut build: BuildResult) -> BuildResult {
        let (started, built) = (Instant::now(), &build.built);
        let is_hit = build.outcome.kind() == OutcomeKind::Hit;
        let settled = built.settle(if is_hit { Event::Hit } else { Event::Stored });
        let is_finished = matches!(settled, Ok(Action::Generate));
        if let Err(error) = &settled {
            self.finisher.warn_unfinished(&built.request, error);
            build.outcome = build.outcome.and(format_args!("not finished: {error}"));
        } else if let Some(note) = built
            .entry()
            .and_then(|own| own.summary.note.clone())
            .filter(|_| !is_hit)
        {
            build.outcome = build.outcome.and(note);
        }
        if self.settings.finishing == Finishing::Now && (is_finished || !is_hit) {
            built.deliver();
        }
        if is_finished || settled.is_err() {
            build.finish_time = started.elapsed();
        }
        build
    }

    pub(super) fn record(&self, mut build: BuildResult, started: Instant) -> BuildResult {
        let elapsed = || started.elapsed().saturating_sub(build.finish_time);
        let (built, root) = (&build.built, self.tiers.local().map(|own| own.root()));
        let compile_ms = built.entry().map_or(0.0, |entry| entry.summary.compile_ms);
        let record = Record {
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
        self.ledger.record(&build.request, &build.outcome, record);
        build.build_time = elapsed();
        build
    }
}
