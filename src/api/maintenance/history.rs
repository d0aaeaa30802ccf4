//! What a cache folder has done: its statistics and its event log.

use std::io;

use crate::common::error::{Error, ErrorKind, Result};
use crate::event::{self, EventFilter, Stats};
use crate::store::folder::Store;
use crate::{Cache, Event};

impl Cache {
    /// The builds of every process that has used the writable folder, since it was made or
    /// [zeroed](Self::zero_stats).
    ///
    /// # Errors
    /// If the folder is unreadable or not trusted. One that does not exist has had no builds.
    pub fn stats(&self) -> Result<Stats> {
        self.read_journal(event::stats)
    }

    /// As [`stats`](Self::stats), for those builds of one [app](Self::app) that the event log still
    /// holds.
    ///
    /// # Errors
    /// As [`app`](Self::app).
    pub fn app_stats(&self, name: &str) -> Result<Stats> {
        self.app(name)?;
        self.read_journal(|store| event::stats_of_app(store, name))
    }

    /// Starts the statistics afresh. The event log keeps its events.
    ///
    /// # Errors
    /// If the folder may not be written.
    pub fn zero_stats(&self) -> Result<()> {
        event::zero(self.engine.tiers.require_writable()?).map_err(unusable)
    }

    /// The builds that the event log still holds and `filter` accepts, oldest first.
    ///
    /// # Errors
    /// As [`stats`](Self::stats).
    pub fn events(&self, filter: &EventFilter) -> Result<Vec<Event>> {
        self.read_journal(|store| event::builds(store, filter))
    }

    /// What `clstash log --workers` shows. Not a stable API.
    #[cfg(feature = "cli")]
    #[doc(hidden)]
    pub fn worker_events(&self, filter: &EventFilter) -> Result<Vec<event::Event>> {
        self.read_journal(|store| event::of_workers(store, filter))
    }

    pub(super) fn read_journal<T: Default>(
        &self,
        read: impl FnOnce(&Store) -> io::Result<T>,
    ) -> Result<T> {
        let store = self.engine.tiers.local();
        store
            .map_or_else(|| Ok(T::default()), read)
            .map_err(unusable)
    }
}

fn unusable(error: io::Error) -> Error {
    Error::new(
        ErrorKind::Store,
        format!("the event log is unusable: {error}"),
    )
}
