//! Building stored recipes for other devices and drivers.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use super::{EntryInfo, RecipeInfo};
use crate::common::error::{Error, ErrorKind, Result};
use crate::driver::{Needs, Target};
use crate::engine::driver_file;
use crate::entry::{Entry, EntryState};
use crate::opencl::{Api, Context};
use crate::queue::{Devices, Headers, Job, Patience, Surroundings, Task};
use crate::store::remote_queue;
use crate::{Cache, DeviceInfo, Key, Shape};

/// Builds the recipes that entries hold, for one group of this machine's devices.
///
/// ```no_run
/// let cache = clstash::Cache::new();
/// let rebuilder = cache.rebuilder(&clstash::DeviceSelector::default().select()?)?;
/// for entry in cache.all_entries()? {
///     println!("{}: {}", entry.name, rebuilder.rebuild(&entry)?.state);
/// }
/// # Ok::<(), clstash::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Rebuilder {
    cache: Cache,
    target: Target,
    shapes: BTreeSet<Shape>,
    keeps_drivers: bool,
}

/// The entry that a recipe has on the devices of a [`Rebuilder`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rebuilt {
    /// Its key.
    pub key: Key,
    /// How much it leaves to compile.
    pub state: EntryState,
    /// False if it was there already.
    pub compiled: bool,
}

impl Cache {
    /// Prepares to rebuild for `devices`, as for an app that has them all in one context.
    ///
    /// # Errors
    /// If the cache may not be written, or the devices are none or are on several platforms.
    pub fn rebuilder(&self, devices: &[DeviceInfo]) -> Result<Rebuilder> {
        self.engine.tiers.require_writable()?.prepare()?;
        if DeviceInfo::by_platform(devices).len() != 1 {
            return Err(Error::invalid(
                "a rebuild needs the devices of one platform",
            ));
        }
        let devices = Vec::from_iter(devices.iter().map(DeviceInfo::id));
        let context = Context::create(Api::loader()?, &devices)?;
        Ok(Rebuilder {
            cache: self.clone(),
            target: Target::new(Arc::new(context), None)?,
            shapes: BTreeSet::new(),
            keeps_drivers: false,
        })
    }
}

impl Rebuilder {
    /// Adds a work-group shape to finish for, besides those that each entry has had.
    pub fn shape(mut self, shape: Shape) -> Self {
        self.shapes.insert(shape);
        self
    }

    /// Builds an entry with the driver that built it, if this process's loader does not show that
    /// driver and it is still installed, as in a conda environment.
    pub fn keep_hidden_drivers(mut self) -> Self {
        self.keeps_drivers = true;
        self
    }

    /// Whether this would build a listed entry with a [hidden driver](Self::keep_hidden_drivers).
    #[must_use]
    pub fn uses_hidden_driver(&self, info: &EntryInfo) -> bool {
        let entry = self.cache.read_entry(info);
        entry.is_ok_and(|own| self.hidden_driver_of(&own).is_some())
    }

    /// Builds the recipe of a listed entry from the copies that it holds, in the
    /// [helper](crate::CacheBuilder::helper), and stores the result in the writable folder.
    /// Several threads may do so at once.
    ///
    /// # Errors
    /// [`NotFound`](crate::ErrorKind::NotFound) if the compile cannot be repeated without the
    /// source tree, [`Build`](crate::ErrorKind::Build) if this compiler refuses the program,
    /// [`NoDevice`](crate::ErrorKind::NoDevice) if it is an app's own binary for another driver,
    /// [`Archive`](crate::ErrorKind::Archive) if the entry is damaged, and
    /// [`Store`](crate::ErrorKind::Store) if the helper fails or nothing can be stored.
    pub fn rebuild(&self, info: &EntryInfo) -> Result<Rebuilt> {
        let (engine, entry) = (&self.cache.engine, self.cache.read_entry(info)?);
        let (key, state) = (entry.key(), entry.summary.state);
        let needs = Needs {
            shapes: self.shapes.clone(),
            variants: entry.launches(),
            all_kernels: true,
            native_code: engine.settings.native_code,
            ..Needs::default()
        };
        // The app will run with the variables that it had, unless this process says otherwise.
        let mut surroundings = Surroundings::here(None).with_variables_of(&entry, false);
        let mut devices = Devices::of(&self.target);
        if let Some(library) = self.hidden_driver_of(&entry) {
            surroundings = surroundings.with_driver(library);
            (devices.platform, devices.kinds) =
                ((info.platform.clone(), String::new()), Vec::new());
        } else if self.is_for_here(&entry) {
            // Only the job that its app left can find the shapes that the app launched.
            if state == EntryState::Pending && !info.read_only {
                let state = self.cache.finish_entry(key)?;
                return Ok(Rebuilt {
                    key,
                    state,
                    compiled: true,
                });
            }
            if !self.target.has_work_for(&entry, &needs) {
                return Ok(Rebuilt {
                    key,
                    state,
                    compiled: false,
                });
            }
        }
        let job = |archive| Job {
            name: entry.summary.name.clone(),
            task: Task::Build {
                archive,
                devices,
                headers: Headers::Same,
                is_predicted: false,
            },
            needs,
            surroundings,
        };
        self.run(&entry, job)
    }

