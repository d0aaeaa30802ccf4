//! The runner: `clstash runner`. It loads no driver. It hands the jobs in a cache folder to
//! workers, and collects for the apps that it serves if they are killed.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZero;
use std::ops::Range;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use super::ahead;
use crate::common::error::{Error, Result};
use crate::engine::Engine;
use crate::engine::leftovers::{self, Blame};
use crate::event::{self, Event, Kind};
use crate::host::{self, environment};
use crate::queue::running::{AppFile, Line};
use crate::queue::{Job, JobFile, Patience, SETTINGS_VARIABLE, SHORTEST_RUNNER_LIFE, Task};
use crate::store::folder::Store;
use crate::store::remote_queue;
use crate::store::settings::Settings;

/// The pause between two looks at the queue is a twentieth of the time since the last job, within
/// these bounds.
const SHORTEST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);
/// An idle worker holds memory, so it is kept only for the next job of a burst.
const WORKER_IDLE_TIME: Duration = Duration::from_secs(2);
/// About how long a worker takes to start its driver.
const WORKER_START: Duration = Duration::from_millis(250);
/// After so long with no job, the runner leaves an app to collect for itself.
const RUNNER_IDLE_TIME: Duration = Duration::from_secs(60);

/// Serves as the runner with this `id`, unless another process does.
pub fn run_queue(id: &str) -> Result<()> {
    host::leave_app();
    let text = environment::get(SETTINGS_VARIABLE).unwrap_or_default();
    let settings = serde_json::from_slice(text.as_encoded_bytes());
    let mut settings: Settings =
        settings.map_err(|_| Error::invalid("only clstash itself runs this"))?;
    settings.helper = std::env::current_exe().ok();
    // The app's working folder may be on a disk that is to be unmounted.
    let _ = std::env::set_current_dir("/");
    let engine = Engine::for_worker(settings);
    let store = engine.tiers.require_writable()?;
    while let Some(lock) = engine.queue.become_runner(id) {
        let mut runner = Runner {
            engine: &engine,
            store,
            id,
            taken: BTreeSet::new(),
            busy: 0,
            pools: 0,
            last_job: None,
            apps: BTreeMap::new(),
        };
        thread::scope(|scope| runner.run(scope));
        engine.queue.workers.end_idle(Duration::ZERO);
        drop(lock);
        remote_queue::send_waiting(&engine.tiers);
        // An app that saw the lock just now has started no other runner.
        if runner.jobs().next().is_none() {
            break;
        }
    }
    Ok(())
}

struct Runner<'a> {
    engine: &'a Engine,
    store: &'a Store,
    id: &'a str,
    /// The jobs that workers are doing.
    taken: BTreeSet<JobFile>,
    /// How many workers are doing them.
    busy: usize,
    /// How many records are being replayed.
    pools: usize,
    /// When the last job began and ended.
    last_job: Option<Range<Instant>>,
    /// Each living process that uses the folder, by the name of its file.
    apps: BTreeMap<String, App>,
}

#[derive(Default)]
struct App {
    /// How many bytes of its file have been read.
    read: u64,
    is_served: bool,
    /// Whether `clstash run` will collect for it if it is killed.
    is_under_run: bool,
}

/// The files of a job that has ended.
enum Ended {
    Pool(JobFile),
    Job(Vec<JobFile>, Range<Instant>),
}

