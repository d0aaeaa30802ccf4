//! Measuring the writable folder, and removing entries from it by rule.

use std::time::Duration;

use crate::common::error::Result;
use crate::entry::Entry;
use crate::key::signature::Field;
use crate::opencl::{Api, Platform};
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

/// What [`Cache::gc`] removes. By default that is only what is past the cache's own cap.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct GcRules {
    max_size: Option<u64>,
    max_age: Option<Duration>,
    absent_drivers: bool,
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

    /// Whether to remove the entries of drivers, or releases of them, that the loader no longer
    /// finds. Those for other devices or variables of a driver that is here stay.
    pub fn absent_drivers(mut self, remove: bool) -> Self {
        self.absent_drivers = remove;
        self
    }

    /// Whether only to say what would go.
    pub fn dry_run(mut self, dry_run: bool) -> Self {
        self.dry_run = dry_run;
        self
    }
}

/// What was removed from the writable folder.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Collected {
    /// The keys of the entries and recipes that went, in order.
    pub removed: Vec<Key>,
    /// The bytes that they took.
    pub freed: u64,
    /// What is left.
    pub kept: DiskUsage,
}

impl Cache {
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
        let store = match self.engine.tiers.local() {
            Some(store) if rules.dry_run => store,
            _ => self.engine.tiers.require_writable()?,
        };
        let here = rules
            .absent_drivers
            .then(|| self.drivers_here())
            .transpose()?;
        let unwanted = |file: &Listed| {
            here.as_ref()
                .is_some_and(|here| is_for_absent_driver(here, store, file))
        };
        self.report(store.collect(Rules {
            max_size: rules.max_size.or(Some(store.max_size())),
            max_age: rules.max_age,
            unwanted: Some(&unwanted),
            dry_run: rules.dry_run,
        })?)
    }

    /// Removes every entry and recipe from the writable folder. The statistics and the event log
    /// stay, and so do files that are not clstash's.
    ///
    /// # Errors
    /// If the folder may not be written, or a file cannot be removed.
    pub fn clear(&self) -> Result<Collected> {
        self.report(self.engine.tiers.require_writable()?.clear()?)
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
            max_size: self.engine.settings.max_size,
        }
    }

    /// For each driver, the fields that an entry of it has, whatever its devices and variables.
    pub(super) fn drivers_here(&self) -> Result<Vec<Vec<Field>>> {
        let api = Api::loader()?;
        let (mut drivers, mut index) = (Vec::new(), 0);
        for platform in Platform::all(api)? {
            let name_alone = vec![Field::new("platform", "name", platform.identity(api)?.name)];
            let count = platform.devices(api).len();
            // A variable may be hiding its devices, so any entry may be for this release.
            drivers.extend((count == 0).then(|| name_alone.clone()));
            for device in index..index + count {
                let mut fields = self
                    .engine
                    .machine_at(&[device])
                    .unwrap_or_else(|_| name_alone.clone());
                fields.retain(tells_the_release);
                drivers.push(fields);
            }
            index += count;
        }
        Ok(drivers)
    }
}

/// Variables can change a device's name, version and extensions, but none of these.
fn tells_the_release(field: &Field) -> bool {
    let place = (field.tag.as_str(), field.subject.as_str());
    matches!(
        place,
        ("platform", "name") | ("device", "driver") | ("compiler", _)
    )
}

pub(super) fn is_for_absent_driver(here: &[Vec<Field>], store: &Store, file: &Listed) -> bool {
    let stored = store.open(file.kind, &file.key).ok().flatten();
    let signature = stored.and_then(|stored| Entry::read_signature(stored.file, file.key).ok());
    signature.is_some_and(|signature| {
        let fields = signature.machine();
        !here
            .iter()
            .any(|driver| driver.iter().all(|field| fields.contains(field)))
    })
}
