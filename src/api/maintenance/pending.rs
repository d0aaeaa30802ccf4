//! Entries that wait to be finished.

use std::collections::BTreeSet;

use crate::common::error::{Error, ErrorKind, Result};
use crate::driver::Needs;
use crate::entry::{Entry, EntryState};
use crate::queue::running::{self, AppFile};
use crate::queue::{Job, JobFile, Patience, Surroundings, Task};
use crate::store::folder::Kind;
use crate::store::remote_queue;
use crate::{Cache, Key};

/// An entry that waits to be finished.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PendingEntry {
    /// Its key.
    pub key: Key,
    /// The program's name.
    pub name: String,
    /// Whether the process that built it still runs, and so may launch it or finish it yet.
    pub in_use: bool,
}

impl Cache {
    /// The entries of the writable folder that have a job in the queue, in order of their keys. The time
    /// this takes does not grow with the number of finished entries.
    ///
    /// An imported entry has no job, but may be [unfinished](EntryState::Unfinished)
    /// too: [`entries`](Self::entries) tells.
    ///
    /// # Errors
    /// If the folder is unreadable or not trusted.
    pub fn pending(&self) -> Result<Vec<PendingEntry>> {
        let Some(store) = self.engine.tiers.local() else {
            return Ok(Vec::new());
        };
        let mut keys = BTreeSet::from_iter(store.list(Kind::Pending)?.iter().map(|file| file.key));
        let adds_code = |file: &JobFile| file.read().is_none_or(|own| own.job.adds_code());
        keys.extend(
            JobFile::all(store)
                .into_iter()
                .filter(adds_code)
                .map(|file| file.key),
        );
        let apps = AppFile::all(store).into_iter().filter(AppFile::is_alive);
        let lines = Vec::from_iter(apps.flat_map(|app| app.lines()));
        let describe = |key| {
            Some(PendingEntry {
                key,
                name: self.entry_or_recipe(key)?.summary.name,
                in_use: running::uses(&lines).any(|own| own.key == key),
            })
        };
        Ok(keys.into_iter().filter_map(describe).collect())
    }

    fn entry_or_recipe(&self, key: Key) -> Option<Entry> {
        let tiers = &self.engine.tiers;
        tiers
            .nearby(key)
            .or_else(|| tiers.local_entry(Kind::Pending, key))
    }

    /// Puts the driver's final code in the entry under `key`, with no app at hand, and gives the
    /// state that it reached. The work is done by the [helper](crate::CacheBuilder::helper), or
    /// else by the `clstash` command on the `PATH`. With a remote and a signing key, the entry
    /// is then uploaded.
    ///
    /// # Errors
    /// [`NotFound`](crate::ErrorKind::NotFound) if there is no such entry or its compile cannot
    /// be repeated, [`NoDevice`](crate::ErrorKind::NoDevice) if its device and driver are not
    /// here, and [`Store`](crate::ErrorKind::Store) if the helper fails or nothing can be stored.
    pub fn finish_entry(&self, key: Key) -> Result<EntryState> {
        let (engine, store) = (&self.engine, self.engine.tiers.require_writable()?);
        let missing = || {
            Error::new(
                ErrorKind::NotFound,
                format!("there is no sound entry {key:.12}"),
            )
        };
        let entry = self.entry_or_recipe(key).ok_or_else(missing)?;
        let mut files = JobFile::all(store);
        files.retain(|file| file.key == key);
        let mut jobs = Job::merged(files.iter().filter_map(|file| Some(file.read()?.job)));
        jobs.retain(Job::adds_code);
        if jobs.is_empty() {
            jobs.push(Job {
                name: entry.summary.name.clone(),
                task: Task::Complete(key),
                needs: Needs {
                    all_kernels: true,
                    native_code: engine.settings.native_code,
                    ..Needs::default()
                },
                surroundings: Surroundings::here(None).with_variables_of(&entry, true),
            });
        }
        let mut state = entry.summary.state;
        for job in jobs {
            state = engine
                .queue
                .workers
                .run(&job, Patience::default())?
                .state
                .unwrap_or(state);
        }
        files.iter().for_each(|file| file.close(store, None));
        remote_queue::send_waiting(&engine.tiers);
        Ok(state)
    }
}
