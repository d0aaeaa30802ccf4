//! Clearing up after processes that were killed or crashed: collecting their launch code,
//! recording what they asked for, and noting which entries they had loaded.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::parts::Engine;
use super::recorder;
use crate::common::digest::Key;
use crate::driver;
use crate::launch_code::load;
use crate::launch_code::place::Place;
use crate::launch_code::watch::{Look, Watch};
use crate::queue::running::{self, AppFile, Line, Suspicion, Use};
use crate::store::folder::{Store, WorkFolder};

/// What a process's death says of the entries that it had loaded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Blame {
    /// It may have died of one of them.
    Entries,
    /// It is known to have been killed, or to have ended by itself.
    Nothing,
    /// Somebody who knows more will clear up.
    Unknown,
}

/// Clears up after each dead process, and gives the keys of the entries under suspicion. `blame`
/// gets the first line of a process's file.
pub(crate) fn clear_up(engine: &Engine, blame: impl Fn(&Line) -> Blame) -> BTreeSet<Key> {
    let Some(store) = engine.tiers.writable() else {
        return BTreeSet::new();
    };
    let names = store.work_files(WorkFolder::Running);
    let mut suspects = BTreeSet::from_iter(names.iter().filter_map(|own| Suspicion::key_in(own)));
    for file in names.iter().filter_map(|name| AppFile::named(store, name)) {
        let Some(_claim) = file.claim_if_dead() else {
            continue;
        };
        let lines = file.lines();
        let blame = lines.first().map_or(Blame::Nothing, &blame);
        if blame == Blame::Unknown {
            continue;
        }
        // First, so that a crash in what follows is not repeated.
        file.remove();
        for used in running::uses(&lines) {
            let is_reported = |line: &Line| matches!(line, Line::Reported(key) if *key == used.key);
            collect(engine, used, used.is_hit && !lines.iter().any(is_reported));
        }
        recorder::save(&engine.tiers, &lines);
        if blame == Blame::Entries {
            suspects.extend(suspect(store, &lines));
        }
    }
    suspects
}

fn collect(engine: &Engine, used: &Use, reports_compile: bool) -> Option<()> {
    let entry = used
        .folders
        .first()
        .and_then(|_| engine.tiers.nearby(used.key))?;
    let (driver, places) = driver::all().find_map(|driver| {
        let place = |(device, root): &(usize, std::ffi::OsString)| {
            let base = entry.binary(entry.summary.devices.get(*device)?)?;
            let folder = driver.code.folder_at(Path::new(root), base)?;
            let known = load::files(&entry, driver.code, *device, base);
            Some(Place::new(*device, folder, known.iter().map(|own| own.0)))
        };
        Some((
            driver,
            used.folders.iter().map(place).collect::<Option<_>>()?,
        ))
    })?;
    let mut watch = Watch::new(engine.tiers.clone(), &entry, driver, places, used.began);
    watch.refreshed = used.refreshed;
    let listener = || {
        engine
            .ledger
            .listener(&entry.summary.name, used.key, used.began)
    };
    watch.listener = reports_compile.then(listener);
    watch.collect_or_warn(Look::Thorough);
    Some(())
}

/// Counts this death against each entry that the process had loaded, and gives their keys.
fn suspect(store: &Store, lines: &[Line]) -> Vec<Key> {
    let (mut was_loading, mut is_unexpected) = (BTreeMap::new(), true);
    for line in lines {
        match line {
            Line::Started {
                removes_its_file, ..
            } => is_unexpected = *removes_its_file,
            Line::Loading(key) => _ = was_loading.insert(*key, true),
            Line::Survived(key) => _ = was_loading.remove(key),
            Line::Uses(used) if used.is_hit => _ = was_loading.insert(used.key, false),
            _ => {}
        }
    }
    was_loading.retain(|_, was_loading| *was_loading || is_unexpected);
    for (key, was_loading) in &was_loading {
        let mut suspicion = Suspicion::read(store, *key);
        suspicion.deaths += 1;
        suspicion.deaths_in_load += u32::from(*was_loading);
        suspicion.write(store, *key);
    }
    was_loading.into_keys().collect()
}
