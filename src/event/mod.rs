//! What happened to each program. [`record`] takes an [`Event`] to everyone who listens: `tracing`,
//! standard error, the folder of a `clstash run`, and the cache folder's journal.
//!
//! Statistics are the sum of the events that are still in the journal and of the totals into which
//! older ones were folded, so there is no counter to race on.

mod filter;
mod format;
mod journal;
mod logged_build;
pub mod run_folder;
mod stats;
#[cfg(test)]
mod tests;
mod totals;

use std::io;

pub use filter::EventFilter;
pub use format::{Build, Event, Kind};
use journal::{Journal, LIMITS};
pub use logged_build::LoggedBuild;
pub use stats::Stats;
use totals::Counts;

use crate::common::outcome::Cause;
use crate::common::report::{LogLevel, Reporter, printable};
use crate::store::folder::Store;
use crate::store::tiers::Tiers;

/// Reports an event, with no wait and no thread. It never fails, and never creates the cache folder.
pub(crate) fn record(tiers: &Tiers, event: Event) {
    log(tiers.reporter, &event);
    let is_off = |build: &Build| build.cause.as_deref() == Some(Cause::Off.name());
    let is_uncached = matches!(&event.kind, Kind::Build(build) if is_off(build));
    write(tiers.writable().filter(|_| !is_uncached), event);
}

/// Writes an event to the folder of this process's run, and to the journal of `store`.
pub(crate) fn write(store: Option<&Store>, event: Event) {
    write_for(run_folder::current(), store, event);
}

/// As [`write`], for the run whose folder is `run`.
pub(crate) fn write_for(run: Option<&std::path::Path>, store: Option<&Store>, event: Event) {
    let line = event.into_line();
    let to_run = run.map_or(Ok(()), |run| run_folder::append(run, &line));
    let to_journal = store.map_or(Ok(()), |store| match Journal::of(store, LIMITS)? {
        Some(journal) => journal.append(&line),
        None => Ok(()),
    });
    if let Err(error) = to_run.and(to_journal) {
        tracing::debug!(target: "clstash", "cannot record an event: {error}");
    }
}

fn log(reporter: Reporter, event: &Event) {
    let (program, kind) = (&event.program, &event.kind);
    let key = event.key.map(tracing::field::display);
    let ms = event.duration.as_secs_f64() * 1e3;
    match kind {
        Kind::Build(build) => tracing::info!(
            target: "clstash",
            program,
            outcome = %build.outcome,
            cause = build.cause,
            reason = build.reason,
            key,
            build_ms = ms,
            "built"
        ),
        _ => tracing::info!(target: "clstash", program, key, ms, "{kind}"),
    }
    if reporter.0 >= LogLevel::Info {
        let line = match kind {
            Kind::CompiledAfterHit { .. } => format!("{program}: {kind}"),
            _ => format!("{program}: {kind} ({ms:.1} ms)"),
        };
        reporter.print(LogLevel::Info, printable(&line));
    }
}

/// The builds that the journal still holds and `filter` accepts, oldest first.
pub(crate) fn builds(store: &Store, filter: &EventFilter) -> io::Result<Vec<LoggedBuild>> {
    Ok(logged_build::builds_in(&all(store)?, filter))
}

/// As [`builds`], for workers' jobs and the waits for them.
#[cfg(feature = "cli")]
pub(crate) fn of_workers(store: &Store, filter: &EventFilter) -> io::Result<Vec<Event>> {
    let mut events = all(store)?;
    events.retain(|own| (own.kind.is_job() || own.kind == Kind::Waited) && filter.accepts(own));
    Ok(events)
}

/// The events that the journal still holds, oldest first.
pub(crate) fn all(store: &Store) -> io::Result<Vec<Event>> {
    let Some(journal) = Journal::of(store, LIMITS)? else {
        return Ok(Vec::new());
    };
    let mut events = Vec::new();
    for segment in journal.snapshot()?.segments {
        events.extend(format::parse_lines(&segment.read_from(0)?).flatten());
    }
    events.sort_by_key(|event| event.time);
    Ok(events)
}

/// The counts since the folder was made or [`zero`] was last called.
pub(crate) fn stats(store: &Store) -> io::Result<Stats> {
    let Some(journal) = Journal::of(store, LIMITS)? else {
        return Ok(Stats::default());
    };
    // Read first: a baseline that is set meanwhile could be ahead of our count.
    let baseline: Counts = totals::load(&journal.baseline_path())?;
    Ok(journal.count()?.since(&baseline).into())
}

/// As [`stats`], for those events of `app` since it was cleared that the journal still holds.
pub(crate) fn stats_of_app(store: &Store, app: &str) -> io::Result<Stats> {
    let zeroed = |own: Journal| own.baseline_path().metadata().ok()?.modified().ok();
    let zeroed = Journal::of(store, LIMITS)?.and_then(zeroed);
    let mut counts = Counts::default();
    let mut events = all(store)?;
    events.retain(|event| event.app == app && Some(event.time) >= zeroed);
    let cleared = events.iter().rposition(|own| own.kind == Kind::AppCleared);
    counts.add(events.drain(cleared.unwrap_or(0)..));
    Ok(counts.into())
}

/// Starts the statistics afresh. The log keeps its events.
pub(crate) fn zero(store: &Store) -> io::Result<()> {
    let Some(journal) = Journal::of(store, LIMITS)? else {
        return Ok(());
    };
    let counts = journal.count()?;
    if counts == Counts::default() {
        return Ok(());
    }
    store.prepare()?;
    totals::save(store, &journal.baseline_path(), &counts)
}
