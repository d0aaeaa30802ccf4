//! Measuring the writable folder, and removing entries from it by rule.

use std::collections::BTreeSet;
use std::time::Duration;

use super::absent_drivers::{Drivers, Whereabouts};
use crate::common::error::Result;
use crate::store::folder::{self as store, Listed, Rules, Store};
use crate::{Cache, Key};

/// What the writable folder holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct DiskUsage {
    /// How many entries.
    pub entries: u64,
    /// How many recipes that wait to be finished.
    pub pending: u64,
    /// The bytes of both.
    pub size: u64,
    /// The cap on those bytes.
    pub max_size: u64,
}

/// What [`Cache::gc`] removes. With no rule, that is what is past the cache's own cap.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct GcRules {
    max_size: Option<u64>,
    max_age: Option<Duration>,
    absent_drivers: bool,
    app: Option<String>,
    dry_run: bool,
}

impl GcRules {
    /// Removes the least recently used entries until the rest fit in `bytes`.
    pub fn max_size(mut self, bytes: u64) -> Self {
        self.max_size = Some(bytes);
        self
    }

    /// Removes the entries that have not been used for this long.
    pub fn max_age(mut self, age: Duration) -> Self {
        self.max_age = Some(age);
        self
    }

    /// Whether to remove the entries whose driver has been removed from this machine, or replaced
    /// by another release. An entry stays if its driver may still be in use: in another
    /// environment, on another machine that shares the folder, or at a place that it did not note.
    pub fn absent_drivers(mut self, remove: bool) -> Self {
        self.absent_drivers = remove;
        self
    }

    /// Removes only entries that no [app](Cache::app) but this one uses. A
    /// [`max_size`](Self::max_size) is then for this app's entries.
    pub fn app(mut self, name: impl Into<String>) -> Self {
        self.app = Some(name.into());
        self
    }

    /// Whether only to say what would go.
    pub fn dry_run(mut self, dry_run: bool) -> Self {
        self.dry_run = dry_run;
        self
    }
}

/// What was removed from the writable folder.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Collected {
    /// The keys of the entries and recipes that went, in order.
    pub removed: Vec<Key>,
    /// The bytes that they took.
    pub freed: u64,
    /// What is left.
    #[serde(flatten)]
    pub kept: DiskUsage,
}

impl Cache {
    /// Creates the writable folder so that other users can read it as far as the umask allows.
    /// Call it before filling a folder to ship: one that a build creates is its owner's alone.
    /// A folder that exists keeps its mode.
    ///
    /// # Errors
    /// If the mode allows no writing, or the folder cannot be created.
    pub fn create_shared_dir(&self) -> Result<()> {
        Ok(self.engine.tiers.require_writable()?.create_shared()?)
    }

    /// Measures the writable folder.
    ///
    /// # Errors
    /// If it is unreadable or not trusted. One that does not exist is empty.
    pub fn disk_usage(&self) -> Result<DiskUsage> {
        let usage = self.engine.tiers.local().map(Store::usage).transpose()?;
        Ok(self.with_cap(usage.unwrap_or_default()))
    }

    /// Removes what `rules` name, and what crashed processes left. It is safe beside running apps.
    ///
    /// # Errors
    /// If a file cannot be removed; the others still go. If it is to look for absent drivers and
    /// the loader finds none at all, nothing is removed.
    pub fn gc(&self, rules: &GcRules) -> Result<Collected> {
        let store = self.store_to_collect(rules.dry_run)?;
        let drivers = rules.absent_drivers.then(|| Drivers::find(self));
        let drivers = drivers.transpose()?;
        let unwanted = |file: &Listed| {
            let whereabouts = drivers.as_ref().and_then(|d| d.whereabouts(store, file));
            whereabouts == Some(Whereabouts::Gone)
        };
        // Whoever asks for one rule has not asked to lose entries to another.
        let has_rule = rules.absent_drivers || rules.max_age.is_some();
        let app = rules.app.as_ref().map(|name| self.app_and_own_keys(name));
        let app = app.transpose()?;
        let of_others = match &app {
            Some((app, _)) => store.usage()?.size.saturating_sub(app.size),
            None => 0,
        };
        let max_size = rules.max_size.map(|max| max.saturating_add(of_others));
        let spared = |file: &Listed| app.as_ref().is_some_and(|own| !own.1.contains(&file.key));
        let rules = Rules {
            max_size: max_size.or_else(|| (!has_rule).then(|| store.max_size())),
            max_age: rules.max_age,
            unwanted: Some(&unwanted),
            dry_run: rules.dry_run,
        };
        self.report(store.collect_sparing(rules, spared)?)
    }

    /// Removes every entry and recipe from the writable folder. The statistics and the event log
    /// stay, and so do files that are not clstash's.
    ///
    /// # Errors
    /// If the folder may not be written, or a file cannot be removed.
    pub fn clear(&self) -> Result<Collected> {
        self.report(self.engine.tiers.require_writable()?.clear()?)
    }

    /// Removes the entries under `keys` as [`remove_entry`](Self::remove_entry) does, or in a dry
    /// run only says what would go.
    ///
    /// # Errors
    /// If the folder may not be written, or a file cannot be removed.
    pub fn remove_entries(&self, keys: &[Key], dry_run: bool) -> Result<Collected> {
        let keys = BTreeSet::from_iter(keys);
        let store = self.store_to_collect(dry_run)?;
        let planned = self.report(store.plan_removal(|file| keys.contains(&file.key))?)?;
        for key in planned.removed.iter().filter(|_| !dry_run) {
            self.remove_entry(*key)?;
        }
        Ok(planned)
    }

    fn store_to_collect(&self, dry_run: bool) -> Result<&Store> {
        match self.engine.tiers.local() {
            Some(store) if dry_run => Ok(store),
            _ => self.engine.tiers.require_writable(),
        }
    }

    fn report(&self, collected: store::Collected) -> Result<Collected> {
        collected.failure.map_or(Ok(()), Err)?;
        let mut removed: Vec<_> = collected.removed.iter().map(|file| file.key).collect();
        removed.sort_unstable();
        removed.dedup();
        Ok(Collected {
            removed,
            freed: collected.removed.iter().map(|file| file.size).sum(),
            kept: self.with_cap(collected.kept),
        })
    }

    fn with_cap(&self, usage: store::Usage) -> DiskUsage {
        DiskUsage {
            entries: usage.entries,
            pending: usage.pending,
            size: usage.size,
            max_size: (self.engine.tiers.local())
                .map_or(self.engine.settings.max_size, Store::max_size),
        }
    }
}
