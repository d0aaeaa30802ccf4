//! Checking an entry against a fresh compile of its recipe.
//!
//! Measured: Rusticl and Intel's CPU runtime give the same bytes each time, and PoCL the same
//! machine code. No driver is taken at its word: code counts as different only if two fresh
//! compiles, in different folders, agree with each other.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::compile::compile;
use super::engine::Engine;
use super::helper::order::Order;
use super::helper::process::Helper;
use super::helper::protocol::Task;
use super::helper::tree::create_folder;
use super::taint;
use crate::common::digest::{Digest, Key, nonce};
use crate::common::error::{Error, Result};
use crate::driver;
use crate::driver::Driver;
use crate::driver::Target;
use crate::entry::Entry;
use crate::launch_code::{load, shapes};
use crate::recipe::Recipe;
use crate::recipe::kernel_info::KernelInfo;
use crate::store::folder::Kind;

/// The digest of each piece of code, by its device's index and its name.
type Code = BTreeMap<String, Digest>;

/// What one fresh compile gave.
#[derive(Serialize, Deserialize)]
pub(super) struct Sample {
    kernels: Vec<KernelInfo>,
    code: Code,
    /// The entry's code, and what the driver makes of its base.
    stored: Code,
}

pub(crate) struct Recompiled {
    /// What in the entry is not as the compiler gives it now.
    pub difference: Option<String>,
    /// False if only the kernels' names and arguments could be compared.
    pub compared_code: bool,
}

impl Engine {
    /// Compares `entry` with what its recipe compiles to now. Nothing is stored.
    pub fn recompile(&self, entry: &Entry) -> Result<Recompiled> {
        if entry.recipe()?.is_apps_binary() {
            return Ok(Recompiled {
                difference: None,
                compared_code: false,
            });
        }
        let first = self.sample(entry)?;
        let (stored, mut fresh) = (first.stored, first.code);
        fresh.retain(|name, _| stored.contains_key(name));
        let differing = |fresh: &Code| {
            fresh
                .iter()
                .find(|(name, code)| stored[*name] != **code)
                .map(|(name, _)| name.clone())
        };
        if differing(&fresh).is_some() {
            let second = self.sample(entry)?.code;
            fresh.retain(|name, code| second.get(name) == Some(code));
        }
        let difference = match first.kernels == entry.kernels()? {
            true => {
                differing(&fresh).map(|name| format!("a fresh compile gives other code for {name}"))
            }
            false => Some("a fresh compile has other kernels or arguments".into()),
        };
        Ok(Recompiled {
            difference,
            compared_code: !fresh.is_empty(),
        })
    }

    fn sample(&self, entry: &Entry) -> Result<Sample> {
        let unwritable = |error| Error::io("write in", &std::env::temp_dir(), error);
        let scratch = tempfile::tempdir().map_err(unwritable)?;
        let mut helper = Helper::new(&self.settings, &self.tiers)?;
        helper.repeat_variables(entry);
        let driver_cache = scratch.path().join("driver");
        create_folder(&driver_cache)?;
        for name in driver::all().filter_map(|driver| driver.cache_variable) {
            helper.command.env(name, &driver_cache);
        }
        let order = Order::lay_out(entry, scratch.path(), &mut helper.command)?;
        // The salt gets past the cache of a driver whose variable is not known.
        helper.run_for(
            entry.metadata.variants.keys(),
            &Task::Recompile(order, nonce()),
        )
    }

    /// The helper's side of [`Task::Recompile`].
    pub(super) fn take_sample(&self, order: &Order, salt: &str) -> Result<Sample> {
        let entry = order.entry()?;
        let request = self.request_of(order, &entry, Some(salt))?;
        let (target, handle) = (
            &request.target,
            compile(&self.tiers, &request, Some(salt))?.handle,
        );
        let binaries = target.by_kind(handle.binaries(&target.devices)?);
        Ok(Sample {
            stored: code_in(
                target.driver,
                &whole_binaries(&entry, &request.recipe, target)?,
            ),
            kernels: match request.recipe.is_executable() {
                true => handle.describe_kernels()?,
                false => Vec::new(),
            },
            code: code_in(target.driver, &binaries),
        })
    }

    /// Removes the local entry and recipe under `key`, and says whether either was there. Wrong
    /// code may have come from the driver's cache, so the next compile goes past that too.
    pub fn discard(&self, key: Key) -> Result<bool> {
        let store = self.tiers.require_writable()?;
        let removed = store.remove(Kind::Entry, &key)? | store.remove(Kind::Pending, &key)?;
        if removed {
            taint::set(store, key);
        }
        Ok(removed)
    }
}

/// The entry's binaries with its launch code, and with generic code where it has none: only
/// through that can a base be compared.
fn whole_binaries(entry: &Entry, recipe: &Recipe, target: &Target) -> Result<Vec<Vec<u8>>> {
    let bases = load::bases(entry, target).unwrap_or_default();
    let Some(launches) = target
        .known_launches()
        .filter(|_| recipe.is_executable() && !bases.is_empty())
    else {
        return Ok(bases.into_iter().map(<[u8]>::to_vec).collect());
    };
    let is_generic = |_: &str, variant: &str| (launches.shape_of)(variant).is_none();
    let generic = shapes::generate(entry, recipe, target, launches, &is_generic)?;
    let whole = |(index, base): (usize, &[u8])| {
        let own = generic.iter().filter(|file| file.device == index);
        let mut files = Vec::from_iter(own.map(|file| (&*file.name, &file.bytes[..])));
        files.extend(load::files(entry, target, index, base));
        (launches.with_files)(base, &files).unwrap_or_default()
    };
    Ok(bases.into_iter().enumerate().map(whole).collect())
}

fn code_in(driver: &Driver, binaries: &[Vec<u8>]) -> Code {
    let mut code = Code::new();
    for (index, binary) in binaries.iter().enumerate() {
        let named = |(name, bytes)| (format!("{name} of device {index}"), Digest::of(bytes));
        code.extend((driver.repeatable_code)(binary).into_iter().map(named));
    }
    code
}
