//! This process as the other users of a cache folder see it, from its first build to its exit.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, Once};
use std::time::{Duration, Instant};

use super::parts::Engine;
use super::recorder::{self, Seen};
use super::{leftovers, read_ahead};
use crate::common::digest::{Digest, Key};
use crate::common::error::Result;
use crate::event::{self, Event, Kind, run_folder};
use crate::host::resources::memory_of;
use crate::host::{self, mutex::lock};
use crate::launch_code::collector;
use crate::queue::running::{AppFile, Line};
use crate::queue::{Job, JobFile, Start};
use crate::store::remote_queue::{self, RecordRequests};
use crate::store::settings::Finishing;
use crate::store::tiers::Tiers;

/// The exit waits this long for the process's jobs. In a container, the workers end with the app.
const WAIT_AT_EXIT: Duration = Duration::from_secs(2);

/// Ends the name of a file in a run's folder that holds the path of a cache folder.
pub(crate) const CACHE_SUFFIX: &str = ".cache";

/// One for each cache folder that this process has used.
static ALL: Mutex<Vec<Arc<Presence>>> = Mutex::new(Vec::new());

pub(crate) struct Presence {
    tiers: Arc<Tiers>,
    /// The child of a `fork` gets a presence of its own, and leaves this one alone.
    process: u32,
    file: Option<AppFile>,
    /// False in the `clstash` command, whose builds are not recorded.
    pub is_app: bool,
    /// Whether other processes were using the folder when this one began to.
    pub has_company: bool,
    /// Whether it has had its record replayed.
    pub is_following: AtomicBool,
    /// How many of its first sources have been looked for, and the key of the record that was found.
    pub record_search: Mutex<(usize, Option<Key>)>,
    pub record_requests: RecordRequests,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The entries that were in use when an earlier process died.
    suspects: BTreeSet<Key>,
    seen: Seen,
    runners: BTreeSet<String>,
    jobs: Vec<(Arc<Engine>, JobFile)>,
}

impl Presence {
    /// `None` if nothing may be written, and in a worker. The first call for a folder also clears
    /// up after the processes that have died there.
    pub fn of(engine: &Arc<Engine>) -> Option<Arc<Self>> {
        let store = engine.tiers.writable().filter(|_| !engine.is_worker)?;
        set_hooks();
        let mut all = lock(&ALL);
        if let Some(own) = all.iter().find(|own| own.root() == Some(store.root())) {
            return Some(own.clone());
        }
        let is_app = engine.is_in_app();
        let first = Line::Started {
            parent: host::parent_id(),
            app: is_app.then(|| host::app_name().into()),
            run: run_folder::current().map(Into::into),
            removes_its_file: host::can_work_at_exit(),
        };
        let own = Arc::new(Self {
            tiers: engine.tiers.clone(),
            process: std::process::id(),
            file: AppFile::create(store, &first),
            is_app,
            has_company: AppFile::all(store).len() > 1,
            is_following: AtomicBool::new(false),
            record_search: Mutex::default(),
            record_requests: RecordRequests::default(),
            state: Mutex::default(),
        });
        all.push(own.clone());
        drop(all);
        own.name_folder_to_run();
        let suspects = leftovers::clear_up(engine, |_| leftovers::Blame::Entries);
        lock(&own.state).suspects = suspects;
        Some(own)
    }

    pub fn has_file(&self) -> bool {
        self.file.is_some()
    }

    pub fn is(&self, app: &AppFile) -> bool {
        self.file.as_ref() == Some(app)
    }

    fn root(&self) -> Option<&Path> {
        self.tiers.local().map(|store| store.root())
    }

    /// Reads what this process has told so far.
    pub(super) fn seen<T>(&self, read: impl FnOnce(&Seen) -> T) -> T {
        read(&lock(&self.state).seen)
    }

    pub fn append(&self, line: &Line) {
        lock(&self.state).seen.add(line);
        let file = self.file.as_ref();
        file.filter(|_| self.process == std::process::id())
            .inspect(|own| own.append(line));
    }

    pub fn is_suspect(&self, key: Key) -> bool {
        lock(&self.state).suspects.contains(&key)
    }

    /// Whether `key` is under suspicion. Only the first to ask is told so.
    pub fn take_suspect(&self, key: Key) -> bool {
        lock(&self.state).suspects.remove(&key)
    }

    /// Whether this process has queued a job, or has had the runner started.
    pub fn has_runner(&self) -> bool {
        !lock(&self.state).runners.is_empty()
    }

