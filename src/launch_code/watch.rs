//! Collecting one program's launch code from the driver's cache into its entry.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::place::{Found, Place};
use super::restore::{restore, restore_every};
use crate::common::digest::Key;
use crate::common::error::Result;
use crate::driver::{Driver, Files};
use crate::entry::{Entry, Launch, MOST_LAUNCH_BYTES, MOST_LAUNCH_FILES};
use crate::store::folder::{Kind, Wait, platform};
use crate::store::remote_queue;
use crate::store::tiers::{Tiers, Updated};

/// How often a watched program looks whether the remote is due a visit.
const BETWEEN_ASKING: Duration = Duration::from_secs(60);

/// How a report names generic code.
pub const ANY_SHAPE: &str = "for any shape";

/// Is called, once at most, with a description of what the driver compiled after a hit.
pub(crate) type Listener = Box<dyn FnOnce(String) + Send>;

pub(crate) type OnWanted = Box<dyn Fn(&Entry) + Send>;

pub(crate) type OnLaunch = Box<dyn Fn(&Launch, SystemTime) + Send>;

/// What is needed to collect for one program, for as long as the driver may compile for it.
pub(crate) struct Watch {
    tiers: Arc<Tiers>,
    pub key: Key,
    name: String,
    /// The entry's `refreshed` when the program was made from it. If the entry has been refreshed
    /// since, this program's code is out of date, and only its shapes are passed on.
    pub refreshed: u64,
    pub places: Vec<Place>,
    /// When the build began. A file from before was compiled for somebody else.
    pub started: SystemTime,
    pub listener: Option<Listener>,
    /// Is called with the entry once this has listed launches there that a worker should make.
    pub on_wanted: Option<OnWanted>,
    /// Is called with each launch that the driver has compiled for, and when it was done.
    pub on_launch: Option<OnLaunch>,
    /// [`remote_queue::times_gained`] as of the last restore. If it has changed, there is new code to
    /// restore.
    gains: u64,
    /// When it was last asked whether the remote is due a visit.
    asked: Instant,
    driver: &'static Driver,
    /// Whether the last files could not be stored, and must be looked for again.
    is_behind: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Look {
    /// Another look will follow, so this one waits for no other process.
    InPassing,
    /// This may be the last, so it also lists the launches whose code it cannot take.
    Thorough,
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
            places,
            started,
            listener: None,
            on_wanted: None,
            on_launch: None,
            gains,
            asked: Instant::now(),
            driver,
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
            self.collect_or_warn(Look::InPassing);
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
        if std::mem::replace(&mut self.gains, gains) != gains {
            self.restore_new_code();
        }
    }

    /// Hands the driver what others have added to the entry.
    pub fn restore_new_code(&self) {
        if let Some(entry) = self.tiers.local_entry(Kind::Entry, self.key)
            && entry.metadata.refreshed == self.refreshed
        {
            for place in &self.places {
                let _ = restore(&*place.folder, entry.launch_files(place.device));
            }
        }
    }

    /// As [`collect`](Self::collect), with a warning in place of an error.
    pub fn collect_or_warn(&mut self, look: Look) {
        if let Err(error) = self.collect(look) {
            let warning = format_args!("new code for {} was not stored: {error}", self.name);
            self.tiers.reporter.warn("collecting", warning);
        }
    }

