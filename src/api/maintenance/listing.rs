//! Listing entries from the first bytes of their archives.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::Serialize;

use crate::common::error::{Error, ErrorKind, Result};
use crate::common::json;
use crate::common::outcome::{Cause, Reason};
use crate::entry::{Entry, EntryState, Summary};
use crate::key::signature::Signature;
use crate::store::folder::{Kind, Listed, Store};
use crate::store::tiers::{Found, Reach};
use crate::{Cache, Key, Shape};

/// One entry or pending recipe, as a listing sees it.
///
/// Only the start of its archive was read, so the rest may still be damaged. Its JSON is what
/// `clstash ls --json` prints.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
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
    #[serde(rename = "compile_ms", with = "json::milliseconds")]
    pub compile_time: Duration,
    /// Its archive's file. `None` if it lies in a bundle.
    #[serde(serialize_with = "json::optional_path")]
    pub path: Option<PathBuf>,
    /// The size of that file in bytes, or 0.
    pub size: u64,
    /// When that file was last stored or loaded.
    #[serde(serialize_with = "json::optional_time")]
    pub used: Option<SystemTime>,
    /// Whether it lies outside the writable folder.
    pub read_only: bool,
}

impl Cache {
    /// The entries and pending recipes of the writable folder, in order of their keys.
    /// No binary is unpacked.
    ///
    /// # Errors
    /// If the folder is unreadable or not trusted. One that does not exist has no entries.
    pub fn entries(&self) -> Result<Vec<EntryInfo>> {
        let local = self.engine.tiers.local();
        local.map_or(Ok(Vec::new()), |store| self.entries_in(store, ""))
    }

    /// As [`entries`](Self::entries), followed by those of each read-only folder and bundle.
    /// A bundle's are unpacked, since each is checked whole.
    ///
    /// # Errors
    /// If any of these places is unreadable or not trusted.
    pub fn all_entries(&self) -> Result<Vec<EntryInfo>> {
        self.entries_starting("")
    }

    /// The nearest entry, in any of this machine's tiers, whose key starts with `digits`.
    ///
    /// # Errors
    /// [`ErrorKind::NotFound`] if no key does, and [`ErrorKind::InvalidInput`] if several do or
    /// these are not four to 64 hex digits.
    pub fn find_entry(&self, digits: &str) -> Result<EntryInfo> {
        let digits = digits.trim().to_ascii_lowercase();
        if !(4..=64).contains(&digits.len()) || !digits.bytes().all(|b| b.is_ascii_hexdigit()) {
            let message =
                format!("{digits:.80} is not a key: give 4 to 64 of its first hex digits");
            return Err(Error::invalid(message));
        }
        let mut found = self.entries_starting(&digits)?;
        found.sort_by_key(|entry| entry.key);
        found.dedup_by_key(|entry| entry.key);
        if found.len() > 1 {
            let some = found.iter().take(5).map(|entry| match entry.damage {
                Some(_) => format!("{:.16} (damaged)", entry.key),
                None => format!("{:.16} ({})", entry.key, entry.name),
            });
            let (count, some) = (found.len(), Vec::from_iter(some).join(", "));
            return Err(Error::invalid(format!(
                "{count} keys start with {digits}, such as {some}"
            )));
        }
        found
            .pop()
            .ok_or_else(|| Error::new(ErrorKind::NotFound, format!("no key starts with {digits}")))
    }

    fn entries_starting(&self, digits: &str) -> Result<Vec<EntryInfo>> {
        let (tiers, mut entries) = (&self.engine.tiers, Vec::new());
        for store in tiers.folders() {
            entries.extend(self.entries_in(store, digits)?);
        }
        for (_, keys) in tiers.bundled_keys() {
            let keys = keys.map_err(|reason| Error::new(ErrorKind::Archive, reason.text))?;
            for key in keys.into_iter().filter(|key| starts_with(key, digits)) {
                let head = self
                    .bundled_entry(key)
                    .map(|entry| (entry.signature, entry.summary));
                entries.push(EntryInfo::new(key, head));
            }
        }
        Ok(entries)
    }

