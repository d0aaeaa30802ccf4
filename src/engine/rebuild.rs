//! Compiling a stored recipe again, with neither its app nor its source tree.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::engine::Engine;
use super::helper::order::Order;
use super::helper::process::{Helper, signed_variables};
use super::helper::protocol::Task;
use super::helper::tree;
use super::machine::machine;
use super::replay::target_at;
use super::request::Request;
use crate::common::digest::Key;
use crate::common::error::{Error, ErrorKind, Result};
use crate::common::outcome::OutcomeKind;
use crate::driver;
use crate::entry::{Entry, EntryState};
use crate::key::signature::Field;
use crate::launch_code::grow;
use crate::launch_code::plan::{Event, Status};
use crate::recipe::shape::Shape;
use crate::store::folder::{Kind, Purpose, Wait};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Rebuilt {
    pub key: Key,
    pub state: EntryState,
    /// False if the entry was there already.
    pub compiled: bool,
}

impl Engine {
    /// The signature's fields for `devices`, indexes among all devices, less the variables.
    pub fn machine_at(&self, devices: &[usize]) -> Result<Vec<Field>> {
        let fields = machine(&self.tiers, &target_at(devices)?, &Default::default());
        fields.map_err(|reason| Error::new(ErrorKind::NoDevice, reason.text))
    }

    /// Builds the recipe of `entry` for `devices`: indexes among all devices, on one platform.
    /// The result has code for `shapes`, and for every launch that `entry` has had.
    pub fn rebuild(
        &self,
        entry: &Entry,
        devices: &[usize],
        shapes: BTreeSet<Shape>,
    ) -> Result<Rebuilt> {
        let mut helper = Helper::new(&self.settings, &self.tiers)?;
        // The app will run with the variables that it had, unless this process says otherwise.
        let is_inherited = |name: &str| {
            std::env::var_os(name).is_none() && driver::all().any(|d| (d.signs_variable)(name))
        };
        let variables = signed_variables(entry).into_iter();
        helper
            .command
            .envs(variables.filter(|(name, _)| is_inherited(name)));
        let scratch = self.tiers.require_writable()?.temp_dir()?;
        let mut order = Order::lay_out(entry, scratch.path(), &mut helper.command)?;
        (order.devices, order.shapes) = (Some(devices.to_vec()), shapes);
        let rebuilt: Rebuilt = helper.run(&Task::Rebuild(order))?;
        let stored = self.tiers.local_entry(Kind::Entry, rebuilt.key);
        if rebuilt.compiled || stored.is_some_and(|own| !own.lacking().is_empty()) {
            let state = self.finisher.finish_stored(rebuilt.key)?;
            return Ok(Rebuilt {
                state,
                compiled: true,
                ..rebuilt
            });
        }
        Ok(rebuilt)
    }

    /// The helper's side of [`Task::Rebuild`]. It leaves shapes to a helper that is told of them.
    pub(super) fn carry_out(&self, order: &Order) -> Result<Rebuilt> {
        let (original, tree) = (order.entry()?, order.tree());
        let request = Arc::new(self.request_of(order, &original, None)?);
        self.restore_paths_of_parts(&request, &tree)?;
        // An order with no devices finishes the entry itself. The parent may then hold the key's
        // lock, so waiting for it would never end.
        let wait = match order.devices {
            Some(_) => Wait::WhileAlive,
            None => Wait::No,
        };
        let build = self.obtain(&request, wait).map_err(|failed| failed.error)?;
        let unstored = || Error::new(ErrorKind::Store, &build.outcome);
        let stored = || build.built.entry().ok_or_else(unstored);
        let (key, earlier) = (stored()?.key(), stored()?.summary.state);
        if let Some(launches) = request.target.known_launches() {
            self.tiers.update(key, Wait::WhileAlive, |entry| {
                entry.want_again(&original.metadata.variants);
                for (variant, kernels) in &original.metadata.wanted {
                    entry.want(variant, kernels.iter().map(String::as_str));
                }
                grow::want_shapes(entry, launches, &order.shapes);
            })?;
        } else if Status::of(&*stored()?, &request.target, &self.settings) != Status::Gatherable {
            build.built.settle(Event::Asked)?;
        }
        self.restore_paths(key, &tree)?;
        let state = stored()?.summary.state;
        let compiled = build.outcome.kind() != OutcomeKind::Hit || state != earlier;
        Ok(Rebuilt {
            key,
            state,
            compiled,
        })
    }

    fn restore_paths_of_parts(&self, request: &Request, tree: &Path) -> Result<()> {
        request.parts.iter().try_for_each(|part| {
            self.restore_paths_of_parts(part.request(), tree)?;
            part.key()
                .map_or(Ok(()), |key| self.restore_paths(key, tree))
        })
    }

    /// Takes `tree` out of the paths of the entry under `key`, if it was compiled there.
    fn restore_paths(&self, key: Key, tree: &Path) -> Result<()> {
        let _lock = self
            .tiers
            .require_writable()?
            .lock(&key, Purpose::Merge, Wait::WhileAlive);
        match self.tiers.local_entry(Kind::Entry, key) {
            Some(entry) if Path::new(&entry.recipe()?.working_dir).starts_with(tree) => self
                .tiers
                .write(Kind::Entry, &tree::with_apps_paths(&entry, tree)?),
            _ => Ok(()),
        }
    }
}
