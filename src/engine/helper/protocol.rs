//! What a helper is told and what it answers.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::order::Order;
use crate::common::digest::Key;
use crate::common::error::{Error, ErrorKind, Result};
use crate::store::settings::{Finishing, Mode, Settings};
use crate::store::signing::Trust;
use crate::store::tiers::Tiers;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Task {
    /// Generates what a stored entry lacks.
    Finish(Key),
    /// Adds the machine code of these kernels. The driver's cache is in this folder.
    Kernels(Key, BTreeSet<String>, OsString),
    Rebuild(Order),
    /// Compiles with this salt, and stores nothing.
    Recompile(Order, String),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Message {
    pub task: Task,
    dir: Option<OsString>,
    read_dirs: Vec<OsString>,
    trust: Option<String>,
    max_size: u64,
    native_code: bool,
    broken_drivers: bool,
}

impl Message {
    pub fn new(settings: &Settings, tiers: &Tiers, task: Task) -> Self {
        let fixed = |path: &Path| Some(std::path::absolute(path).ok()?.into_os_string());
        Self {
            task,
            dir: tiers.local().map(|store| store.root().into()),
            read_dirs: settings
                .read_dirs
                .iter()
                .filter_map(|path| fixed(path))
                .collect(),
            trust: settings.trust.as_ref().map(ToString::to_string),
            max_size: settings.max_size,
            native_code: settings.native_code,
            broken_drivers: settings.broken_drivers,
        }
    }

    pub fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        if let Task::Recompile(..) = self.task {
            settings.mode = Mode::ReadOnly;
        }
        settings.finishing = Finishing::Later;
        settings.dir = self.dir.clone().map(Into::into);
        settings.read_dirs = self.read_dirs.iter().map(Into::into).collect();
        // A trust of no keys has no spelling.
        let parse = |keys: &str| keys.parse().unwrap_or(Trust::keys([]));
        settings.trust = self.trust.as_deref().map(parse);
        settings.max_size = self.max_size;
        settings.native_code = self.native_code;
        settings.broken_drivers = self.broken_drivers;
        settings
    }
}

pub(crate) type Reply<T> = Result<T, Failure>;

/// An [`Error`] on its way from the helper.
#[derive(Serialize, Deserialize)]
pub(crate) enum Failure {
    /// The recipe's inputs are no longer where, or what, they were.
    InputsGone(String),
    NoDevice(String),
    Refused(String),
    Other(String),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let failure = match error.kind() {
            ErrorKind::NotFound => Self::InputsGone,
            ErrorKind::NoDevice | ErrorKind::NoRuntime => Self::NoDevice,
            ErrorKind::Build => Self::Refused,
            _ => Self::Other,
        };
        failure(error.to_string())
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::InputsGone(why) => Self::new(ErrorKind::NotFound, why),
            Failure::NoDevice(why) => Self::new(ErrorKind::NoDevice, why),
            Failure::Refused(why) => Self::new(ErrorKind::Build, why),
            Failure::Other(why) => Self::new(ErrorKind::Store, why),
        }
    }
}
