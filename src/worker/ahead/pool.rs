//! The loop that keeps a pool's workers busy, and ends them.

use std::collections::BTreeSet;
use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use super::apps::Apps;
use super::plan::{Crew, Plan};
use super::progress::{ItemId, Progress};
use super::room::{Room, Users, Verdict};
use super::slot::{Answer, Order, Slot};
use crate::common::error::Result;
use crate::driver::Needs;
use crate::engine::Engine;
use crate::entry::Entry;
use crate::event::{self, Event, Kind};
use crate::host;
use crate::queue::{Ahead, Headers, Job, JobFile, Task};
use crate::record::{Program, Record};
use crate::store::folder::{self, Store, Wait};

const TICK: Duration = Duration::from_millis(10);
/// Where memory is plentiful it is looked at only this often.
const BETWEEN_MEASURING: Duration = Duration::from_millis(200);
/// A pool with no worker ends once the app has built nothing for this long.
const LONGEST_IDLE: Duration = Duration::from_secs(60);
/// The pool stops at so many wrong predictions or failed jobs, unless more have been good.
const MOST_FAILURES: usize = 3;
/// After so many programs, the app's run and its options are taken to be known.
const LEARNING_PROGRAMS: usize = 32;
/// A GPU's driver makes contexts one at a time, and the first worker should not wait for the last.
const MOST_STARTING_ON_A_GPU: usize = 2;

/// Replays the record that `job` names until nothing is left, or the apps that follow `file` have ended.
pub(crate) fn replay(engine: &Engine, store: &Store, file: &JobFile, job: &Job) {
    let Task::Ahead(ahead) = &job.task else {
        return;
    };
    let Some(record) = engine.tiers.local_record(ahead.record) else {
        return;
    };
    let mut pool = Pool {
        engine,
        store,
        job,
        ahead,
        record: &record,
        apps: Apps::default(),
        progress: Progress::default(),
        room: Room::new(&ahead.gpus),
        verdict: None,
        cpus: (Vec::new(), 1),
        slots: Vec::new(),
        started: 0,
        start_up: Duration::ZERO,
        jobs_done: 0,
        jobs_failed: 0,
    };
    let stopped = thread::scope(|scope| {
        // An app may be waiting for this job, so it must end whatever happens.
        let stopped = catch_unwind(AssertUnwindSafe(|| pool.run(scope, &file.name())));
        pool.slots.clear();
        stopped.unwrap_or_else(|_| Err("of a fault in clstash".into()))
    });
    if let Err(why) = stopped {
        let mut event = Event::new(Kind::StoppedAhead { why });
        event.app.clone_from(&job.name);
        let run = job.surroundings.run.as_deref().map(Path::new);
        event::write_for(run, Some(store), event);
    }
    if pool.started > 0 {
        store.remove_free_locks();
        pool.keep_measured_memory();
    }
}

struct Pool<'a> {
    engine: &'a Engine,
    store: &'a Store,
    job: &'a Job,
    ahead: &'a Ahead,
    record: &'a Record,
    apps: Apps,
    progress: Progress,
    room: Room,
    /// The last look at memory, and its time.
    verdict: Option<(Verdict, Instant)>,
    /// The apps' CPUs, and how many of them their cgroup lets them use at once.
    cpus: (Vec<usize>, usize),
    slots: Vec<Slot>,
    /// How many slots there have been.
    started: usize,
    start_up: Duration,
    jobs_done: usize,
    jobs_failed: usize,
}

