//! Checking entries, and removing those that fail.

use super::EntryInfo;
use crate::common::error::{Error, ErrorKind, Result};
use crate::driver::Needs;
use crate::engine::taint;
use crate::entry::{Entry, EntryState, StoredRecipe};
use crate::queue::{Job, Patience, Surroundings, Task};
use crate::store::folder::Kind;
use crate::{Cache, Key};

/// How an entry compares with a fresh compile of its recipe.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Comparison {
    /// The kernels, their arguments and the code are the same.
    SameCode,
    /// The kernels and their arguments are the same. The entry holds no code that the driver
    /// would give alike twice.
    SameKernels,
    /// The entry is not what the compiler gives now.
    #[non_exhaustive]
    Different {
        /// In what way, for a person to read.
        how: String,
    },
}

impl Cache {
    /// Checks every byte of a listed entry, and that its recipe and binaries are all there.
    ///
    /// # Errors
    /// [`ErrorKind::Archive`] if it is damaged, [`ErrorKind::NotFound`] if it has gone, and
    /// [`ErrorKind::Store`] if its file is unreadable or not trusted.
    pub fn verify_entry(&self, info: &EntryInfo) -> Result<()> {
        let entry = self.read_entry(info)?;
        entry.kernels()?;
        check_recipe(&entry.recipe()?, &entry)?;
        let mut devices = entry.summary.devices.iter();
        match devices.find(|device| entry.binary(device).is_none()) {
            Some(device) if entry.summary.state != EntryState::Pending => {
                let message = format!("the entry is damaged: it has no binary for {device}");
                Err(Error::new(ErrorKind::Archive, message))
            }
            _ => Ok(()),
        }
    }

    /// Compiles the recipe of a listed entry in the [helper](crate::CacheBuilder::helper), past
    /// every cache, and compares. Nothing is stored.
    ///
    /// # Errors
    /// As [`verify_entry`](Self::verify_entry) and [`Rebuilder::rebuild`](crate::Rebuilder::rebuild),
    /// and [`ErrorKind::NoDevice`] if the entry's device and driver are not here.
    pub fn recompile_entry(&self, info: &EntryInfo) -> Result<Comparison> {
        let (engine, entry) = (&self.engine, self.read_entry(info)?);
        if entry.recipe()?.is_apps_binary() {
            return Ok(Comparison::SameKernels);
        }
        let job = |archive| Job {
            name: entry.summary.name.clone(),
            task: Task::Compare { archive },
            needs: Needs {
                native_code: engine.settings.native_code,
                ..Needs::default()
            },
            surroundings: Surroundings::here(None).with_variables_of(&entry, true),
        };
        let done = engine
            .queue
            .workers
            .run_on(&entry, job, Patience::default())?;
        let compared = done.compared.unwrap_or_default();
        Ok(match compared.difference {
            Some(how) => Comparison::Different { how },
            None if compared.has_compared_code => Comparison::SameCode,
            None => Comparison::SameKernels,
        })
    }

    /// Removes the entry under `key` from the writable folder, and says whether it was there.
    /// The program's next build goes past the driver's own cache too.
    ///
    /// # Errors
    /// If the folder may not be written.
    pub fn remove_entry(&self, key: Key) -> Result<bool> {
        let store = self.engine.tiers.require_writable()?;
        let removed = store.remove(Kind::Entry, &key)? | store.remove(Kind::Pending, &key)?;
        if removed {
            taint::set(store, key);
        }
        Ok(removed)
    }
}

fn check_recipe(recipe: &StoredRecipe, entry: &Entry) -> Result<()> {
    recipe.load(entry)?;
    for member in recipe.files.values() {
        entry.file(member)?;
    }
    recipe
        .parts
        .iter()
        .try_for_each(|part| check_recipe(part, entry))
}
