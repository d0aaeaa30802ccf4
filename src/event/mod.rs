//! What happened in a cache folder: a bounded log of events, and statistics that outlast it.
//!
//! A build appends one line. Statistics are the sum of the lines that are still there and of the
//! totals into which older lines were folded, so there is no counter to race on.

mod event;
mod filter;
mod segments;
mod stats;
#[cfg(test)]
mod tests;
mod totals;

use std::collections::HashMap;
use std::io;

pub(crate) use event::CompiledAfter;
pub use event::Event;
pub use filter::EventFilter;
use segments::{Journal, LIMITS};
pub use stats::Stats;
use totals::Counts;

use crate::store::folder::Store;

/// Adds an event, with no wait and no thread. Best effort; it never creates the cache folder.
pub(crate) fn record(store: &Store, event: &Event) {
    append(store, event.to_record());
}

pub(crate) fn record_compile(store: &Store, compile: CompiledAfter) {
    append(store, compile.into_record());
}

fn append(store: &Store, record: io::Result<Vec<u8>>) {
    let recorded = Journal::of(store, LIMITS).and_then(|journal| match journal {
        Some(journal) => journal.append(&record?),
        None => Ok(()),
    });
    if let Err(error) = recorded {
        tracing::debug!(target: "clstash", "cannot record the build in the event log: {error}");
    }
}

/// The events that the log still holds and `filter` accepts, oldest first.
pub(crate) fn events(store: &Store, filter: &EventFilter) -> io::Result<Vec<Event>> {
    let Some(journal) = Journal::of(store, LIMITS)? else {
        return Ok(Vec::new());
    };
    let (mut events, mut compiles) = (Vec::<Event>::new(), HashMap::new());
    for segment in journal.snapshot()?.segments {
        let bytes = segment.read_from(0)?;
        events.extend(event::parse(&bytes).filter(|event| filter.accepts(event)));
        let by_hit = |compile: CompiledAfter| ((compile.hit_time, Some(compile.key)), compile);
        compiles.extend(event::parse(&bytes).map(by_hit));
    }
    for event in &mut events {
        if let Some(compile) = compiles.get(&(event.time, event.key)) {
            (event.compiled, event.reason) =
                (true, format!("{}; {}", event.reason, compile.remark()));
        }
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
