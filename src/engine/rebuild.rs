//! Compiling a stored recipe again, with neither its app nor its source tree.
//!
//! The headers are written out under an empty folder that stands for `/`, and a helper compiles
//! there. It signs what it finds afresh, and stores only if that is the same program.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::helper::{Reply, Task};
use super::{Engine, Target};
use crate::archive::{Entry, EntryState, Level, StoredRecipe};
use crate::digest::Key;
use crate::drivers;
use crate::error::{Error, ErrorKind, Result};
use crate::opencl::{Api, Context, Platform};
use crate::outcome::OutcomeKind;

/// What a helper is to rebuild.
#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    archive: PathBuf,
    tree: PathBuf,
    /// Indexes among all devices, or `None` for the devices that the entry was built for.
    devices: Option<Vec<usize>>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Rebuilt {
    pub key: Key,
    pub state: EntryState,
    /// False if the entry was there already.
    pub compiled: bool,
}

impl Engine {
    /// Builds the recipe of `entry` for `devices`: indexes among all devices, on one platform.
    pub fn rebuild(&self, entry: &Entry, devices: &[usize]) -> Result<Rebuilt> {
        let mut command = self.helper_command(entry, &BTreeSet::new());
        // The app will run with the variables that it had, unless this process says otherwise.
        let signed = entry
            .signature
            .fields()
            .filter(|field| field.tag == "variable");
        let is_inherited = |name: &str| {
            std::env::var_os(name).is_none() && drivers::all().any(|d| (d.signs_variable)(name))
        };
        command.envs(
            signed
                .filter(|field| is_inherited(&field.subject))
                .map(|field| (field.subject, field.value)),
        );
        let rebuilt = self.rebuild_with(entry, Some(devices), command)?;
        self.tiers.publish(rebuilt.key);
        Ok(rebuilt)
    }

    pub(super) fn rebuild_with(
        &self,
        entry: &Entry,
        devices: Option<&[usize]>,
        mut command: Command,
    ) -> Result<Rebuilt> {
        let scratch = self.tiers.require_writable()?.temp_dir()?;
        let order = Order {
            archive: scratch.path().join("recipe"),
            tree: scratch.path().join("tree"),
            devices: devices.map(<[usize]>::to_vec),
        };
        let recipe = entry.recipe()?;
        write_file(&order.archive, &entry.to_pending().to_bytes(Level::Local)?)?;
        write_headers(&recipe, entry, &order.tree)?;
        command.current_dir(within(&order.tree, Path::new(&recipe.working_dir)));
        match self
            .run_helper(&mut command, Task::Rebuild(order))?
            .into_result()?
        {
            Reply::Rebuilt(rebuilt) => Ok(rebuilt),
            _ => Err(Error::new(
                ErrorKind::Store,
                "the helper answered another question",
            )),
        }
    }

    /// The helper's side of a rebuild.
    pub(super) fn carry_out(self: &Arc<Self>, order: &Order) -> Result<Rebuilt> {
        let file = std::fs::File::open(&order.archive)
            .map_err(|error| Error::io("read", &order.archive, error))?;
        let entry = Entry::read_any(file)?;
        let target = match &order.devices {
            Some(indexes) => target_at(indexes)?,
            None => self.target_of(&entry)?,
        };
        let job = Arc::new(self.replay(&entry.recipe()?, &entry, &target, Some(&order.tree))?);
        let build = self.obtain(&job).map_err(|failed| failed.error)?;
        let compiled = build.outcome.kind() != OutcomeKind::Hit;
        if compiled
            || build
                .built
                .entry()
                .is_some_and(|entry| entry.summary.state == EntryState::Unfinished)
        {
            build.built.finish()?;
        }
        let stored = build
            .built
            .entry()
            .ok_or_else(|| Error::new(ErrorKind::Store, &build.outcome))?;
        Ok(Rebuilt {
            key: stored.key(),
            state: stored.summary.state,
            compiled,
        })
    }
}

fn target_at(indexes: &[usize]) -> Result<Target> {
    let api = Api::loader()?;
    let all: Vec<_> = Platform::all(api)?
        .into_iter()
        .flat_map(|platform| platform.devices(api))
        .collect();
    let devices = indexes
        .iter()
        .map(|&index| all.get(index).copied())
        .collect::<Option<Vec<_>>>();
    let devices = devices.ok_or_else(|| Error::new(ErrorKind::NoDevice, "a device has gone"))?;
    Target::new(Arc::new(Context::create(api, &devices)?), None)
}

fn write_headers(recipe: &StoredRecipe, entry: &Entry, tree: &Path) -> Result<()> {
    let working_dir = Path::new(&recipe.working_dir);
    create_folder(&within(tree, working_dir))?;
    for (path, member) in &recipe.files {
        let path = working_dir.join(path);
        // `a/../x.h` opens only if `a` is there.
        for folder in path.ancestors().skip(1) {
            create_folder(&within(tree, folder))?;
        }
        write_file(&within(tree, &path), entry.file(member)?)?;
    }
    recipe
        .parts
        .iter()
        .try_for_each(|part| write_headers(part, entry, tree))
}

/// `path` with `tree` standing for the root. No path leads outside `tree`.
pub(super) fn within(tree: &Path, path: &Path) -> PathBuf {
    let mut inside = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => inside.push(name),
            Component::ParentDir => _ = inside.pop(),
            Component::RootDir | Component::Prefix(_) | Component::CurDir => {}
        }
    }
    tree.join(inside)
}

fn create_folder(path: &Path) -> Result<()> {
    std::fs::create_dir_all(path).map_err(|error| Error::io("create", path, error))
}

fn write_file(path: &Path, bytes: &[u8]) -> Result<()> {
    std::fs::write(path, bytes).map_err(|error| Error::io("write", path, error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_stored_path_leads_outside_the_tree() {
        let inside = |path| within(Path::new("/tree"), Path::new(path));
        assert_eq!(inside("/app/./inc/../x.h"), Path::new("/tree/app/x.h"));
        assert_eq!(inside("/app/../../../etc/x.h"), Path::new("/tree/etc/x.h"));
    }
}