impl<'a> Pool<'a> {
    /// The error says why it stopped early.
    fn run<'s>(&mut self, scope: &'s Scope<'s, '_>, job_name: &str) -> Result<(), String>
    where
        'a: 's,
    {
        let ((sender, answers), mut plan, mut planned_for) = (mpsc::channel(), None, (0, 0));
        loop {
            let lines = self.apps.read(self.store, job_name);
            lines.into_iter().for_each(|line| self.progress.add(line));
            if self.apps.processes().is_empty() {
                return Ok(());
            }
            // Each of the app's first programs tells more of which run this is, and of its options.
            let known = [self.progress.asked.len(), self.progress.sources.len()];
            let known = known.map(|count| count.min(LEARNING_PROGRAMS)).into();
            if std::mem::replace(&mut planned_for, known) != known {
                plan = self.plan();
            }
            let Some(plan) = &plan else { return Ok(()) };
            self.check_predictions(plan)?;
            self.drop_overtaken_slots();
            let room = self.make_room(plan)?;
            self.give_jobs(plan)?;
            self.resize(scope, plan, room, &sender);
            let is_at_work = self.slots.iter().any(|slot| !slot.items.is_empty());
            let is_quiet =
                (self.progress.latest).is_some_and(|(_, time)| time.elapsed() > LONGEST_IDLE);
            let is_stuck = self.slots.is_empty() && (self.ahead.app_waits || is_quiet);
            if is_stuck || (!is_at_work && plan.is_done(&self.progress, self.crew())) {
                return Ok(());
            }
            let pause = TICK * if self.slots.is_empty() { 5 } else { 1 };
            for answer in answers
                .recv_timeout(pause)
                .into_iter()
                .chain(answers.try_iter())
            {
                self.take_answer(answer)?;
            }
        }
    }

    fn plan(&self) -> Option<Plan> {
        let run = self
            .record
            .best_run(&self.job.name, &self.progress.sources)?;
        let has_entry = |program: &Program| {
            let signature = program.key.and_then(|key| {
                let stored = self.store.open(folder::Kind::Entry, &key).ok()??;
                Entry::read_signature(stored.file, key).ok()
            });
            signature.is_some_and(|own| own.machine_digest() == self.ahead.machine)
        };
        Some(Plan::new(
            (self.record, run),
            self.ahead,
            &self.progress,
            has_entry,
        ))
    }

    fn check_predictions(&self, plan: &Plan) -> Result<(), String> {
        let Progress {
            asked,
            used,
            mispredicted,
            ..
        } = &self.progress;
        let is_right = |id| plan.programs.contains_key(id) && !mispredicted.contains(id);
        let missed = BTreeSet::from_iter(asked.iter().map(|own| &own.program.whole));
        let wrong = missed.into_iter().filter(|id| !is_right(id)).count();
        let why = if self.progress.needs_device {
            "the app needs the GPU's memory"
        } else if wrong >= MOST_FAILURES && wrong > used.iter().filter(|id| is_right(id)).count() {
            "the app builds other programs than its record has"
        } else if self.jobs_failed >= MOST_FAILURES && self.jobs_failed > self.jobs_done {
            "the record's programs fail to compile"
        } else {
            return Ok(());
        };
        Err(why.into())
    }

    /// Ends each worker whose program the app has compiled itself, as it does if one is starved.
    fn drop_overtaken_slots(&mut self) {
        let compiled_by_app = &self.progress.compiled_by_app;
        let is_overtaken = |slot: &mut Slot| {
            (slot.items.iter()).any(|(id, launch)| launch.is_none() && compiled_by_app.contains(id))
        };
        for slot in Vec::from_iter(self.slots.extract_if(.., is_overtaken)) {
            self.release(&slot.items);
        }
    }

    /// Ends a worker if memory is short, and says how many more may start.
    fn make_room(&mut self, plan: &Plan) -> Result<usize, String> {
        let is_plentiful = |(verdict, time): &(Verdict, Instant)| {
            *verdict > Verdict::Free(self.slots.len() + 4) && time.elapsed() < BETWEEN_MEASURING
        };
        let may_skip =
            self.ahead.gpus.is_empty() && self.verdict.as_ref().is_some_and(is_plentiful);
        if !may_skip {
            let users = Users {
                apps: &self.apps.processes(),
                workers: &Vec::from_iter(self.slots.iter().map(Slot::process)),
                starting: self.starting(),
            };
            let verdict = (self.room).judge(&plan.run, self.progress.compile_memory, &users);
            self.verdict = Some((verdict, Instant::now()));
        }
        let is_measured = plan.run.compile_memory.max(self.progress.compile_memory) > 0;
        match self.verdict.map_or(Verdict::Full, |(verdict, _)| verdict) {
            Verdict::Free(count) => Ok(count),
            _ if self.slots.is_empty()
                && is_measured
                && plan.useful_workers(&self.progress, self.crew()) > 0 =>
            {
                Err("there is too little free memory for a worker".into())
            }
            Verdict::Full => Ok(0),
            Verdict::Short => {
                let newest = self.slots.pop();
                newest.inspect(|slot| self.release(&slot.items));
                Ok(0)
            }
        }
    }

    fn crew(&self) -> Crew {
        Crew {
            workers: self.slots.len(),
            unemployed: self
                .slots
                .iter()
                .filter(|slot| slot.items.is_empty())
                .count(),
            start_up_ms: self.start_up.as_millis() as u64,
            has_ranks: self.apps.processes().len() > 1,
            app_waits: self.ahead.app_waits,
        }
    }

    fn starting(&self) -> usize {
        self.slots.iter().filter(|slot| !slot.is_ready).count()
    }

    fn give_jobs(&mut self, plan: &Plan) -> Result<(), String> {
        while let Some(index) = self.slots.iter().position(Slot::is_idle) {
            let items = plan.next(&self.progress, self.crew());
            if items.is_empty() {
                break;
            }
            let order = self.order(plan, &items).map_err(|error| error.gist())?;
            self.progress.taken.extend(items.iter().cloned());
            let slot = &mut self.slots[index];
            slot.due = slot.due.map(|own| own + plan.cost_of(&items));
            slot.give(order, items);
        }
        Ok(())
    }

    /// Starts the workers that would help, and ends those that have nothing left to wait for.
    fn resize<'s>(
        &mut self,
        scope: &'s Scope<'s, '_>,
        plan: &Plan,
        room: usize,
        answers: &Sender<Answer>,
    ) where
        'a: 's,
    {
        let (progress, crew) = (&self.progress, self.crew());
        if !plan.has_open_work(progress, crew) {
            return self.slots.retain(|slot| !slot.items.is_empty());
        }
        let useful = plan.useful_workers(progress, crew);
        let allowed = self.most_workers().saturating_sub(Slot::in_all_pools());
        let at_once = match self.ahead.gpus.is_empty() {
            true => usize::MAX,
            false => MOST_STARTING_ON_A_GPU.saturating_sub(self.starting()),
        };
        for _ in 0..useful.min(allowed).min(room).min(at_once) {
            let Ok(mut slot) = Slot::start(scope, self.engine, self.started, answers.clone())
            else {
                return;
            };
            let task = Task::Prepare(self.ahead.devices.clone(), self.ahead.machine);
            slot.give((self.job_with(task), None), Vec::new());
            self.slots.push(slot);
            (self.started, self.verdict) = (self.started + 1, None);
        }
    }

    /// The app keeps one CPU, unless it waits for the whole pool.
    fn most_workers(&mut self) -> usize {
        let cpus = self.apps.cpus();
        if self.cpus.0 != cpus || cpus.is_empty() {
            host::keep_to_cpus(&cpus);
            self.cpus = (
                cpus,
                thread::available_parallelism().map_or(1, NonZero::get),
            );
        }
        let free = match self.cpus.1 {
            1 => 0,
            count => count - usize::from(!self.ahead.app_waits),
        };
        free.min(self.engine.settings.jobs.unwrap_or(usize::MAX))
    }

    fn order(&self, plan: &Plan, items: &[ItemId]) -> Result<Order> {
        let (id, program) = (items[0].0, &plan.programs[&items[0].0]);
        let mut needs = self.job.needs.clone();
        for launch in items.iter().flat_map(|(_, launch)| launch) {
            let kernels = needs.variants.entry(launch.variant.clone()).or_default();
            kernels.insert(launch.kernel.clone());
        }
        let folders = self.progress.asked.iter().flat_map(|own| &own.folders);
        let (task, archive) = match self.progress.keys.get(&id).filter(|_| items[0].1.is_some()) {
            Some(key) => (Task::Complete(*key), None),
            None => {
                let task = Task::Build {
                    archive: Default::default(),
                    devices: self.ahead.devices.clone(),
                    headers: match program.is_shipped {
                        true => Headers::Shipped(folders.cloned().collect()),
                        false => Headers::Newest,
                    },
                    is_predicted: true,
                };
                let mut archive = self.record.archive_of(&program.recipe)?;
                archive.summary.compile_ms = plan.cost_of(items).as_millis() as f64;
                (task, Some(archive))
            }
        };
        let name = program.recipe.name.clone();
        let job = Job {
            name,
            needs,
            ..self.job_with(task)
        };
        Ok((job, archive))
    }

    fn job_with(&self, task: Task) -> Job {
        let mut surroundings = self.job.surroundings.clone();
        surroundings.cpus.clone_from(&self.cpus.0);
        Job {
            name: self.job.name.clone(),
            task,
            needs: Needs::default(),
            surroundings,
        }
    }

    fn take_answer(&mut self, (number, done): Answer) -> Result<(), String> {
        let Some(slot) = self.slots.iter_mut().find(|slot| slot.number == number) else {
            return Ok(());
        };
        // Some drivers are slow to make a context, and others to do their first compile.
        self.start_up = self
            .start_up
            .max(slot.due.map_or(Duration::ZERO, |own| own.elapsed()));
        if !std::mem::replace(&mut slot.is_ready, true) {
            let why = |error: crate::Error| format!("a worker could not start: {}", error.gist());
            return done.map(drop).map_err(why);
        }
        slot.due = None;
        let items = std::mem::take(&mut slot.items);
        self.release(&items);
        match done {
            Ok(done) => {
                self.jobs_done += 1;
                if let Some(key) = done.key {
                    self.progress.keys.entry(items[0].0).or_insert(key);
                }
            }
            Err(error) => {
                self.jobs_failed += 1;
                // It is no failure of the run's: the app compiles the program itself.
                let mut failed = Event::new(Kind::JobFailed {
                    error: error.gist(),
                });
                failed.app.clone_from(&self.job.name);
                event::write_for(None, Some(self.store), failed);
            }
        }
        self.progress.done.extend(items);
        Ok(())
    }

    fn release(&mut self, items: &[ItemId]) {
        self.progress.taken.retain(|own| !items.contains(own));
    }

    /// Notes in the record what a worker needs, so that the next pool knows before it starts one.
    fn keep_measured_memory(&self) {
        let peak = self.room.worker_peak;
        let _ = (self.engine.tiers).update_record(self.ahead.record, Wait::No, |record| {
            Ok(record.and_then(|mut record| {
                let run = record
                    .runs
                    .iter_mut()
                    .find(|run| run.app == self.job.name)?;
                (peak > run.compile_memory).then(|| run.compile_memory = peak)?;
                Some(record)
            }))
        });
    }
}
