//! Adding jobs to a cache folder, starting their runner, and waiting for them.

use std::fs::TryLockError;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::command::{self, NO_COMMAND};
use super::job::Job;
use super::job_file::{JobFile, NO_RUNNER, Waiting};
use super::workers::{Patience, Workers};
use crate::common::digest::{Digest, Key};
use crate::common::error::{Error, ErrorKind, Result};
use crate::host::mutex::lock;
use crate::host::{self, environment};
use crate::store::folder::platform::{self, Access};
use crate::store::folder::{Attempt, LockFile, Store, WorkFolder};
use crate::store::settings::{Finishing, Mode, Settings};
use crate::store::tiers::Tiers;

/// The runner gets its settings in this variable, so that no password of a remote lies on disk.
pub(crate) const SETTINGS_VARIABLE: &str = "CLSTASH_RUNNER_SETTINGS";

/// A runner that has not taken its lock by then has failed to start.
const TIME_TO_START: Duration = Duration::from_secs(2);

/// A runner stays this long for a living app, so a burst of jobs need start it only once.
pub(crate) const SHORTEST_RUNNER_LIFE: Duration = Duration::from_millis(200);

/// When a job may start.
pub(crate) enum Start {
    Now,
    /// Once the app with this file in `v1/running` has ended.
    After(String),
    /// When `clstash finish` is run.
    OnRequest,
}

pub(crate) struct Queue {
    settings: Arc<Settings>,
    tiers: Arc<Tiers>,
    pub workers: Workers,
    runner: OnceLock<String>,
    /// When this process last started the runner.
    starting: Mutex<Option<Instant>>,
}

impl Queue {
    pub fn new(settings: Arc<Settings>, tiers: Arc<Tiers>) -> Self {
        Self {
            workers: Workers::new(settings.clone(), tiers.clone()),
            settings,
            tiers,
            runner: OnceLock::new(),
            starting: Mutex::default(),
        }
    }

    pub fn has_command(&self) -> bool {
        command::find(&self.settings).is_some()
    }

    /// Whether this process is the command itself, and so may have workers for children.
    pub fn is_command(&self) -> bool {
        static OWN: LazyLock<Option<PathBuf>> = LazyLock::new(|| std::env::current_exe().ok());
        self.settings.helper.is_some() && self.settings.helper == *OWN
    }

    /// The id of the runner that serves this process. Apps share a runner if they see the same
    /// files, and have the same settings and limits.
    pub fn runner(&self) -> &str {
        self.runner.get_or_init(|| {
            let (release, confinement) = (env!("CARGO_PKG_VERSION"), host::confinement());
            let all = format!("{release} {confinement} {}", self.runner_settings());
            format!("{:.16}", Digest::of(all))
        })
    }

    /// Leaves `job`, which is for the entry under `key`, in the cache folder.
    pub fn add(&self, key: Key, job: Job, start: Start) -> Result<JobFile> {
        let store = self.tiers.require_writable()?;
        let mut file = JobFile::of(store, key, self.runner(), &job);
        let after = match start {
            Start::After(app) => {
                file = file.after(&app);
                Some(app)
            }
            Start::Now => None,
            Start::OnRequest => {
                let file = JobFile::of(store, key, NO_RUNNER, &job);
                return file
                    .write(store, &Waiting { job, after: None })
                    .map(|()| file);
            }
        };
        file.write(store, &Waiting { job, after })?;
        self.start_runner().map(|()| file)
    }

    /// Why `job` failed, if a worker has tried it lately.
    pub fn failure_of(&self, key: Key, job: &Job) -> Option<String> {
        self.file_for(key, job)?.failure(self.tiers.local()?)
    }

    /// The file that `job` gets when it is added for this process's runner.
    pub fn file_for(&self, key: Key, job: &Job) -> Option<JobFile> {
        Some(JobFile::of(self.tiers.local()?, key, self.runner(), job))
    }

