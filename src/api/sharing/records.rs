//! The records that `export --recipes-only` writes.

use std::collections::{BTreeMap, BTreeSet};

use super::Transfer;
use crate::common::digest::{Digest, Key};
use crate::common::error::Result;
use crate::engine::launches_of;
use crate::record::{Compile, MOST_BYTES, MOST_COMPILES, Program, Record, Run};
use crate::store::folder::Kind;

impl Transfer<'_> {
    /// Each app's run under the key of its own first program, which is where a start on another
    /// machine looks for it. Entries that no run has are added as one more.
    pub(super) fn records_to_ship(&self) -> Result<BTreeMap<Key, Record>> {
        let (mut shipped, mut recorded) = (BTreeMap::new(), BTreeSet::new());
        for record in self.engine.tiers.local_records()? {
            let is_chosen = |run: &&Run| self.app.as_ref().is_none_or(|app| app.name == run.app);
            for run in record.runs.iter().rev().filter(is_chosen) {
                let mut run = run.clone();
                run.compiles.retain(|own| {
                    let key = record.programs[&own.program].key;
                    own.unused == 0 && self.is_all_or_chosen(key.as_ref())
                });
                recorded.extend(record.programs_of(&run).flat_map(|own| own.key));
                add(&mut shipped, &record, run)?;
            }
        }
        let store = self.local()?;
        let mut files = [store.list(Kind::Entry)?, store.list(Kind::Pending)?].concat();
        let keys = files.iter().map(|file| file.key).chain(recorded.clone());
        self.choose(keys.collect())?;
        files.retain(|file| self.is_all_or_chosen(Some(&file.key)) && recorded.insert(file.key));
        files.sort_by_key(|file| file.used);

        let mut others = (Record::new(Digest::of("")), Run::default());
        for file in &files {
            let Some(entry) = self.engine.tiers.local_entry(file.kind, file.key) else {
                continue;
            };
            let (recipe, (record, run)) = (entry.recipe()?, &mut others);
            if recipe.is_apps_binary() {
                continue;
            }
            let program = Program {
                recipe,
                key: None,
                is_shipped: !entry.metadata.origins.is_empty(),
            };
            let id = record.add_program(program, &entry)?;
            record
                .files
                .metadata
                .origins
                .extend(entry.metadata.origins.clone());
            let cost = entry.summary.compile_ms as u32;
            run.compiles.push(Compile::new(id, None, Some(cost)));
            (run.compiles).extend(launches_of(&entry).map(|own| Compile::new(id, Some(own), None)));
            if record.files.size() > MOST_BYTES / 2 || run.compiles.len() > MOST_COMPILES / 2 {
                add(&mut shipped, record, std::mem::take(run))?;
                *record = record.emptied();
            }
        }
        add(&mut shipped, &others.0, others.1)?;
        Ok(shipped)
    }
}

/// Adds `run`, whose programs lie in `from`, with nothing that holds only on this machine.
fn add(shipped: &mut BTreeMap<Key, Record>, from: &Record, mut run: Run) -> Result<()> {
    let Some(first) = from.sources_of(&run).next() else {
        return Ok(());
    };
    let record = shipped
        .entry(Record::key_for(first))
        .or_insert_with(|| Record::new(first));
    for program in from.programs_of(&run) {
        let key = None;
        record.add_program(
            Program {
                key,
                ..program.clone()
            },
            &from.files,
        )?;
    }
    let origins = from.files.metadata.origins.iter().cloned();
    record.files.metadata.origins.extend(origins);
    run.recorded = 0;
    record.runs.insert(0, run);
    Ok(())
}
