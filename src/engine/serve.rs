//! The helper's side.

use std::collections::BTreeSet;
use std::ffi::OsStr;

use serde::Serialize;
use serde_json::Value;

use super::compile::compile;
use super::engine::Engine;
use super::helper::protocol::{Failure, Message, Reply, Task};
use super::replay::Replay;
use super::request::Request;
use super::{kernel_code, taint};
use crate::common::digest::Key;
use crate::common::error::{Error, ErrorKind, Result};
use crate::driver::Launches;
use crate::entry::Entry;
use crate::launch_code::plan::Status;
use crate::launch_code::{child, grow, shapes};
use crate::store::folder::{Kind, Purpose, Wait};

/// Does the tasks that the parent sends.
pub(crate) fn serve() -> Result<()> {
    let served = child::serve(|request: Message| {
        let engine = Engine::new(request.settings());
        match &request.task {
            Task::Finish(key) => reply(engine.finish_in_place(*key)),
            Task::Kernels(key, kernels, folder) => reply(engine.add_kernels(*key, kernels, folder)),
            Task::Rebuild(order) => reply(engine.carry_out(order)),
            Task::Recompile(order, salt) => reply(engine.take_sample(order, salt)),
        }
    });
    served.map_err(Error::invalid)
}

fn reply(result: Result<impl Serialize>) -> Reply<Value> {
    let value = result.and_then(|value| serde_json::to_value(value).map_err(Error::invalid));
    value.map_err(Failure::from)
}

impl Engine {
    fn finish_in_place(&self, key: Key) -> Result<()> {
        let removed = || Error::new(ErrorKind::Store, "its recipe was removed meanwhile");
        let stored = self.tiers.local_entry(Kind::Entry, key);
        let entry = stored.or_else(|| self.finisher.recipe_or_entry(key));
        let entry = entry.ok_or_else(removed)?;
        let (recipe, target) = (entry.recipe()?, self.target_of(&entry)?);
        let status = Status::of(&entry, &target, &self.settings);
        if matches!(status, Status::RecipeOnly | Status::Gatherable) {
            return self.gather(&self.replay(&recipe, Replay::new(&entry, &target))?, &entry);
        }
        // The rest comes from the stored binary, so the headers may be gone.
        let request = Request::new(recipe.name.clone(), recipe.load(&entry)?, target);
        match request.target.known_launches() {
            Some(launches) => self.generate_named(&request, launches, key),
            None => self
                .finisher
                .generate_final(&request, &entry, Wait::WhileAlive),
        }
    }

    fn add_kernels(&self, key: Key, kernels: &BTreeSet<String>, folder: &OsStr) -> Result<()> {
        let Some(entry) = self.tiers.nearby(key) else {
            return Ok(());
        };
        let target = self.target_of(&entry)?;
        kernel_code::carry_out(&self.tiers, &entry, &target, kernels, folder.as_ref())
    }

    /// Generates what the entry lacks of the variants that this process was started for.
    fn generate_named(&self, request: &Request, launches: &Launches, key: Key) -> Result<()> {
        let store = self.tiers.require_writable()?;
        let _lock = store.lock(&key, Purpose::Finish, Wait::WhileAlive);
        let Some(entry) = self.tiers.local_entry(Kind::Entry, key) else {
            return Ok(());
        };
        let (mut lacking, named) = (entry.lacking(), (launches.named_variants)());
        lacking.retain(|variant, _| named.contains(variant));
        if lacking.is_empty() {
            return Ok(());
        }
        let is_wanted = |kernel: &str, variant: &str| {
            lacking.get(variant).is_some_and(|own| own.contains(kernel))
        };
        let files = shapes::generate(
            &entry,
            &request.recipe,
            &request.target,
            launches,
            &is_wanted,
        )?;
        let mut fits = true;
        self.tiers.update(key, Wait::WhileAlive, |now| {
            if now.metadata.refreshed == entry.metadata.refreshed {
                fits = grow::add_files(now, &files, Some(launches));
                now.metadata
                    .wanted
                    .retain(|variant, _| !named.contains(variant));
            }
        })?;
        let full = || Error::new(ErrorKind::Store, "its entry has no room for more shapes");
        fits.then_some(()).ok_or_else(full)
    }

    /// Stores the binaries of a fresh source build, which gathers the code of every launch from
    /// the driver's cache. Fails unless the inputs are, and stay, what `entry` was signed with.
    fn gather(&self, request: &Request, entry: &Entry) -> Result<()> {
        let changed = || {
            let why = "its headers or the driver's variables have changed since";
            Error::new(ErrorKind::NotFound, why)
        };
        let keyed = self.key_maker.make_key(request).ok();
        let keyed = keyed
            .filter(|own| own.key() == entry.key())
            .ok_or_else(changed)?;
        let handle = compile(&self.tiers, request, Some(&entry.metadata.salt))?.handle;
        if !self.key_maker.has_same_key(request, &keyed) {
            taint::set(self.tiers.require_writable()?, entry.key());
            return Err(changed());
        }
        self.finisher.store_plain(entry, &request.target, || {
            handle.binaries(&request.target.devices)
        })
    }
}