    /// Adds the driver's new files to the entry.
    pub fn collect(&mut self, look: Look) -> Result<()> {
        let mut found = Found::default();
        for place in &mut self.places {
            place.look(self.started, &mut found);
        }
        if look == Look::InPassing {
            found.doubted.clear();
        }
        if let Some(what) = describe(&found)
            && let Some(tell) = self.listener.take()
        {
            tell(what);
        }
        for (file, tell) in found.files.iter().zip(self.on_launch.iter().cycle()) {
            let place = self.places.iter().find(|own| own.device == file.device);
            let written = place.and_then(|own| own.folder.path_of(&file.name).metadata().ok());
            if let (Some(launch), Some(written)) = (&file.launch, written) {
                tell(launch, platform::modified(&written));
            }
        }
        let is_empty = found.files.is_empty() && found.doubted.is_empty() && found.lost.is_empty();
        // The driver may have made this code with another value of the variable than the key has.
        let is_in_doubt = || self.driver.changed_variable().is_some();
        let stored = match is_empty || self.tiers.writable().is_none() || is_in_doubt() {
            true => Ok(Updated::Unchanged),
            false => self.store(&found, look),
        };
        self.is_behind = matches!(stored, Ok(Updated::Busy));
        if let Ok(Updated::Stored(entry)) = &stored {
            remote_queue::entry_grew(&self.tiers, self.key);
            let tell = self.on_wanted.as_ref().filter(|_| look == Look::Thorough);
            tell.inspect(|tell| tell(entry));
        }
        // After a failure, as on a full disk, trying the same files again would only cost time.
        for place in self.places.iter_mut().filter(|_| !self.is_behind) {
            let own = found
                .files
                .iter()
                .filter(|file| file.device == place.device);
            place.known.extend(own.map(|file| file.name.clone()));
        }
        stored.map(drop)
    }

    fn store(&self, found: &Found, look: Look) -> Result<Updated> {
        let wait = match look {
            Look::InPassing => Wait::No,
            Look::Thorough => Wait::WhileAlive,
        };
        let wish = |own: &Launch| (own.variant.clone(), [own.kernel.clone()].into());
        self.tiers.update(self.key, wait, |entry| {
            if entry.metadata.refreshed != self.refreshed {
                entry.want(found.files.iter().flat_map(|own| &own.launch).map(wish));
            } else if !entry.add_launch_files(&found.files) {
                let (name, size) = (&self.name, MOST_LAUNCH_BYTES >> 20);
                return self.tiers.reporter.warn(
                    &format!("{} is full", self.key),
                    format_args!(
                        "the entry of {name} holds all it may ({MOST_LAUNCH_FILES} files or \
                         {size} MiB of launch code), so further shapes are compiled at each start"
                    ),
                );
            }
            entry.want(found.doubted.iter().chain(&found.lost).map(wish));
        })
    }

    /// Restores `files` for each kind of device, even those that no launch needs.
    pub fn restore_all<'a>(&self, files: impl Fn(usize) -> Files<'a>) {
        for place in &self.places {
            let _ = restore_every(&*place.folder, files(place.device));
        }
    }

    /// Packs into the base of each kind of device its `files`, and those in the driver's cache.
    pub fn pack<'a>(
        &mut self,
        bases: &[&[u8]],
        files: impl Fn(usize) -> Files<'a>,
    ) -> Vec<Vec<u8>> {
        let mut binaries = Vec::from_iter(bases.iter().map(|base| base.to_vec()));
        for place in &mut self.places {
            let mut files = files(place.device);
            let others = place.files_but(&files.iter().map(|(name, _)| *name).collect());
            files.extend(others.iter().map(|own| (&*own.name, &own.bytes[..])));
            if let Some(packed) = self.driver.code.with_files(bases[place.device], &files) {
                binaries[place.device] = packed;
            }
        }
        binaries
    }
}

/// Names what the driver has compiled, for a person. `None` if it has compiled nothing.
fn describe(found: &Found) -> Option<String> {
    let of_files = found.files.iter().map(|file| file.launch.as_ref());
    let mut launches = of_files.chain(found.lost.iter().map(Some));
    let first = match launches.next()? {
        Some(Launch { kernel, shape, .. }) => match shape {
            Some(shape) => format!("{kernel} for shape {shape}"),
            None => format!("{kernel} {ANY_SHAPE}"),
        },
        None => "its final code".into(),
    };
    Some(match launches.count() {
        0 => first,
        others => format!("{first} and {others} more"),
    })
}
