//! Making a record of what a process asked for, from the lines of its file.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::common::digest::{Digest, Key};
use crate::common::error::Result;
use crate::entry::Entry;
use crate::queue::running::{self, Line, Use};
use crate::record::{
    Compile, KernelLaunch, MOST_BYTES, MOST_COMPILES, Program, ProgramId, Record, Run,
    TELLING_PROGRAMS,
};
use crate::store::folder::{Kind, Store, Wait};
use crate::store::remote_queue;
use crate::store::tiers::Tiers;

/// A longer time between two builds is a pause.
const PAUSE: Duration = Duration::from_secs(1);
/// Only the end of a launch's compile is known. If that took longer, it followed a pause.
const LONGEST_LAUNCH: Duration = Duration::from_secs(10);

/// The little that a process keeps in memory of its own lines.
#[derive(Clone, Default)]
pub(super) struct Seen {
    /// The sources of its first programs.
    pub first_sources: Vec<Digest>,
    programs: BTreeSet<Digest>,
    /// Whether anything had to be compiled for it.
    pub has_compiled: bool,
    pub compile_memory: u64,
}

impl Seen {
    pub fn add(&mut self, line: &Line) {
        self.has_compiled |= matches!(line, Line::Asks(_) | Line::Launched { .. });
        if let Line::Memory { compiles, .. } = line {
            self.compile_memory = *compiles;
        }
        let Some(id) = line.program() else { return };
        if self.first_sources.len() < TELLING_PROGRAMS && !self.first_sources.contains(&id.source) {
            self.first_sources.push(id.source);
        }
        if self.programs.len() < MOST_COMPILES {
            self.programs.insert(id.whole);
        }
    }

    /// Whether the record of `app` knows all this already. If so, it is marked as used. This is all
    /// that a warm start spends on records.
    pub fn is_recorded(&self, store: &Store, app: &str) -> bool {
        let record = || {
            let key = store.read_note(&self.note(app))?.parse().ok()?;
            store.open(Kind::Record, &key).ok()?
        };
        self.programs.is_empty()
            || (!self.has_compiled && record().inspect(|own| store.touch(own)).is_some())
    }

    /// The note that names the record of a run with just these programs.
    fn note(&self, app: &str) -> Key {
        let mut text = format!("recorded run of {app} ").into_bytes();
        text.extend(self.programs.iter().flat_map(|id| id.0));
        Key::of(text)
    }
}

/// Adds the run that `lines` tell of to its app's record. A failure costs only a head start.
pub(super) fn save(tiers: &Arc<Tiers>, lines: &[Line]) -> Option<()> {
    let (store, app) = (tiers.writable()?, running::app_name(lines)?);
    let mut seen = Seen::default();
    lines.iter().for_each(|line| seen.add(line));
    if seen.is_recorded(store, app) {
        return Some(());
    }
    let first = *seen.first_sources.first()?;
    let key = tiers.find_record(&seen.first_sources);
    let key =
        key.filter(|key| *key == Record::key_for(first) || tiers.local_record(*key).is_some());
    let key = key.unwrap_or_else(|| Record::key_for(first));
    // Of ranks that end together, one writes for all.
    let is_stored = tiers.update_record(key, Wait::No, |record| {
        let mut record = record.unwrap_or_else(|| Record::new(first));
        let run = describe(tiers, &mut record, app, lines)?;
        let has_any = !run.compiles.is_empty();
        record.add_run(run);
        Ok(has_any.then_some(record))
    });
    is_stored.ok()?.then_some(())?;
    if seen.programs.len() > 1 {
        remote_queue::record_grew(tiers, key, first);
    }
    (store.write(Kind::Note, &seen.note(app), key.to_string().as_bytes())).ok()
}

/// The run in `lines`. Its programs are added to `record`.
fn describe(tiers: &Tiers, record: &mut Record, app: &str, lines: &[Line]) -> Result<Run> {
    let mut run = Run {
        app: app.into(),
        ..Run::default()
    };
    let mut launched = BTreeMap::new();
    for line in lines {
        match line {
            Line::Launched { key, launch, time } => _ = launched.insert((*key, launch), *time),
            Line::Memory { compiles, peak } => {
                run.compile_memory = run.compile_memory.max(*compiles);
                run.app_memory = run.app_memory.max(*peak);
            }
            _ => {}
        }
    }
    let shipped = record.programs.values().filter(|own| own.is_shipped);
    let shipped = BTreeSet::from_iter(shipped.map(|own| ProgramId::of(&own.recipe).source));

    // Each compile, with when it began if that is known, and when it ended.
    let mut timed = Vec::new();
    let (mut seen, most_bytes) = (BTreeSet::new(), record.files.size() + MOST_BYTES);
    for used in running::uses(lines) {
        let is_due = timed.len() < MOST_COMPILES && record.files.size() < most_bytes;
        let id = used.program.filter(|id| is_due && seen.insert(id.whole));
        let Some((id, entry)) = id.and_then(|id| Some((id, entry_of(tiers, used)?))) else {
            continue;
        };
        let program = Program {
            recipe: entry.recipe()?,
            key: Some(used.key),
            // Its entry may have been compiled from a shipped recipe, and names that one's paths.
            is_shipped: used.is_hit
                && (shipped.contains(&id.source) || !entry.metadata.origins.is_empty()),
        };
        let id = record.add_built(app, program, &entry)?;
        let build = Compile::new(id, None, Some(entry.summary.compile_ms as u32));
        timed.push((build, Some(used.began), used.ended));
        for launch in launches_of(&entry) {
            let time = launched.get(&(used.key, &launch)).copied();
            // `with_costs` fills in the cost of each launch whose time is known.
            let compile = Compile::new(id, Some(launch), time.map(|_| 0));
            timed.push((compile, None, time.unwrap_or(used.ended).max(used.ended)));
        }
    }
    timed.sort_by_key(|(_, _, ended)| *ended);
    run.compiles = with_costs(timed);
    Ok(run)
}

fn entry_of(tiers: &Tiers, used: &Use) -> Option<Entry> {
    (tiers.nearby(used.key)).or_else(|| tiers.local_entry(Kind::Pending, used.key))
}

/// The launches that `entry` has code for, or wants it for.
pub(crate) fn launches_of(entry: &Entry) -> impl Iterator<Item = KernelLaunch> {
    entry.launches().into_iter().flat_map(|(variant, kernels)| {
        kernels.into_iter().map(move |kernel| KernelLaunch {
            kernel,
            variant: variant.clone(),
        })
    })
}

/// Fills in the pauses and the costs of launches, from the time since the compile before.
fn with_costs(timed: Vec<(Compile, Option<SystemTime>, SystemTime)>) -> Vec<Compile> {
    let mut last_end = None;
    let complete = |(mut compile, began, ended): (Compile, Option<SystemTime>, SystemTime)| {
        let before = last_end.replace(ended).unwrap_or(ended);
        let since = |time: SystemTime| time.duration_since(before).unwrap_or_default();
        match began {
            Some(began) => compile.follows_pause = since(began) > PAUSE,
            None if since(ended) > LONGEST_LAUNCH => {
                (compile.follows_pause, compile.ms) = (true, Some(PAUSE.as_millis() as u32));
            }
            None => compile.ms = compile.ms.map(|_| since(ended).as_millis() as u32),
        }
        compile
    };
    timed.into_iter().map(complete).collect()
}
