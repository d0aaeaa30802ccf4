//! Building stored recipes for other devices and drivers.

use std::collections::BTreeSet;

use super::EntryInfo;
use crate::common::error::{Error, Result};
use crate::driver;
use crate::entry::{Entry, EntryState};
use crate::key::signature::Field;
use crate::store::folder::Kind;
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
#[derive(Clone, Debug)]
#[must_use]
pub struct Rebuilder {
    cache: Cache,
    devices: Vec<usize>,
    /// Their part of a signature, less the variables.
    machine: Vec<Field>,
    /// `None` if their driver makes no code for launch shapes.
    shapes: Option<BTreeSet<Shape>>,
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
        let indexes: Vec<_> = devices.iter().map(|device| device.index).collect();
        let driver = driver::all().find(|driver| driver.name == devices[0].driver);
        let has_shapes = driver.is_some_and(|driver| driver.launches().is_some());
        Ok(Rebuilder {
            cache: self.clone(),
            machine: self.engine.machine_at(&indexes)?,
            devices: indexes,
            shapes: has_shapes.then(BTreeSet::new),
        })
    }
}

impl Rebuilder {
    /// Adds a work-group shape to finish for, besides those that each entry has had.
    pub fn shape(mut self, shape: Shape) -> Self {
        self.shapes
            .iter_mut()
            .for_each(|shapes| _ = shapes.insert(shape));
        self
    }

    /// Builds the recipe of a listed entry from the copies that it holds, in the
    /// [helper](crate::CacheBuilder::helper), and stores the result in the writable folder.
    /// Several threads may do so at once.
    ///
    /// # Errors
    /// [`NotFound`](crate::ErrorKind::NotFound) if the compile cannot be repeated without the
    /// source tree, [`Build`](crate::ErrorKind::Build) if this compiler refuses the program,
    /// [`Archive`](crate::ErrorKind::Archive) if the entry is damaged, and
    /// [`Store`](crate::ErrorKind::Store) if the helper fails or nothing can be stored.
    pub fn rebuild(&self, info: &EntryInfo) -> Result<Rebuilt> {
        let (engine, entry) = (&self.cache.engine, self.cache.read_entry(info)?);
        let (key, state) = (entry.key(), entry.summary.state);
        if entry.recipe()?.is_apps_binary() {
            return Ok(Rebuilt {
                key,
                state,
                compiled: false,
            });
        }
        if self.is_for_here(&entry) {
            let is_in_use = || {
                let recipe = engine.tiers.local_entry(Kind::Pending, key);
                recipe.is_some_and(|recipe| !engine.finisher.is_abandoned(&recipe))
            };
            let has_shapes = self
                .shapes
                .iter()
                .all(|shapes| shapes.is_subset(&entry.metadata.named_shapes))
                && entry.lacking().is_empty();
            if (state > EntryState::Unfinished && has_shapes) || is_in_use() {
                return Ok(Rebuilt {
                    key,
                    state,
                    compiled: false,
                });
            }
            // Only finishing finds the shapes that its app launched.
            if state == EntryState::Pending && !info.read_only {
                let state = engine.finisher.finish_stored(key)?;
                if has_shapes {
                    return Ok(Rebuilt {
                        key,
                        state,
                        compiled: true,
                    });
                }
            }
        }
        let rebuilt = engine.rebuild(
            &entry,
            &self.devices,
            self.shapes.clone().unwrap_or_default(),
        )?;
        Ok(Rebuilt {
            key: rebuilt.key,
            state: rebuilt.state,
            compiled: rebuilt.compiled,
        })
    }

    /// Whether a rebuild would give `entry` the key that it has.
    fn is_for_here(&self, entry: &Entry) -> bool {
        let (variables, machine): (Vec<_>, Vec<_>) = entry
            .signature
            .machine()
            .into_iter()
            .partition(|field| field.tag == "variable");
        let ours =
            driver::variables(|name| driver::all().any(|driver| (driver.signs_variable)(name)));
        let has = |(name, value): (String, String)| {
            variables.contains(&Field::new("variable", name, value))
        };
        machine == self.machine && ours.into_iter().all(has)
    }
}
