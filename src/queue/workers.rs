//! Starting workers, and keeping each for the next job in the same surroundings.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::child::{Child, NoAnswer};
use super::command::{self, NO_COMMAND};
use super::job::{Assignment, Done, Failure, Job, Task};
use super::surroundings::Surroundings;
use crate::common::error::{Error, ErrorKind, Result};
use crate::entry::{Entry, Level};
use crate::host::mutex::lock;
use crate::host::{self, environment};
use crate::launch_code::start_up;
use crate::store::settings::{Finishing, Settings};
use crate::store::tiers::Tiers;

/// How long a caller waits for a worker.
#[derive(Clone, Copy)]
pub struct Patience<'a> {
    /// A compiler that has not answered by then has hung.
    pub timeout: Duration,
    /// Asked often, with the worker's process id. Once it is true, the worker is killed.
    pub should_stop: &'a (dyn Fn(u32) -> bool + Sync),
    /// Gets each line that clstash prints in the worker.
    pub relay: &'a (dyn Fn(String) + Sync),
}

impl Default for Patience<'_> {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(3600),
            should_stop: &|_| false,
            relay: &drop,
        }
    }
}

/// Any number of threads may run jobs at once. Each gets a worker of its own.
pub(crate) struct Workers {
    settings: Arc<Settings>,
    tiers: Arc<Tiers>,
    idle: Mutex<Vec<(Worker, Instant)>>,
}

struct Worker {
    // First, so that the process has ended before its folder is removed.
    process: Child,
    scratch: TempDir,
    surroundings: Surroundings,
}

impl Workers {
    pub fn new(settings: Arc<Settings>, tiers: Arc<Tiers>) -> Self {
        let idle = Mutex::default();
        Self {
            settings,
            tiers,
            idle,
        }
    }

    pub fn run(&self, job: &Job, patience: Patience) -> Result<Done> {
        let mut answer = self.ask(job, patience)?;
        // A worker that died of an entry's code has left a marker, so a second try does without it.
        let may_learn = matches!(job.task, Task::Complete(_) | Task::Check(_));
        if may_learn && matches!(answer, Err(NoAnswer::Ended(_))) {
            answer = self.ask(job, patience)?;
        }
        let reply = answer.map_err(|silence| Error::new(ErrorKind::Store, silence))?;
        reply.map_err(Error::from)
    }

    /// Runs the job that `describe` makes of a temporary file with `entry` in it.
    pub fn run_on(
        &self,
        entry: &Entry,
        describe: impl FnOnce(std::ffi::OsString) -> Job,
        patience: Patience,
    ) -> Result<Done> {
        let folder = self.scratch()?;
        let (path, bytes) = (folder.path().join("entry"), entry.to_bytes(Level::Local)?);
        let written = host::quietly(|| std::fs::write(&path, bytes));
        written.map_err(|error| Error::io("write", &path, error))?;
        self.run(&describe(path.into()), patience)
    }

    /// Ends the workers that have been idle for longer than `limit`, and says whether any is left.
    pub fn end_idle(&self, limit: Duration) -> bool {
        let is_due = |(_, since): &mut (Worker, Instant)| since.elapsed() >= limit;
        let due = Vec::from_iter(lock(&self.idle).extract_if(.., is_due));
        drop(due);
        self.has_idle()
    }

    pub fn has_idle(&self) -> bool {
        !lock(&self.idle).is_empty()
    }

    fn ask(&self, job: &Job, patience: Patience) -> Result<Result<Reply, NoAnswer>> {
        let fits = |(worker, _): &mut (Worker, _)| worker.surroundings == job.surroundings;
        let idle = lock(&self.idle).extract_if(.., fits).next();
        let mut worker = idle.map_or_else(|| self.start(&job.surroundings), |own| Ok(own.0))?;
        // A worker marks what is to be uploaded, and its parent sends that.
        let mut settings = Settings::clone(&self.settings);
        settings.finishing = Finishing::Later;
        let assignment = Assignment {
            job: job.clone(),
            settings,
            scratch: worker.scratch.path().into(),
        };
        let id = worker.process.id();
        let should_stop = || (patience.should_stop)(id);
        let answer =
            (worker.process).ask(&assignment, patience.timeout, should_stop, patience.relay);
        // A compiler that failed may have caught its own crash, and be in no state to go on.
        if matches!(answer, Ok(Ok(_))) {
            lock(&self.idle).push((worker, Instant::now()));
        }
        Ok(answer)
    }

    fn start(&self, surroundings: &Surroundings) -> Result<Worker> {
        let program = command::find(&self.settings);
        let program = program.ok_or_else(|| Error::new(ErrorKind::Store, NO_COMMAND))?;
        let scratch = self.scratch()?;
        let cache = scratch.path().join("cache");
        std::fs::create_dir(&cache).map_err(|error| Error::io("create", &cache, error))?;
        start_up::restore_all(&self.tiers, &cache);
        let mut command = environment::command(&program);
        surroundings.apply(&mut command, &cache);
        // If the loader brings in the layer, that must stand aside. And ocl-icd would start every
        // driver in order to sort them.
        command.arg("worker").env("CLSTASH_MODE", "off");
        command.env("OCL_ICD_PLATFORM_SORT", "none");
        let process = Child::start(&mut command);
        Ok(Worker {
            process: process.map_err(|error| Error::io("run", Path::new(&program), error))?,
            scratch,
            surroundings: surroundings.clone(),
        })
    }

    /// A new private folder, in the cache if that may be written.
    fn scratch(&self) -> Result<TempDir> {
        if let Some(store) = self.tiers.writable() {
            return Ok(store.temp_dir()?);
        }
        let parent = environment::temp_dir();
        tempfile::tempdir_in(&parent).map_err(|error| Error::io("write in", &parent, error))
    }
}

type Reply = Result<Done, Failure>;
