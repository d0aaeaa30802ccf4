//! Collecting one program's launch code from the driver's cache into its entry.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::grow::{self, Collected};
use super::place::Place;
use super::restore::restore;
use crate::common::digest::Key;
use crate::common::error::Result;
use crate::driver::{Driver, Files, Launches};
use crate::entry::{Entry, MOST_LAUNCH_BYTES, MOST_LAUNCH_FILES};
use crate::store::folder::{Kind, Wait};
use crate::store::remote_queue;
use crate::store::tiers::{Tiers, Updated};

/// Files take their times from a clock that may be this far behind.
const CLOCK_TICK: Duration = Duration::from_millis(10);

/// How often a watched program looks whether the remote is due a visit.
const BETWEEN_ASKING: Duration = Duration::from_secs(60);

/// Is called, once at most, with a description of what the driver compiled after a hit.
pub(crate) type Listener = Box<dyn FnOnce(String) + Send>;

/// What is needed to collect for one program, for as long as the driver may compile for it.
pub(crate) struct Watch {
    tiers: Arc<Tiers>,
    pub key: Key,
    name: String,
    /// The entry's `refreshed` when the program was made from it. If the entry has been refreshed
    /// since, this program's code is out of date, and only its shapes are passed on.
    pub refreshed: u64,
    launches: Option<&'static Launches>,
    pub places: Vec<Place>,
    /// When the build began. A file from before was compiled for somebody else.
    pub started: SystemTime,
    pub listener: Option<Listener>,
    /// [`remote_queue::times_gained`] as of the last restore. If it has changed, there is new code to
    /// restore.
    gains: u64,
    /// When it was last asked whether the remote is due a visit.
    asked: Instant,
    /// Whether the last files could not be stored, and must be looked for again.
    is_behind: bool,
}

impl Watch {
    pub fn new(
        tiers: Arc<Tiers>,
        entry: &Entry,
        driver: &'static Driver,
        places: Vec<Place>,
        started: SystemTime,
    ) -> Self {
        let gains = remote_queue::times_gained(entry.key());
        Self {
            tiers,
            key: entry.key(),
            name: entry.summary.name.clone(),
            refreshed: entry.metadata.refreshed,
            launches: driver.launches(),
            places,
            started,
            listener: None,
            gains,
            asked: Instant::now(),
            is_behind: false,
        }
    }

    /// Whether the driver may have made code during the load itself, in a place that is not polled.
    /// One look straight after the load then finds all that there will be.
    pub fn awaits_one_look(&self) -> bool {
        let awaits = |own: &Place| own.folder.changes_with().is_none() && own.known.is_empty();
        self.places.iter().any(awaits)
    }

    /// Whether code can still arrive.
    pub fn is_open(&self) -> bool {
        let is_of_use = self.listener.is_some() || self.tiers.writable().is_some();
        is_of_use
            && self
                .places
                .iter()
                .any(|own| own.folder.changes_with().is_some())
    }

    /// Collects, if the driver has been at work, and never waits for another process.
    pub fn poll(&mut self) {
        self.keep_up();
        let changed = self.places.iter_mut().map(Place::may_have_changed);
        if changed.fold(self.is_behind, |any, own| any | own) {
            self.collect_or_warn(Wait::No);
        }
    }

    /// Has the remote visited now and then, and hands the driver what that brings, so that a
    /// running app launches the fleet's new shapes without a compile.
    fn keep_up(&mut self) {
        if self.asked.elapsed() > BETWEEN_ASKING {
            self.asked = Instant::now();
            remote_queue::entry_used(&self.tiers, self.key, None);
        }
        let gains = remote_queue::times_gained(self.key);
        if std::mem::replace(&mut self.gains, gains) != gains
            && let Some(entry) = self.tiers.local_entry(Kind::Entry, self.key)
            && entry.metadata.refreshed == self.refreshed
        {
            self.restore_all(|device| entry.launch_files(device).collect());
        }
    }

