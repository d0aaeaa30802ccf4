//! What a worker is asked to do, and what it answers.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::surroundings::Surroundings;
use crate::common::digest::{Digest, Key};
use crate::common::error::{BuildLog, Error, ErrorKind};
use crate::common::outcome::OutcomeKind;
use crate::driver::Needs;
use crate::entry::EntryState;
use crate::opencl::DeviceSet;
use crate::store::settings::Settings;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Job {
    /// The program's name, for a person to read.
    pub name: String,
    pub task: Task,
    /// The code that the entry should have when the job is done.
    pub needs: Needs,
    pub surroundings: Surroundings,
}

impl Job {
    /// Takes over the needs of `other`, if one worker can do both at once. False if it cannot.
    pub fn absorb(&mut self, other: &Self) -> bool {
        let is_alike = self.task == other.task && self.surroundings == other.surroundings;
        is_alike
            .then(|| self.needs.add(other.needs.clone()))
            .is_some()
    }

    /// As few jobs as will do all of `jobs`.
    pub fn merged(jobs: impl Iterator<Item = Self>) -> Vec<Self> {
        let mut merged = Vec::<Self>::new();
        for job in jobs {
            if !merged.iter_mut().any(|own| own.absorb(&job)) {
                merged.push(job);
            }
        }
        merged
    }

    #[cfg(feature = "cli")]
    pub fn is_predicted(&self) -> bool {
        matches!(
            self.task,
            Task::Build {
                is_predicted: true,
                ..
            }
        )
    }

    /// Whether its entry is unfinished until this is done.
    pub fn adds_code(&self) -> bool {
        matches!(self.task, Task::Complete(_))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Task {
    /// Adds what a stored entry lacks.
    Complete(Key),
    /// Compiles the recipe in an archive's file, unless it has an entry for these devices, and
    /// adds what that entry lacks.
    Build {
        archive: OsString,
        devices: Devices,
        headers: Headers,
        /// Whether no app has asked for it yet.
        is_predicted: bool,
    },
    /// Starts the driver, and fails unless it is the machine with this digest.
    Prepare(Devices, Digest),
    /// Replays a record. The runner does this itself, with a pool of workers.
    Ahead(Ahead),
    /// Compares the entry in an archive's file with a fresh compile. Nothing is stored.
    Compare { archive: OsString },
    /// Compares a stored entry with a fresh compile, and replaces it if it differs or crashes the
    /// driver.
    Check(Key),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ahead {
    pub record: Key,
    pub devices: Devices,
    /// The digest of the machine's part of the app's signatures.
    pub machine: Digest,
    /// Whether the driver compiles for each kind of launch.
    pub has_launch_code: bool,
    pub gpus: Vec<Gpu>,
    /// Whether the app waits for the whole job, which then covers only the app's start.
    pub app_waits: bool,
}

/// A device with memory of its own, of which each worker's context takes some.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Gpu {
    /// The name of its driver.
    pub driver: String,
    pub uuid: Option<[u8; 16]>,
    pub memory: u64,
}

impl Gpu {
    /// How much an app may allocate before it has the workers ended.
    pub fn apps_share(&self) -> u64 {
        self.memory / 4
    }
}

/// Which headers a stored recipe is compiled with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Headers {
    /// Those that it had, wherever they lie now.
    Same,
    /// The copies that are stored with it.
    Copies,
    /// Today's, if any lie where its options lead, or else the copies.
    Newest,
    /// Today's in these folders, which the app itself uses, and otherwise the copies.
    Shipped(BTreeSet<String>),
}

/// Devices of one platform, as another process can find them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Devices {
    /// The platform's name and version. An empty version stands for any.
    pub platform: (String, String),
    /// Each kind of device, by the name of its binary and by its place among the platform's.
    /// None stands for the platform's first device.
    pub kinds: Vec<(String, usize)>,
}

impl Devices {
    pub fn of(target: &DeviceSet) -> Self {
        let (api, platform) = (target.context.api(), &target.platform_identity);
        let all = target.platform.devices(api);
        let kinds = target
            .by_kind(target.each())
            .into_iter()
            .map(|(device, kind)| {
                let place = all.iter().position(|own| *own == device);
                (kind.archive_name(), place.unwrap_or(0))
            });
        Self {
            platform: (platform.name.clone(), platform.version.clone()),
            kinds: kinds.collect(),
        }
    }
}

/// A job as a worker gets it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Assignment {
    pub job: Job,
    pub settings: Settings,
    /// A folder that is this worker's alone. The drivers' caches lie in its `cache`.
    pub scratch: OsString,
}

/// What came of a job.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Done {
    /// The entry's key.
    pub key: Option<Key>,
    /// The entry's state now.
    pub state: Option<EntryState>,
    /// The entry's file, if it has one of its own.
    pub entry: Option<String>,
    /// Whether the worker added anything to the cache.
    pub has_stored: bool,
    /// What the build came to, if the job had one.
    pub outcome: Option<OutcomeKind>,
    /// The name of that outcome's cause.
    pub cause: Option<String>,
    /// That outcome's reason.
    pub reason: String,
    /// The compiler's log for each kind of device.
    pub logs: Vec<String>,
    /// How long the build took.
    pub build_time: Duration,
    /// How long it took to add what the entry lacked.
    pub finish_time: Duration,
    pub(crate) compared: Option<Compared>,
}

/// How an entry compares with a fresh compile.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Compared {
    /// What in the entry is not as the compiler gives it now.
    pub difference: Option<String>,
    /// False if only the kernels' names and arguments could be compared.
    pub has_compared_code: bool,
}

/// An [`Error`] on its way from a worker.
#[derive(Serialize, Deserialize)]
pub(crate) struct Failure {
    /// An index into [`KINDS`].
    kind: usize,
    message: String,
    logs: Vec<(String, String)>,
}

/// The kinds that callers tell apart. Any other is reported as the first.
const KINDS: [ErrorKind; 5] = [
    ErrorKind::Store,
    ErrorKind::Build,
    ErrorKind::NoDevice,
    ErrorKind::NotFound,
    ErrorKind::Archive,
];

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let kind = match error.kind() {
            ErrorKind::NoRuntime => ErrorKind::NoDevice,
            kind => kind,
        };
        let logs = error.logs().iter().cloned();
        Self {
            kind: KINDS.iter().position(|own| *own == kind).unwrap_or(0),
            logs: logs.map(|log| (log.device, log.text)).collect(),
            message: error.with_logs(Vec::new()).to_string(),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let error = Self::new(KINDS[failure.kind % KINDS.len()], failure.message);
        let log = |(device, text)| BuildLog { device, text };
        match error.kind() {
            ErrorKind::Build => error.with_logs(failure.logs.into_iter().map(log).collect()),
            _ => error,
        }
    }
}
