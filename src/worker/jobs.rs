//! The worker: `clstash worker`. It carries out job after job, with driver caches of its own.

use std::ffi::OsStr;
use std::ops::ControlFlow::{Break, Continue};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use super::recipes::Repeat;
use super::state::Worker;
use super::{compare, deliver};
use crate::common::digest::Key;
use crate::common::error::{Error, ErrorKind, Result};
use crate::common::outcome::{Cause, OutcomeKind};
use crate::driver::{Needs, Target};
use crate::engine::{Engine, Unrepeated, obtain, own_binaries};
use crate::entry::{Entry, EntryState};
use crate::event::{self, Event};
use crate::host;
use crate::key::signature::machine_digest;
use crate::queue::{Assignment, Done, Failure, Headers, Job, Task, child};
use crate::store::folder::{Kind, Purpose, Wait};
use crate::store::remote_queue;

/// Does the jobs that the parent sends, until the parent ends.
pub fn serve() -> Result<()> {
    let mut worker = None;
    let served = child::serve(
        |Assignment {
             job,
             settings,
             scratch,
         }| {
            let worker = worker.get_or_insert_with(|| {
                host::keep_to_cpus(&job.surroundings.cpus);
                host::give_way(job.surroundings.yields_cpu);
                Worker {
                    engine: Engine::for_worker(settings),
                    scratch: scratch.into(),
                    targets: Default::default(),
                }
            });
            carry_out(worker, &job).map_err(Failure::from)
        },
    );
    served.map_err(Error::invalid)
}

fn carry_out(worker: &mut Worker, job: &Job) -> Result<Done> {
    let (engine, cache) = (worker.engine.clone(), worker.scratch.join("cache"));
    let stored = |key: Key| {
        let entry = engine
            .tiers
            .nearby(key)
            .or_else(|| engine.tiers.local_entry(Kind::Pending, key));
        let missing = || format!("there is no sound entry {key:.12}");
        entry.ok_or_else(|| Error::new(ErrorKind::NotFound, missing()))
    };
    match &job.task {
        Task::Complete(key) => {
            let entry = stored(*key)?;
            let target = worker.targets.of_entry(&engine, &cache, &entry)?;
            match entry.summary.state {
                EntryState::Pending => match build(worker, &entry, &target, &Headers::Same, job)? {
                    Done {
                        key: None, reason, ..
                    } => Err(Error::new(ErrorKind::Store, reason)),
                    done => Ok(done),
                },
                _ => complete(worker, *key, &target, &job.needs, Done::default()),
            }
        }
        Task::Build {
            archive,
            devices,
            headers,
            ..
        } => {
            let target = worker.targets.find(&engine, &cache, devices, |_| true)?;
            build(worker, &read(archive)?, &target, headers, job)
        }
        Task::Prepare(devices, machine) => {
            let is_apps = |own: &Target| {
                let fields = engine.key_maker.machine(own);
                fields.is_ok_and(|own| machine_digest(&own) == *machine)
            };
            worker.targets.find(&engine, &cache, devices, is_apps)?;
            Ok(Done::default())
        }
        Task::Ahead(_) => Err(Error::invalid("only a runner replays a record")),
        Task::Compare { archive } => {
            let entry = read(archive)?;
            let target = worker.targets.of_entry(&engine, &cache, &entry)?;
            let compared = Some(compare::in_full(worker, &entry, &target, &job.needs)?);
            Ok(Done {
                compared,
                ..Done::default()
            })
        }
        Task::Check(key) => {
            let entry = stored(*key)?;
            let target = worker.targets.of_entry(&engine, &cache, &entry)?;
            compare::check_suspect(worker, &entry, &target, &job.needs).map(|()| Done::default())
        }
    }
}