    /// One for each key: the entry, or else the recipe that waits to become one.
    fn entries_in(&self, store: &Store, digits: &str) -> Result<Vec<EntryInfo>> {
        let mut files = store.list(Kind::Entry)?;
        files.extend(store.list(Kind::Pending)?);
        files.retain(|file| starts_with(&file.key, digits));
        files.sort_by_key(|file| file.key);
        files.dedup_by_key(|file| file.key);
        let read_only = !self
            .engine
            .tiers
            .local()
            .is_some_and(|local| std::ptr::eq(local, store));
        let describe = |file: &Listed| {
            let head = match store.open(file.kind, &file.key) {
                // It has gone since it was listed.
                Ok(stored) => Entry::read_head(stored?.file, file.key).map_err(|damage| damage.0),
                Err(error) => Err(error.to_string()),
            };
            Some(EntryInfo {
                path: Some(store.path(file.kind, &file.key)),
                size: file.size,
                used: Some(file.used),
                read_only,
                ..EntryInfo::new(file.key, head)
            })
        };
        // A text that is allocated during a read can keep glibc from reusing the inflater's 47 KB.
        // So only copies are kept, which are made afterwards and lie together.
        let mut entries = Vec::with_capacity(files.len());
        for batch in files.chunks(64) {
            entries.extend_from_slice(&Vec::from_iter(batch.iter().filter_map(describe)));
        }
        Ok(entries)
    }

    fn bundled_entry(&self, key: Key) -> Result<Entry, String> {
        let if_bundled = |found: Found| match found.path {
            None => Ok(found.entry),
            Some(_) => Err(Reason::new(Cause::Removed, "it has left its bundle")),
        };
        let found = self.engine.tiers.find(key, Reach::ThisMachine, if_bundled);
        found.map_err(|mut troubles| {
            troubles
                .pop()
                .map_or("it has left its bundle".into(), |t| t.text)
        })
    }

    /// Reads and verifies all of a listed entry. Damage is [`ErrorKind::Archive`].
    pub(super) fn read_entry(&self, info: &EntryInfo) -> Result<Entry> {
        let Some(path) = &info.path else {
            return self
                .bundled_entry(info.key)
                .map_err(|why| Error::new(ErrorKind::Archive, why));
        };
        let mut places = self
            .engine
            .tiers
            .folders()
            .flat_map(|store| [(store, Kind::Entry), (store, Kind::Pending)]);
        let place = places.find(|(store, kind)| store.path(*kind, &info.key) == *path);
        let stored = place
            .map(|(store, kind)| store.open(kind, &info.key))
            .transpose()?;
        let gone = || Error::new(ErrorKind::NotFound, "it was removed meanwhile");
        Ok(Entry::read(
            stored.flatten().ok_or_else(gone)?.file,
            info.key,
        )?)
    }
}

fn starts_with(key: &Key, digits: &str) -> bool {
    digits.is_empty() || key.to_string().starts_with(digits)
}

impl EntryInfo {
    /// From an archive's head or what is wrong with it, with no file.
    pub(super) fn new(key: Key, head: Result<(Signature, Summary), String>) -> Self {
        let mut info = Self {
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
            path: None,
            size: 0,
            used: None,
            read_only: true,
        };
        let (signature, summary) = match head {
            Ok(head) => head,
            Err(damage) => {
                return Self {
                    damage: Some(damage),
                    ..info
                };
            }
        };
        for field in signature.fields().take_while(|field| field.tag != "step") {
            match (field.tag.as_str(), field.subject.as_str()) {
                ("platform", "name") => info.platform = field.value,
                ("device", "name") => info.devices.push(field.value),
                ("device", "driver") => info.driver_version = field.value,
                _ => {}
            }
        }
        Self {
            name: summary.name,
            state: Some(summary.state),
            note: summary.note,
            shapes: summary.shapes.into_iter().collect(),
            compile_time: Duration::try_from_secs_f64(summary.compile_ms / 1e3).unwrap_or_default(),
            ..info
        }
    }
}
