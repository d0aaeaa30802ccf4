//! The parent's side of a helper.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::protocol::{Message, Reply, Task};
use crate::common::error::{Error, ErrorKind, Result};
use crate::driver::{self, Driver};
use crate::entry::Entry;
use crate::launch_code::child::Child;
use crate::store::settings::Settings;
use crate::store::tiers::Tiers;

/// A compiler that has not answered by then has hung.
const TIMEOUT: Duration = Duration::from_secs(3600);

pub(crate) const NO_COMMAND: &str = "that takes the `clstash` command: put it on the PATH, or \
                                     name it with `CacheBuilder::helper`";

/// The helper, set up to repeat the compile of one entry.
pub(crate) struct Helper<'a> {
    settings: &'a Settings,
    tiers: &'a Tiers,
    pub command: Command,
}

/// The command that the settings name, or else the one on the `PATH`.
pub(crate) fn find(settings: &Settings) -> Option<PathBuf> {
    let usual = format!("clstash{}", std::env::consts::EXE_SUFFIX);
    let program = settings.helper.as_deref().unwrap_or(Path::new(&usual));
    // A relative path would start at the helper's working folder, not at ours.
    if program.components().count() > 1 {
        return std::path::absolute(program).ok();
    }
    let path = std::env::var_os("PATH")?;
    let folders = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
    folders
        .map(|folder| folder.join(program))
        .find(|file| file.is_file())
}

impl<'a> Helper<'a> {
    pub fn new(settings: &'a Settings, tiers: &'a Tiers) -> Result<Self> {
        let program = find(settings).ok_or_else(|| Error::new(ErrorKind::Store, NO_COMMAND))?;
        let mut command = crate::host::command(program);
        // The helper reads no settings, and is no part of an app under `run`.
        command.arg("helper").env("CLSTASH_MODE", "off");
        command.env_remove("CLSTASH_RUN_ACCOUNT");
        command.env_remove(crate::event::run_folder::VARIABLE);
        Ok(Self {
            settings,
            tiers,
            command,
        })
    }

    /// Gives it the driver's variables that `entry` was built with, and no others that are signed.
    ///
    /// Entries lie in shared folders, so one may set a driver's variables and nothing else.
    pub fn repeat_variables(&mut self, entry: &Entry) {
        let (variables, is_meant): (_, fn(&Driver, &str) -> bool) = match &entry.metadata.site {
            Some(site) => (site.variables.clone(), Driver::reads_variable),
            None => (signed_variables(entry), |driver, name| {
                (driver.signs_variable)(name)
            }),
        };
        let is_meant = |name: &str| driver::all().any(|driver| is_meant(driver, name));
        for name in driver::variables(is_meant).keys() {
            self.command.env_remove(name);
        }
        self.command
            .envs(variables.iter().filter(|(name, _)| is_meant(name)));
    }

    /// Runs `task` once for each round of launch code that `variants` take, or once if they are
    /// none, and gives the last answer.
    pub fn run_for<'v, T: DeserializeOwned>(
        &mut self,
        variants: impl Iterator<Item = &'v String> + Clone,
        task: &Task,
    ) -> Result<T> {
        for launches in driver::all().filter_map(Driver::launches) {
            let mut rounds = launches.rounds(variants.clone());
            let last = rounds.pop().unwrap_or_default();
            self.command.env_remove(launches.cache_switch);
            for round in rounds {
                self.command.env(launches.variable, round);
                self.run::<T>(task)?;
            }
            self.command.env(launches.variable, last);
        }
        self.run(task)
    }

    pub fn run<T: DeserializeOwned>(&mut self, task: &Task) -> Result<T> {
        let request = Message::new(self.settings, self.tiers, task.clone());
        let mut child = Child::start(&mut self.command)
            .map_err(|error| Error::io("run", Path::new(self.command.get_program()), error))?;
        let reply = child.ask::<Reply<T>>(&request, TIMEOUT, || false, drop);
        let reply = reply.map_err(|silence| Error::new(ErrorKind::Store, silence))?;
        child.dismiss();
        reply.map_err(Error::from)
    }
}

pub(crate) fn signed_variables(entry: &Entry) -> BTreeMap<String, String> {
    let fields = entry
        .signature
        .fields()
        .filter(|field| field.tag == "variable");
    fields.map(|field| (field.subject, field.value)).collect()
}
