//! A job that waits in the cache folder, as `v1/jobs/KEY.RUNNER.DIGEST.job`.
//!
//! The file goes when the job has been done. If it failed, a note then says why.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::job::Job;
use crate::common::digest::{Digest, Key};
use crate::common::error::{Error, Result};
use crate::store::folder::{Kind, Store, WorkFolder, platform, read_own};

/// Stands for the runner of a job that waits for `clstash finish`.
pub(super) const NO_RUNNER: &str = "nobody";
/// A job that failed is not tried again unasked until this long has passed.
const BETWEEN_TRIES: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct JobFile {
    pub key: Key,
    /// The id of the runner that takes it unasked.
    pub runner: String,
    /// Tells it from other jobs for that key.
    digest: String,
    path: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Waiting {
    pub job: Job,
    /// The name of a running app's file, if the job must not start before that app has ended.
    pub after: Option<String>,
}

impl JobFile {
    /// The file that `job` gets. Asking twice for the same code gives one file.
    pub(super) fn of(store: &Store, key: Key, runner: &str, job: &Job) -> Self {
        let digest = format!(
            "{:.16}",
            Digest::of(format!("{:?}", (&job.task, &job.needs)))
        );
        let name = format!("{key}.{runner}.{digest}.job");
        Self {
            key,
            runner: runner.into(),
            digest,
            path: store.work_folder(WorkFolder::Jobs).join(name),
        }
    }

    /// The file that the same job gets if it must wait for the end of `app`. Whoever waits for the
    /// job without that must not be made to wait for the app too.
    pub(super) fn after(mut self, app: &str) -> Self {
        self.digest += &format!("-{:.8}", Digest::of(app));
        let name = format!("{}.{}.{}.job", self.key, self.runner, self.digest);
        self.path.set_file_name(name);
        self
    }

    pub fn all(store: &Store) -> Vec<Self> {
        let folder = store.work_folder(WorkFolder::Jobs);
        let parse = |name: String| match name.split('.').collect::<Vec<_>>()[..] {
            [key, runner, digest, "job"] => Some(Self {
                key: key.parse().ok()?,
                runner: runner.into(),
                digest: digest.into(),
                path: folder.join(&name),
            }),
            _ => None,
        };
        let names = store.work_files(WorkFolder::Jobs).into_iter();
        names.filter_map(parse).collect()
    }

    pub fn name(&self) -> String {
        let name = self.path.file_name().unwrap_or_default();
        name.to_string_lossy().into_owned()
    }

    pub(super) fn write(&self, store: &Store, waiting: &Waiting) -> Result<()> {
        let bytes = serde_json::to_vec(waiting).map_err(Error::invalid)?;
        let _ = store.remove(Kind::Note, &self.failure_note());
        Ok(store.write_work_file(WorkFolder::Jobs, &self.name(), &bytes)?)
    }

    /// `None` if it has gone, is damaged, or is another user's.
    pub fn read(&self) -> Option<Waiting> {
        serde_json::from_slice(&read_own(&self.path)?).ok()
    }

    /// False if it waits for `clstash finish`.
    pub fn has_runner(&self) -> bool {
        self.runner != NO_RUNNER
    }

    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    /// Takes it off the queue, with the `error` that it came to, if any.
    pub fn close(&self, store: &Store, error: Option<&Error>) {
        if let Some(error) = error.filter(|_| self.exists()) {
            let _ = store.write(Kind::Note, &self.failure_note(), error.gist().as_bytes());
        }
        let _ = platform::remove(&self.path);
    }

    /// Why this job failed, if it did so lately.
    pub(super) fn failure(&self, store: &Store) -> Option<String> {
        let written = store
            .path(Kind::Note, &self.failure_note())
            .metadata()
            .ok()?;
        let age = platform::modified(&written).elapsed().unwrap_or_default();
        store
            .read_note(&self.failure_note())
            .filter(|_| age < BETWEEN_TRIES)
    }

    fn failure_note(&self) -> Key {
        Key::of(format!(
            "failed job {} {} {:.16}",
            self.key, self.runner, self.digest
        ))
    }
}
