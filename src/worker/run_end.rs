//! What `clstash run` does once its app has ended: it clears up after the app's processes, and
//! waits for their jobs.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::common::digest::Key;
use crate::engine::leftovers::{self, Blame};
use crate::engine::{Engine, presence};
use crate::queue::running::{AppFile, Line};
use crate::queue::{JobFile, Task, Waiting};
use crate::store::folder::{Store, children, read_own};
use crate::store::remote_queue;
use crate::store::settings::Settings;

/// A runner with nothing to do gets this long to remove its workers' folders.
const TIME_TO_LEAVE: Duration = Duration::from_millis(500);
const LOOKS_FOR_DEAD: usize = 10;

/// The cache folders that the processes of one run have used.
pub struct RunEnd {
    folder: PathBuf,
    engines: Vec<Arc<Engine>>,
}

impl RunEnd {
    /// Collects for the run's dead processes. Unless the app `has_crashed`, the death of this
    /// process's own child casts no suspicion on its entries.
    pub(crate) fn new(engine: &Arc<Engine>, folder: &Path, has_crashed: bool) -> Self {
        let files = children(folder).unwrap_or_default().into_iter();
        let files = files.filter(|(name, _)| name.ends_with(presence::CACHE_SUFFIX));
        let engine_for = |(_, file): (String, std::fs::DirEntry)| {
            let root: OsString = serde_json::from_slice(&read_own(&file.path())?).ok()?;
            let mut settings = Settings::clone(&engine.settings);
            let is_ours = settings.dir.replace(root.into()) == settings.dir;
            Some(if is_ours {
                engine.clone()
            } else {
                Engine::new(settings)
            })
        };
        let engines = Vec::from_iter(files.filter_map(engine_for));
        let is_ours = |first: &Line| matches!(first, Line::Started { run: Some(run), .. } if run == folder.as_os_str());
        let blame = |first: &Line| match first {
            _ if !is_ours(first) => Blame::Unknown,
            Line::Started { parent, .. } if *parent == std::process::id() && !has_crashed => {
                Blame::Nothing
            }
            _ => Blame::Entries,
        };
        for engine in &engines {
            let files = || engine.tiers.writable().into_iter().flat_map(AppFile::all);
            // A dead process seems alive while the runner looks at its file.
            for _ in 0..LOOKS_FOR_DEAD {
                leftovers::clear_up(engine, blame);
                if !files().any(|file| file.lines().first().is_some_and(is_ours)) {
                    break;
                }
                std::thread::sleep(Duration::from_millis(2));
            }
        }
        Self {
            folder: folder.into(),
            engines,
        }
    }

    /// Waits for the run's jobs. `show` gets their number, if there are any.
    pub fn wait_for_jobs<T>(&self, show: impl Fn(u64) -> T) {
        for (engine, store) in self.stores() {
            let all = JobFile::all(store);
            let is_due = |file: &&JobFile| {
                file.read().is_some_and(|own| {
                    let app = own.after.and_then(|name| AppFile::named(store, &name));
                    own.job.surroundings.run.as_deref() == Some(self.folder.as_os_str())
                        && file.has_runner()
                        && own.job.adds_code()
                        && !app.is_some_and(|app| app.is_alive())
                })
            };
            let due = Vec::from_iter(all.iter().filter(is_due));
            let _shown = (!due.is_empty()).then(|| show(due.len() as u64));
            due.iter()
                .all(|file| engine.queue.wait_for(file, Duration::MAX));
            let started = Instant::now();
            // A pool ends with its apps, and a worker that was only got ready ends with them too.
            let goes_on = |file: &JobFile| {
                let ends =
                    |own: Waiting| matches!(own.job.task, Task::Ahead(_) | Task::Prepare(..));
                file.has_runner() && !file.read().is_none_or(ends)
            };
            let is_idle =
                || AppFile::all(store).is_empty() && !JobFile::all(store).iter().any(goes_on);
            while engine.queue.has_runners() && is_idle() && started.elapsed() < TIME_TO_LEAVE {
                std::thread::sleep(Duration::from_micros(500));
            }
        }
    }

    /// Sends the remote what the run has added.
    pub fn upload(&self) {
        self.engines
            .iter()
            .for_each(|own| remote_queue::send_waiting(&own.tiers));
    }

    /// How many of `keys` still have a job.
    pub fn pending(&self, keys: &BTreeSet<Key>) -> usize {
        let jobs = self.stores().flat_map(|(_, store)| JobFile::all(store));
        let jobs = jobs.filter(|file| file.read().is_some_and(|own| own.job.adds_code()));
        BTreeSet::from_iter(jobs.map(|file| file.key))
            .intersection(keys)
            .count()
    }

    fn stores(&self) -> impl Iterator<Item = (&Engine, &Store)> {
        let engines = self.engines.iter();
        engines.filter_map(|own| Some((&**own, own.tiers.writable()?)))
    }
}