    /// Has `job` done, and waits for that. `before_runner` is called if the runner is to do it.
    pub fn run(&self, key: Key, job: Job, before_runner: impl FnOnce()) -> Result<()> {
        let store = self.tiers.require_writable()?;
        if !self.is_command() {
            before_runner();
            match self.add(key, job.clone(), Start::Now) {
                Ok(file) if self.wait_for(&file, Duration::MAX) => {
                    let failure = file.failure(store);
                    return failure.map_or(Ok(()), |why| Err(Error::new(ErrorKind::Store, why)));
                }
                // The file system has no locks, or the system cannot hide a child.
                _ => JobFile::of(store, key, self.runner(), &job).close(store, None),
            }
        }
        self.workers.run(&job, Patience::default()).map(drop)
    }

    /// Waits up to `limit` until a job has left the queue. False if it has not, or has no runner.
    pub fn wait_for(&self, file: &JobFile, limit: Duration) -> bool {
        let (started, mut last_seen) = (Instant::now(), Instant::now());
        while file.exists() {
            if self.is_running(&file.runner) {
                last_seen = Instant::now();
            }
            if started.elapsed() > limit || last_seen.elapsed() > TIME_TO_START {
                return false;
            }
            let pause = (started.elapsed() / 100).min(Duration::from_millis(20));
            std::thread::sleep(pause + Duration::from_micros(500));
        }
        true
    }

    /// Starts this process's runner, unless it is running.
    pub fn start_runner(&self) -> Result<()> {
        let now = Instant::now();
        let is_starting =
            lock(&self.starting).is_some_and(|at| now - at < SHORTEST_RUNNER_LIFE / 2);
        if !is_starting && !self.is_running(self.runner()) {
            let program = command::find(&self.settings);
            let program = program.ok_or_else(|| Error::new(ErrorKind::Store, NO_COMMAND))?;
            let mut runner = environment::command(&program);
            runner.args(["runner", self.runner()]);
            runner.env(SETTINGS_VARIABLE, self.runner_settings());
            host::start_detached(runner).map_err(|error| Error::io("run", &program, error))?;
            *lock(&self.starting) = Some(now);
        }
        Ok(())
    }

    /// Whether any runner serves the cache folder.
    #[cfg(feature = "cli")]
    pub fn has_runners(&self) -> bool {
        let names = self
            .tiers
            .local()
            .map(|store| store.work_files(WorkFolder::Running));
        let mut ids = names
            .iter()
            .flatten()
            .filter_map(|own| own.strip_suffix(".runner"));
        ids.any(|id| self.is_running(id))
    }

    fn is_running(&self, runner: &str) -> bool {
        let path = self.tiers.local().map(|store| lock_path(store, runner));
        let file = path.and_then(|path| platform::open(&path, Access::Read).ok());
        // Shared, so that two who ask at once do not take each other for the runner.
        let tried = file.map(|file| platform::try_lock_shared(&file));
        matches!(tried, Some(Err(TryLockError::WouldBlock)))
    }

    /// Makes this process the runner with this id, unless there is one.
    pub fn become_runner(&self, runner: &str) -> Option<LockFile> {
        let path = lock_path(self.tiers.writable()?, runner);
        // An app that looks for the runner holds the lock for a moment.
        (0..5).find_map(|_| match LockFile::try_acquire(&path) {
            Ok(Attempt::Held(lock)) => Some(lock),
            _ => {
                std::thread::sleep(Duration::from_millis(1));
                None
            }
        })
    }

    fn runner_settings(&self) -> String {
        let mut settings = Settings::clone(&self.settings);
        (settings.mode, settings.finishing) = (Mode::On, Finishing::Later);
        settings.helper = None;
        serde_json::to_string(&settings).unwrap_or_default()
    }
}

fn lock_path(store: &Store, runner: &str) -> PathBuf {
    let folder = store.work_folder(WorkFolder::Running);
    folder.join(format!("{runner}.runner"))
}