/// Gives the recipe in `archive` an entry on `target`, with all the code of `needs`. If nothing
/// could be stored, the result has no key, and its reason says why.
fn build(
    worker: &Worker,
    archive: &Entry,
    target: &Target,
    headers: &Headers,
    job: &Job,
) -> Result<Done> {
    let (needs, is_predicted) = (&job.needs, job.is_predicted());
    let (engine, recipe, started) = (&worker.engine, &archive.recipe()?, Instant::now());
    if recipe.is_apps_binary() {
        let (entry, has_stored) = own_binaries::move_to(engine, archive, target)?;
        return complete(
            worker,
            entry.key(),
            target,
            needs,
            Done {
                has_stored,
                ..Done::default()
            },
        );
    }
    let repeat = Repeat {
        recipe,
        files: archive,
        target,
        headers,
        salt: None,
    };
    let build = repeat.with_request(worker, |mut request| {
        request.shapes.clone_from(&needs.shapes);
        request.predicted_ms = is_predicted.then_some(archive.summary.compile_ms);
        // If it is stored already, a build would only load it.
        if is_predicted && let (_, key, Some(_)) = engine.predict(&request) {
            return Ok(Break(key));
        }
        let build = obtain(engine, &Arc::new(request)).map_err(|failed| failed.error)?;
        match build.outcome.cause() {
            Some(Cause::Unsettled) => Err(Unrepeated::OtherHeaders(build.outcome.reason().into())),
            _ => Ok(Continue(build)),
        }
    })?;
    let build = match build {
        Continue(build) => build,
        Break(key) => {
            return Ok(Done {
                key,
                ..Done::default()
            });
        }
    };
    let outcome = &build.outcome;
    let key = build.built.entry().map(|entry| entry.key());
    let has_stored = key.is_some() && outcome.kind() != OutcomeKind::Hit;
    if has_stored {
        let compiled = Event::new(match is_predicted {
            true => event::Kind::CompiledAhead,
            false => event::Kind::Compiled,
        })
        .of(&recipe.name, key);
        event::record(&engine.tiers, compiled.began(started));
    }
    let done = Done {
        has_stored,
        outcome: Some(outcome.kind()),
        cause: outcome.cause().map(|cause| cause.name().into()),
        reason: outcome.reason().into(),
        logs: build.built.logs().into_iter().map(|log| log.text).collect(),
        entry: build.built.entry_path().map(text),
        build_time: started.elapsed(),
        ..Done::default()
    };
    match key {
        Some(key) => complete(worker, key, target, needs, done),
        None => Ok(done),
    }
}

/// Adds what the stored entry under `key` lacks for `needs`, and fills in the rest of `done`.
fn complete(
    worker: &Worker,
    key: Key,
    target: &Target,
    needs: &Needs,
    mut done: Done,
) -> Result<Done> {
    let (tiers, started) = (&worker.engine.tiers, Instant::now());
    let store = tiers.require_writable()?;
    // Workers that each have other launches of one program work side by side.
    let work = match needs.variants.is_empty() || !needs.shapes.is_empty() {
        true => key,
        false => Key::of(format!("{key} {:?}", needs.variants)),
    };
    let _lock = store.lock(&work, Purpose::Finish, Wait::WhileAlive);
    let removed = || Error::new(ErrorKind::Store, "its entry was removed meanwhile");
    let mut entry = tiers.nearby(key).ok_or_else(removed)?;
    let generated = worker.generate(&mut entry, target, needs);
    // What was made before a failure is kept too.
    if !matches!(generated, Ok(false)) {
        tiers.update(key, Wait::WhileAlive, |now| _ = now.merge(&entry))?;
        deliver::to_running_apps(store, target.code(), &entry);
        generated?;
        if target.has_work_for(&entry, needs) {
            let why = "the driver did not give the code, or its entry has no room for it";
            return Err(Error::new(ErrorKind::Store, why));
        }
        let made = Event::new(event::Kind::LaunchCodeMade).of(&entry.summary.name, key);
        event::record(tiers, made.began(started));
        (done.has_stored, done.finish_time) = (true, started.elapsed());
        done.entry = Some(text(store.path(Kind::Entry, &key)));
    }
    store.remove(Kind::Pending, &key)?;
    if done.has_stored {
        remote_queue::entry_grew(tiers, key);
    }
    (done.key, done.state) = (Some(key), Some(entry.summary.state));
    Ok(done)
}

fn read(archive: &OsStr) -> Result<Entry> {
    let path = Path::new(archive);
    let file = std::fs::File::open(path).map_err(|error| Error::io("read", path, error))?;
    Ok(Entry::read_any(file)?)
}

fn text(path: PathBuf) -> String {
    path.to_string_lossy().into_owned()
}