    /// Builds a recipe of a shipped record, from the copies that the record holds. No other file is
    /// read for it.
    ///
    /// # Errors
    /// As [`rebuild`](Self::rebuild).
    pub fn rebuild_recipe(&self, info: &RecipeInfo) -> Result<Rebuilt> {
        let job = |archive| Job {
            name: info.name.clone(),
            task: Task::Build {
                archive,
                devices: Devices::of(&self.target),
                headers: Headers::Shipped(BTreeSet::new()),
                is_predicted: false,
            },
            needs: Needs {
                shapes: self.shapes.clone(),
                variants: info.launches.clone(),
                all_kernels: true,
                native_code: self.cache.engine.settings.native_code,
                ..Needs::default()
            },
            surroundings: Surroundings::here(Some(self.target.driver)),
        };
        let recipe = &info.record.programs[&info.id.0].recipe;
        self.run(&info.record.archive_of(recipe)?, job)
    }

    fn run(&self, archive: &Entry, job: impl FnOnce(OsString) -> Job) -> Result<Rebuilt> {
        let engine = &self.cache.engine;
        let done = (engine.queue.workers).run_on(archive, job, Patience::default())?;
        remote_queue::send_waiting(&engine.tiers);
        let stored = done.key.zip(done.state);
        let (key, state) = stored.ok_or_else(|| Error::new(ErrorKind::Store, done.reason))?;
        Ok(Rebuilt {
            key,
            state,
            compiled: done.has_stored,
        })
    }

    /// Whether a rebuild would give `entry` the key that it has.
    fn is_for_here(&self, entry: &Entry) -> bool {
        let theirs = entry.signature.machine();
        let ours = self
            .cache
            .engine
            .key_maker
            .machine(&self.target)
            .unwrap_or_default();
        let mut fixed = theirs.iter().filter(|field| field.tag != "variable");
        ours.iter().all(|field| theirs.contains(field)) && fixed.all(|field| ours.contains(field))
    }

    /// The library of the driver that built `entry` on this machine, if the loader passes it over.
    fn hidden_driver_of<'a>(&self, entry: &'a Entry) -> Option<&'a str> {
        let is_ours = self.keeps_drivers && entry.metadata.origins.is_empty();
        let file = entry
            .metadata
            .driver
            .as_ref()
            .filter(|own| is_ours && driver_file::is_from_this_host(own))?;
        let library = Path::new(&file.path).canonicalize().ok()?;
        let api = Api::loader().ok()?;
        let is_it = |platform: crate::opencl::Platform| {
            let shown =
                driver_file::of_platform(platform, &platform.identity(api).ok()?.extensions)?;
            Some(Path::new(&shown.path).canonicalize().ok()? == library)
        };
        let is_shown = crate::opencl::Platform::all(api)
            .ok()?
            .into_iter()
            .any(|own| is_it(own) == Some(true));
        (!is_shown).then_some(&file.path)
    }
}

impl std::fmt::Debug for Rebuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let devices = self.target.archive_names();
        f.debug_struct("Rebuilder")
            .field("devices", &devices)
            .finish_non_exhaustive()
    }
}
