//! Listing entries from the first bytes of their archives.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use crate::archive::{Entry, EntryState, Summary};
use crate::error::Result;
use crate::signature::Signature;
use crate::store::{Kind, Listed, Store};
use crate::{Cache, Key, Shape};

/// One entry or pending recipe, as a listing sees it.
///
/// Only the start of its archive was read, so the rest may still be damaged.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct EntryInfo {
    /// Its key.
    pub key: Key,
    /// The program's name. Empty if the entry is damaged.
    pub name: String,
    /// How much it leaves to compile. `None` if it is damaged.
    pub state: Option<EntryState>,
    /// What is wrong with it, if anything was seen to be.
    pub damage: Option<String>,
    /// Why an [intermediate](EntryState::Intermediate) entry has no native code.
    pub note: Option<String>,
    /// The work-group shapes that at least one kernel has code for.
    pub shapes: Vec<Shape>,
    /// `CL_PLATFORM_NAME`.
    pub platform: String,
    /// `CL_DEVICE_NAME` of each kind of device.
    pub devices: Vec<String>,
    /// `CL_DRIVER_VERSION`.
    pub driver_version: String,
    /// How long the source build took.
    pub compile_time: Duration,
    /// Its archive's file.
    pub path: PathBuf,
    /// The size of its archive in bytes.
    pub size: u64,
    /// When it was last stored or loaded.
    pub used: SystemTime,
    /// Whether it lies in a read-only tier.
    pub read_only: bool,
}

impl Cache {
    /// The entries and pending recipes of the writable folder, in order of their keys.
    /// No binary is unpacked.
    ///
    /// # Errors
    /// If the folder is unreadable or not trusted. One that does not exist has no entries.
    pub fn entries(&self) -> Result<Vec<EntryInfo>> {
        let Some(store) = self.engine.tiers.local() else {
            return Ok(Vec::new());
        };
        let describe = |file: &Listed| EntryInfo::of_file(store, file);
        Ok(files_in(store)?.iter().filter_map(describe).collect())
    }
}

/// One file for each key: the entry, or else the recipe that waits to become one.
pub(super) fn files_in(store: &Store) -> Result<Vec<Listed>> {
    let mut files = store.list(Kind::Entry)?;
    let keys: HashSet<_> = files.iter().map(|file| file.key).collect();
    let recipes = store.list(Kind::Pending)?.into_iter();
    files.extend(recipes.filter(|recipe| !keys.contains(&recipe.key)));
    files.sort_by_key(|file| file.key);
    Ok(files)
}

impl EntryInfo {
    /// `None` if the file has gone since it was listed.
    pub(super) fn of_file(store: &Store, file: &Listed) -> Option<Self> {
        let blank = Self::blank(
            file.key,
            store.path(file.kind, &file.key),
            file.size,
            file.used,
        );
        let head = match store.open(file.kind, &file.key) {
            Ok(stored) => Entry::read_head(stored?.file, file.key).map_err(|damage| damage.0),
            Err(error) => Err(error.to_string()),
        };
        Some(match head {
            Ok((signature, summary)) => blank.described(&signature, summary),
            Err(damage) => Self {
                damage: Some(damage),
                ..blank
            },
        })
    }

    pub(super) fn blank(key: Key, path: PathBuf, size: u64, used: SystemTime) -> Self {
        Self {
            key,
            name: String::new(),
            state: None,
            damage: None,
            note: None,
            shapes: Vec::new(),
            platform: String::new(),
            devices: Vec::new(),
            driver_version: String::new(),
            compile_time: Duration::ZERO,
            path,
            size,
            used,
            read_only: false,
        }
    }

    pub(super) fn described(mut self, signature: &Signature, summary: Summary) -> Self {
        let of_devices = signature.fields().take_while(|field| field.tag != "step");
        for field in of_devices {
            match (field.tag.as_str(), field.subject.as_str()) {
                ("platform", "name") => self.platform = field.value,
                ("device", "name") => self.devices.push(field.value),
                ("device", "driver") => self.driver_version = field.value,
                _ => {}
            }
        }
        Self {
            name: summary.name,
            state: Some(summary.state),
            note: summary.note,
            shapes: summary.shapes.into_iter().collect(),
            compile_time: Duration::try_from_secs_f64(summary.compile_ms / 1e3).unwrap_or_default(),
            ..self
        }
    }
}
