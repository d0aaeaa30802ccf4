//! Counting the builds of one cache, and making an event of each.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use super::request::Request;
use crate::common::digest::Key;
use crate::common::outcome::{Outcome, OutcomeKind};
use crate::event::{self, Build, Event, Kind};
use crate::host::mutex::lock;
use crate::launch_code::watch::Listener;
use crate::store::tiers::Tiers;

/// What one [`Cache`](crate::Cache) and its clones have done in this process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Builds that were loaded.
    pub hits: u64,
    /// Those hits after which the driver compiled all the same, as for a new work-group shape.
    /// The count can lag by two seconds, or until the program is dropped.
    pub hits_that_compiled: u64,
    /// Builds that were compiled for want of an entry.
    pub misses: u64,
    /// Builds that went around the cache.
    pub bypasses: u64,
    /// What the hits took to compile when they were stored, less what they took now. A program
    /// counts once, and compiles that overlapped share their time.
    pub saved_time: Duration,
}

pub(crate) struct Ledger {
    tiers: Arc<Tiers>,
    counters: Mutex<Counters>,
    /// The programs that this process has compiled, or whose saved time it has counted. A later hit
    /// on one of them saves nothing more.
    settled: Mutex<HashSet<Key>>,
    /// The name and outcome of the last build that was not a hit.
    pub last_miss: Mutex<Option<(String, Outcome)>>,
}

/// What is recorded of a build, beside its request and its outcome.
pub(crate) struct Row {
    pub began: SystemTime,
    pub key: Option<Key>,
    pub build_time: Duration,
    /// What the compile of a hit's entry took.
    pub compile_time: Duration,
    /// Whether it has an entry in the writable folder, which therefore exists.
    pub is_local: bool,
    /// The compiler's error, if the build failed.
    pub error: Option<String>,
}

impl Row {
    /// The row of a build that has no entry.
    pub fn bare(build_time: Duration) -> Self {
        Self {
            began: SystemTime::now() - build_time,
            key: None,
            build_time,
            compile_time: Duration::ZERO,
            is_local: false,
            error: None,
        }
    }
}

impl Ledger {
    pub(super) fn new(tiers: Arc<Tiers>) -> Self {
        let (counters, settled, last_miss) = Default::default();
        Self {
            tiers,
            counters,
            settled,
            last_miss,
        }
    }

    pub fn counters(&self) -> Counters {
        *lock(&self.counters)
    }

    /// Takes note if the driver compiles after the hit that began at `hit_time`.
    pub(super) fn listener(
        self: &Arc<Self>,
        name: &str,
        key: Key,
        hit_time: SystemTime,
    ) -> Listener {
        let (ledger, program) = (self.clone(), name.to_owned());
        Box::new(move |what| {
            lock(&ledger.counters).hits_that_compiled += 1;
            let mut event = Event::new(Kind::CompiledAfterHit { what }).of(&program, key);
            event.time = hit_time;
            event::record(&ledger.tiers, event);
        })
    }

    pub fn record(&self, request: &Request, outcome: &Outcome, row: Row) {
        let (kind, key, build_time) = (outcome.kind(), row.key, row.build_time);
        let is_first = key.is_some_and(|key| lock(&self.settled).insert(key));
        let saved_time = match kind == OutcomeKind::Hit && is_first {
            true => row.compile_time.saturating_sub(build_time),
            false => Duration::ZERO,
        };

        let mut counters = lock(&self.counters);
        counters.saved_time = counters.saved_time.saturating_add(saved_time);
        match kind {
            OutcomeKind::Hit => counters.hits += 1,
            OutcomeKind::Miss => counters.misses += 1,
            OutcomeKind::Bypass => counters.bypasses += 1,
        }
        drop(counters);
        if kind != OutcomeKind::Hit {
            *lock(&self.last_miss) = Some((request.name.clone(), outcome.clone()));
        }

        // The journal needs the folder. A bypass, or a hit in another folder, has not made it.
        if let Some(store) = self
            .tiers
            .writable()
            .filter(|_| request.cached && !row.is_local)
        {
            let _ = store.prepare();
        }
        let build = Build {
            outcome: kind,
            cause: outcome.cause().map(|cause| cause.name().to_owned()),
            reason: outcome.reason().to_owned(),
            saved_time,
            error: row.error,
        };
        let mut event = Event::new(Kind::Build(build)).of(&request.name, key);
        (event.time, event.duration) = (row.began, build_time);
        let devices = request.target.kinds.iter();
        event.devices = devices.map(|device| device.name.clone()).collect();
        event::record(&self.tiers, event);
    }
}
