//! The recipes in records: rebuilding those that were shipped, and forgetting some.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use crate::common::digest::Digest;
use crate::common::error::Result;
use crate::entry::Variants;
use crate::record::Record;
use crate::{Cache, Key};

/// A program in a shipped record, which [`Rebuilder::rebuild_recipe`](crate::Rebuilder::rebuild_recipe)
/// compiles.
#[derive(Clone)]
#[non_exhaustive]
pub struct RecipeInfo {
    /// Tells it from other recipes. It is not the key of any entry.
    pub id: Key,
    /// The program's name.
    pub name: String,
    /// How long it took to compile where it was recorded.
    pub compile_time: Duration,
    /// The names of the apps that build it.
    pub apps: BTreeSet<String>,
    pub(super) record: Arc<Record>,
    pub(super) launches: Variants,
}

impl Cache {
    /// The programs of the records that were imported, or that lie in a read-only folder or bundle,
    /// each once. A program that its app has since compiled on this machine is left out.
    ///
    /// # Errors
    /// If the writable folder is unreadable or not trusted.
    pub fn shipped_recipes(&self) -> Result<Vec<RecipeInfo>> {
        let tiers = &self.engine.tiers;
        let local = tiers.local_records()?.map(|own| (own, false));
        let others = tiers.shipped_records().into_iter().map(|own| (own, true));
        let mut recipes = BTreeMap::<Digest, RecipeInfo>::new();
        for (record, is_all_shipped) in local.chain(others) {
            let record = Arc::new(record);
            let runs = record.runs.iter();
            for (run, compile) in
                runs.flat_map(|run| run.compiles.iter().map(move |own| (run, own)))
            {
                let program = &record.programs[&compile.program];
                let is_unbuilt = program.is_shipped && program.key.is_none();
                if !is_all_shipped && !is_unbuilt {
                    continue;
                }
                let recipe = recipes
                    .entry(compile.program)
                    .or_insert_with(|| RecipeInfo {
                        id: Key(compile.program),
                        name: program.recipe.name.clone(),
                        compile_time: Duration::from_millis(compile.ms.unwrap_or(0).into()),
                        apps: BTreeSet::new(),
                        record: record.clone(),
                        launches: Variants::new(),
                    });
                recipe.apps.insert(run.app.clone());
                if let Some(launch) = &compile.launch {
                    let kernels = recipe.launches.entry(launch.variant.clone()).or_default();
                    kernels.insert(launch.kernel.clone());
                }
            }
        }
        Ok(recipes.into_values().collect())
    }

    /// Takes the programs that last had these `keys` out of all records, sources included.
    /// Removing an entry does not do that, since a record is meant to outlive the code.
    ///
    /// # Errors
    /// If the folder may not be written.
    pub fn forget(&self, keys: &[Key]) -> Result<()> {
        let keys = BTreeSet::from_iter(keys);
        self.edit_records(|record| {
            let count = record.programs.len();
            (record.programs).retain(|_, own| !own.key.is_some_and(|key| keys.contains(&key)));
            for run in &mut record.runs {
                (run.compiles).retain(|own| record.programs.contains_key(&own.program));
            }
            record.programs.len() < count
        })
    }
}

impl std::fmt::Debug for RecipeInfo {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = f.debug_struct("RecipeInfo");
        fields.field("name", &self.name).finish_non_exhaustive()
    }
}
