//! Recovering from an entry that crashes the driver.
//!
//! Nobody can tell why another process died, and a kill must not cost a sound entry. So after one
//! death a worker compares the entry with a fresh compile, behind the app. After a second death the
//! app waits for that. An entry is checked only once, unless it changes.

use super::attempt::Attempt;
use super::taint;
use crate::common::digest::{Digest, Key};
use crate::common::outcome::{Cause, Reason};
use crate::driver::Needs;
use crate::entry::Entry;
use crate::queue::running::Suspicion;
use crate::queue::{Job, Surroundings, Task};
use crate::store::folder::Kind;
use crate::store::settings::Finishing;
use crate::store::tiers::Tiers;

/// Has the entry checked if it is under suspicion. Gives a reason if it must not be loaded.
pub(super) fn check_before_load(attempt: &Attempt) -> Option<Reason> {
    let (engine, target, key) = (&attempt.engine, &attempt.request.target, attempt.key());
    let presence = attempt
        .presence
        .as_ref()
        .filter(|own| own.take_suspect(key))?;
    let store = engine.tiers.writable()?;
    let Some(entry) = engine
        .tiers
        .nearby(key)
        .filter(|own| !is_cleared(&engine.tiers, own))
    else {
        Suspicion::remove(store, key);
        return None;
    };
    let suspicion = Suspicion::read(store, key);
    if !engine.queue.has_command() {
        let why = "two processes died while the driver loaded the entry";
        let is_guilty = suspicion.deaths_in_load >= 2;
        is_guilty.then(|| Suspicion::remove(store, key))?;
        taint::set(store, key);
        return Some(Reason::new(Cause::Damaged, why));
    }
    let mut job = Job {
        name: entry.summary.name.clone(),
        task: Task::Check(key),
        needs: Needs {
            native_code: engine.settings.native_code,
            ..Needs::default()
        },
        surroundings: Surroundings::here(Some(target.driver)),
    };
    job.surroundings.run = None;
    // A worker cannot see the bundles in this process's memory.
    if !engine.settings.bundles.is_empty() {
        engine.tiers.put(&entry).ok()?;
    }
    if suspicion.deaths >= 2 {
        if engine
            .queue
            .run(key, job, || presence.note_served(engine))
            .is_err()
        {
            clear(&engine.tiers, key);
        }
    } else if engine.settings.finishing != Finishing::Later {
        job.surroundings.yields_cpu = true;
        let is_gpu = target.kinds.iter().any(|kind| !kind.is_cpu());
        let _ = presence.queue(engine, key, job, is_gpu);
    }
    None
}

/// Lifts the suspicion from the entry under `key`, for as long as it stays as it is.
pub(crate) fn clear(tiers: &Tiers, key: Key) -> Option<()> {
    let store = tiers.writable()?;
    if let Some(entry) = tiers.nearby(key) {
        let _ = store.write(Kind::Note, &note(key), content(&entry).as_bytes());
    }
    Suspicion::remove(store, key);
    Some(())
}

pub(crate) fn is_cleared(tiers: &Tiers, entry: &Entry) -> bool {
    let noted = tiers
        .local()
        .and_then(|store| store.read_note(&note(entry.key())));
    noted == Some(content(entry))
}

fn content(entry: &Entry) -> String {
    Digest::of(format!("{:?}", entry.metadata.digests)).to_string()
}

fn note(key: Key) -> Key {
    Key::of(format!("checked content of {key}"))
}