    /// Keeps the runner of `engine` waiting for further jobs while this process lives.
    pub fn note_served(&self, engine: &Engine) {
        let runner = engine.queue.runner();
        let is_new = lock(&self.state).runners.insert(runner.into());
        if is_new {
            self.append(&Line::Served(runner.into()));
        }
    }

    /// Starts the runner, so that it collects for this process at once if it is killed.
    pub fn start_runner_as_collector(&self, engine: &Engine) {
        let is_guarded = run_folder::current().is_some() || engine.queue.is_command();
        let is_wanted = !is_guarded && engine.settings.finishing != Finishing::Later;
        if is_wanted && self.has_file() && !self.has_runner() {
            self.note_served(engine);
            let _ = engine.queue.start_runner();
        }
    }

    /// Has `job` done behind the app, or else `after_app` has ended.
    pub fn queue(&self, engine: &Arc<Engine>, key: Key, job: Job, after_app: bool) -> Result<()> {
        let is_awaited = job.adds_code();
        let after = self.file.as_ref().filter(|_| after_app);
        let start = after.map_or(Start::Now, |own| Start::After(own.name.clone()));
        self.note_served(engine);
        let file = engine.queue.add(key, job, start)?;
        let jobs = &mut lock(&self.state).jobs;
        if jobs.len() == jobs.capacity() {
            jobs.retain(|(_, file)| file.exists());
        }
        jobs.extend(is_awaited.then(|| (engine.clone(), file)));
        Ok(())
    }

    /// A script may give its app another cache folder than `clstash run` has.
    fn name_folder_to_run(&self) -> Option<()> {
        let path = serde_json::to_vec(self.root()?.as_os_str()).ok()?;
        let name = format!("{:.16}{CACHE_SUFFIX}", Digest::of(&path));
        let mut file = std::fs::File::create_new(run_folder::current()?.join(name)).ok()?;
        host::quietly(|| std::io::Write::write_all(&mut file, &path)).ok()
    }

    fn save_record(&self) -> Option<()> {
        let seen = std::mem::take(&mut lock_at_exit(&self.state)?.seen);
        let is_due = self.is_app && !seen.is_recorded(self.tiers.writable()?, host::app_name());
        let mut lines = self.file.as_ref().filter(|_| is_due)?.lines();
        let peak = memory_of(self.process).peak;
        lines.push(Line::Memory { compiles: 0, peak });
        recorder::save(&self.tiers, &lines)
    }

    fn end(&self, started: Instant) {
        self.save_record();
        self.tiers.writable().and_then(read_ahead::save);
        self.file.iter().for_each(AppFile::remove);
        let jobs = lock_at_exit(&self.state).map(|mut state| std::mem::take(&mut state.jobs));
        let jobs = jobs.unwrap_or_default();
        // `clstash run` waits in the app's place.
        let awaited = jobs
            .iter()
            .filter(|(_, file)| run_folder::current().is_none() && file.exists());
        for (engine, file) in awaited {
            let began = Instant::now();
            engine
                .queue
                .wait_for(file, WAIT_AT_EXIT.saturating_sub(started.elapsed()));
            event::record(
                &engine.tiers,
                Event::new(Kind::Waited)
                    .of("at the exit", file.key)
                    .began(began),
            );
            if started.elapsed() > WAIT_AT_EXIT {
                break;
            }
        }
    }
}

/// Takes a last look at every program, and leaves the cache folders. It may run several times.
pub(crate) extern "C" fn end_process() {
    collector::end();
    let _ = std::panic::catch_unwind(|| {
        let all = lock_at_exit(&ALL)
            .map(|all| all.clone())
            .unwrap_or_default();
        let started = Instant::now();
        all.iter().for_each(|own| own.end(started));
    });
    remote_queue::flush_at_exit();
}

/// Waits only briefly, since this thread holds the lock itself if a signal handler has called `exit`.
fn lock_at_exit<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    let pause = |_: &_| std::thread::sleep(Duration::from_millis(1));
    (0..50).find_map(|_| mutex.try_lock().inspect_err(pause).ok())
}

fn set_hooks() {
    static SET: Once = Once::new();
    SET.call_once(|| {
        type Guard = MutexGuard<'static, Vec<Arc<Presence>>>;
        collector::set_hooks();
        host::at_exit(end_process);
        host::hold_over_fork!(Guard, || Some(lock(&ALL)), |mut all| all.clear());
    });
}