impl<'a> Runner<'a> {
    fn run<'s>(&mut self, scope: &'s Scope<'s, '_>)
    where
        'a: 's,
    {
        let ((sender, ended), started) = (mpsc::channel(), Instant::now());
        let mut last_busy = started;
        loop {
            self.clear_up_and_read_apps();
            let served = || self.apps.values().filter(|app| app.is_served);
            let (is_alone, guards) = (
                served().next().is_none(),
                served().any(|app| !app.is_under_run),
            );
            let is_waiting = self.start_jobs(scope, &sender, is_alone);
            let has_workers = self.engine.queue.workers.end_idle(WORKER_IDLE_TIME);
            let is_of_use = !is_alone
                && (guards || has_workers || started.elapsed() < SHORTEST_RUNNER_LIFE)
                && last_busy.elapsed() < RUNNER_IDLE_TIME;
            if self.busy > 0 {
                last_busy = Instant::now();
            } else if !is_waiting && self.pools == 0 && !is_of_use {
                return;
            }
            let pause = (last_busy.elapsed() / 20).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            let first = ended.recv_timeout(pause).into_iter();
            first.chain(ended.try_iter()).for_each(|own| self.note(own));
        }
    }

    fn note(&mut self, ended: Ended) {
        match ended {
            Ended::Pool(file) => {
                self.taken.remove(&file);
                self.pools -= 1;
            }
            Ended::Job(files, time) => {
                self.taken.retain(|file| !files.contains(file));
                (self.busy, self.last_job) = (self.busy - 1, Some(time));
            }
        }
    }

    /// Whether the workers that are busy will have taken `jobs` more before a new one has started.
    fn can_keep_up(&self, jobs: usize) -> bool {
        self.last_job.as_ref().is_some_and(|last| {
            let work = (last.end - last.start).saturating_mul(jobs as u32);
            self.busy > 0
                && !self.engine.queue.workers.has_idle()
                && last.end.elapsed() + work < WORKER_START
        })
    }

    fn clear_up_and_read_apps(&mut self) {
        let (alive, dead): (Vec<_>, Vec<_>) = AppFile::all(self.store)
            .into_iter()
            .partition(AppFile::is_alive);
        if !dead.is_empty() {
            leftovers::clear_up(self.engine, |first| match first {
                Line::Started { run: Some(run), .. } if std::path::Path::new(run).exists() => {
                    Blame::Unknown
                }
                _ => Blame::Entries,
            });
        }
        (self.apps).retain(|name, _| alive.iter().any(|file| file.name == *name));
        for file in alive {
            let app = self.apps.entry(file.name.clone()).or_default();
            for line in file.lines_from(&mut app.read) {
                app.is_served |= matches!(&line, Line::Served(id) if id == self.id);
                app.is_under_run |= matches!(line, Line::Started { run: Some(_), .. });
            }
        }
    }

    /// This runner's jobs that no worker has, each with whether it may start now.
    fn jobs(&self) -> impl Iterator<Item = (JobFile, Job, bool)> {
        let mut files = JobFile::all(self.store);
        files.retain(|file| file.runner == self.id && !self.taken.contains(file));
        files.into_iter().filter_map(|file| {
            let waiting = file.read()?;
            let app = waiting
                .after
                .and_then(|name| AppFile::named(self.store, &name));
            Some((file, waiting.job, !app.is_some_and(|own| own.is_alive())))
        })
    }

    /// Gives each free worker all the jobs for one entry, and says whether any job still waits.
    fn start_jobs<'s>(
        &mut self,
        scope: &'s Scope<'s, '_>,
        sender: &Sender<Ended>,
        is_alone: bool,
    ) -> bool
    where
        'a: 's,
    {
        let cpus = thread::available_parallelism().map_or(1, NonZero::get);
        let free_cpus = if is_alone { cpus } else { cpus - 1 };
        let most = free_cpus
            .min(self.engine.settings.jobs.unwrap_or(usize::MAX))
            .max(1);
        let mut waiting = Vec::from_iter(self.jobs());
        let is_pool = |(_, job, _): &mut (_, Job, _)| matches!(job.task, Task::Ahead(_));
        for (file, job, _) in waiting.extract_if(.., is_pool) {
            self.taken.insert(file.clone());
            self.pools += 1;
            let (engine, store, sender) = (self.engine, self.store, sender.clone());
            scope.spawn(move || {
                ahead::replay(engine, store, &file, &job);
                file.close(store, None);
                sender.send(Ended::Pool(file))
            });
        }
        // An app may be waiting for the others.
        waiting.sort_by_key(|(_, job, _)| job.surroundings.yields_cpu);
        while self.busy < most && !self.can_keep_up(waiting.len()) {
            let is_free = |(file, _, may_start): &(JobFile, Job, bool)| {
                *may_start && self.taken.iter().all(|own| own.key != file.key)
            };
            let Some(index) = waiting.iter().position(is_free) else {
                break;
            };
            let (file, mut job, _) = waiting.remove(index);
            let alike = waiting.extract_if(.., |(_, other, _)| job.absorb(other));
            let files = Vec::from_iter(alike.map(|(file, ..)| file).chain([file]));
            self.taken.extend(files.iter().cloned());
            self.busy += 1;
            let (engine, store, sender) = (self.engine, self.store, sender.clone());
            scope.spawn(move || {
                let began = Instant::now();
                let error = run_job(engine, &job, &files[0]).err();
                files
                    .iter()
                    .for_each(|file| file.close(store, error.as_ref()));
                sender.send(Ended::Job(files, began..Instant::now()))
            });
        }
        !waiting.is_empty()
    }
}

fn run_job(engine: &Engine, job: &Job, file: &JobFile) -> Result<()> {
    let started = Instant::now();
    let done = engine.queue.workers.run(job, Patience::default());
    // If a worker could not be got ready, the job that needs it will tell why.
    if matches!(job.task, Task::Prepare(..)) {
        return Ok(());
    }
    done.map(drop).inspect_err(|error| {
        let failed = Event::new(Kind::JobFailed {
            error: error.gist(),
        });
        let run = job.surroundings.run.as_deref().map(std::path::Path::new);
        event::write_for(
            run,
            engine.tiers.writable(),
            failed.of(&job.name, file.key).began(started),
        );
    })
}
