//! A record as a remote holds it, where many machines add to it.

use std::collections::BTreeSet;

use super::archive::{MOST_RUNS, Record, now};
use super::{ProgramId, Run};
use crate::common::digest::{Digest, Key};
use crate::entry::{Damage, StoredRecipe};
use crate::key::signature::Signature;

/// A run this young gives way to no other, or writers with many different runs would take turns.
const YOUNG_SECONDS: u64 = 60 * 60;

impl Record {
    /// Adds each run of `ours` that builds something new, and says whether there was one.
    ///
    /// Runs are not mixed, since each may be for other hardware.
    pub fn add_shared(&mut self, ours: &Self) -> Result<bool, Damage> {
        let mut is_changed = false;
        for run in ours.runs.iter().rev() {
            let built = ours.lines_of(run);
            let is_known = |old: &Run| self.lines_of(old).is_superset(&built);
            if self.runs.iter().any(is_known) {
                continue;
            }
            let mut kept = self.runs.clone();
            kept.retain(|old| !self.lines_of(old).is_subset(&built));
            let is_young = |old: &Run| now().abs_diff(old.recorded) < YOUNG_SECONDS;
            if kept.get(MOST_RUNS - 1).is_some_and(is_young) {
                continue;
            }
            for program in ours.programs_of(run) {
                let id = self.add_program(program.clone(), &ours.files)?;
                self.lines
                    .extend(ours.lines.get(&id).map(|own| (id, own.clone())));
            }
            kept.insert(0, run.clone());
            (self.runs, is_changed) = (kept, true);
        }
        Ok(is_changed)
    }

    /// The keys that an `app` will ask for, in order, if it has just missed a program with this
    /// signature. Each comes with its compile's milliseconds. A key may be wrong.
    pub fn predict(&self, app: &str, missed: &Signature) -> Vec<(Key, u32)> {
        let lines = missed.program_lines();
        let likeness = |run: &&Run| (self.lines_of(run).contains(&*lines), run.app == app);
        let run = self.runs.iter().rev().max_by_key(likeness);
        let compiles = run.iter().flat_map(|run| &run.compiles);
        let builds = compiles.filter(|own| own.launch.is_none());
        let predicted = builds.filter_map(|own| {
            let key = self.key_beside(missed, &self.programs.get(&own.program)?.recipe)?;
            Some((key, own.cost_ms()))
        });
        predicted.collect()
    }

    fn key_beside(&self, other: &Signature, recipe: &StoredRecipe) -> Option<Key> {
        let parts = recipe.parts.iter().map(|own| self.key_beside(other, own));
        let parts = parts.collect::<Option<Vec<_>>>()?;
        Some(other.key_with(self.lines.get(&ProgramId::of(recipe).whole)?, &parts))
    }

    fn lines_of(&self, run: &Run) -> BTreeSet<&str> {
        let lines = |id: &Digest| self.lines.get(id).map(String::as_str);
        (run.compiles.iter().filter_map(|own| lines(&own.program))).collect()
    }
}