    /// As [`collect`](Self::collect), with a warning in place of an error.
    pub fn collect_or_warn(&mut self, wait: Wait) -> bool {
        self.collect(wait).unwrap_or_else(|error| {
            let warning = format_args!("new code for {} was not stored: {error}", self.name);
            self.tiers.reporter.warn("collecting", warning);
            false
        })
    }

    /// Adds the driver's new files to the entry. True if the entry grew.
    pub fn collect(&mut self, wait: Wait) -> Result<bool> {
        let found: Vec<_> = self.places.iter_mut().flat_map(Place::new_files).collect();
        let compiled = found
            .iter()
            .filter(|(_, time)| *time + CLOCK_TICK >= self.started);
        if let Some(what) = self.describe(compiled.map(|(file, _)| file))
            && let Some(tell) = self.listener.take()
        {
            tell(what);
        }
        let files: Vec<_> = found.into_iter().map(|(file, _)| file).collect();
        let stored = match files.is_empty() || self.tiers.writable().is_none() {
            true => Ok(Updated::Unchanged),
            false => self.store(&files, wait),
        };
        self.is_behind = matches!(stored, Ok(Updated::Busy));
        let has_grown = matches!(stored, Ok(Updated::Stored(_)));
        if has_grown {
            remote_queue::entry_grew(&self.tiers, self.key);
        }
        // After a failure, as on a full disk, trying the same files again would only cost time.
        for place in self.places.iter_mut().filter(|_| !self.is_behind) {
            let own = files.iter().filter(|file| file.device == place.device);
            place.known.extend(own.map(|file| file.name.clone()));
        }
        stored.map(|_| has_grown)
    }

    fn store(&self, files: &[Collected], wait: Wait) -> Result<Updated> {
        self.tiers.update(self.key, wait, |entry| {
            if entry.metadata.refreshed != self.refreshed {
                for (kernel, variant) in files.iter().filter_map(|file| file.launch.as_ref()) {
                    let has_shape = |own: &Launches| (own.shape_of)(variant).is_some();
                    entry.want(
                        variant,
                        self.launches.is_some_and(has_shape).then_some(&**kernel),
                    );
                }
                entry.metadata.wanted = entry.lacking();
            } else if !grow::add_files(entry, files, self.launches) {
                let (name, size) = (&self.name, MOST_LAUNCH_BYTES >> 20);
                self.tiers.reporter.warn(
                    &format!("{} is full", self.key),
                    format_args!(
                        "the entry of {name} holds all it may ({MOST_LAUNCH_FILES} files or \
                         {size} MiB of launch code), so further shapes are compiled at each start"
                    ),
                );
            }
        })
    }

    /// Restores `files` for each kind of device, even those that no launch needs.
    pub fn restore_all<'a>(&self, files: impl Fn(usize) -> Files<'a>) {
        for place in &self.places {
            let _ = restore(&*place.folder, files(place.device));
        }
    }

    /// Packs into the binary of each kind of device its `files`, and those in the driver's cache.
    pub fn pack<'a>(&mut self, binaries: &mut [Vec<u8>], files: impl Fn(usize) -> Files<'a>) {
        for place in &mut self.places {
            let (binary, mut files) = (&mut binaries[place.device], files(place.device));
            let others = place.files_but(&files.iter().map(|(name, _)| name.to_string()).collect());
            files.extend(others.iter().map(|(own, _)| (&*own.name, &own.bytes[..])));
            let packed = self
                .launches
                .and_then(|own| (own.with_files)(binary, &files));
            *binary = packed.unwrap_or_else(|| std::mem::take(binary));
        }
    }

    /// Names the compiled code, for a person. `None` if there are no files.
    fn describe<'a>(&self, mut files: impl Iterator<Item = &'a Collected>) -> Option<String> {
        let first = match files.next()?.launch.as_ref().zip(self.launches) {
            Some(((kernel, variant), launches)) => match (launches.shape_of)(variant) {
                Some(shape) => format!("{kernel} for shape {shape}"),
                None => format!("{kernel} for any shape"),
            },
            None => "its final code".into(),
        };
        Some(match files.count() {
            0 => first,
            others => format!("{first} and {others} more"),
        })
    }
}
