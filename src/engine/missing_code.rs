//! Turning what an app's entry lacks into a job. The driver says what that is, and
//! `CLSTASH_FINISH` says who waits for it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use super::parts::Engine;
use super::presence::Presence;
use super::request::Request;
use crate::common::error::{Error, ErrorKind, Result};
use crate::driver::{Driver, Needs};
use crate::entry::{Entry, EntryState};
use crate::event::{self, Event, Kind, run_folder};
use crate::queue::{Job, NO_COMMAND, Start, Surroundings, Task};
use crate::recipe::shape::Shape;
use crate::store::settings::Finishing;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Waits {
    Yes,
    No,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Progress {
    NothingToDo,
    Queued,
    /// It is queued, and dropping the program waits for it.
    AwaitedAtDrop,
    Made,
}

/// Has a worker make what `entry` lacks for the shapes of `request` and the `created` kernels.
pub(super) fn add(
    engine: &Arc<Engine>,
    request: &Request,
    entry: &Entry,
    created: BTreeSet<String>,
    waits: Waits,
) -> Result<Progress> {
    let (target, key) = (&request.target, entry.key());
    let mut needs = Needs {
        shapes: request.shapes.clone(),
        all_kernels: waits == Waits::Yes && created.is_empty(),
        created,
        native_code: engine.settings.native_code,
        ..Needs::default()
    };
    if engine.is_worker || engine.tiers.writable().is_none() || !target.has_work_for(entry, &needs)
    {
        return Ok(Progress::NothingToDo);
    }
    // Some of the answer comes from this process's variables, which a worker does without.
    needs.variants = target.code().lacking(entry, target, &needs);
    let job = job_for(target.driver, entry, needs);
    let is_recipe_only = entry.summary.state == EntryState::Pending;
    // The rest is a bonus, whose lack is no reason for an error.
    let promised = match lacking_shape(request, entry) {
        Some(shape) => Some(format!("it has no code for shape {shape}")),
        None => is_recipe_only.then(|| "it has no binary yet".into()),
    };
    // A worker cannot see the bundles in this process's memory.
    if !is_recipe_only && !engine.settings.bundles.is_empty() {
        engine.tiers.put(entry)?;
    }
    let (finishing, has_command) = (engine.settings.finishing, engine.queue.has_command());
    if waits == Waits::Yes && has_command {
        let started = Instant::now();
        let made = engine.queue.run(key, job, || {
            Presence::of(engine)
                .iter()
                .for_each(|own| own.note_served(engine))
        });
        let waited = Event::new(Kind::Waited)
            .of(&request.name, key)
            .began(started);
        event::record(&engine.tiers, waited);
        return made.map(|()| Progress::Made);
    }
    if has_command && finishing != Finishing::Later {
        // A plain binary should hold all the app's launches, and a GPU's memory is the app's.
        let after_app = is_recipe_only || target.kinds.iter().any(|kind| !kind.is_cpu());
        start_behind(engine, entry, job, after_app)?;
    } else if promised.is_some()
        || finishing == Finishing::Later
        || !entry.metadata.wanted.is_empty()
    {
        engine.queue.add(key, job, Start::OnRequest)?;
    }
    match promised {
        Some(lack) if waits == Waits::Yes => Err(Error::new(
            ErrorKind::Store,
            format!("{lack}, and {NO_COMMAND}"),
        )),
        // `clstash run` waits in the app's place.
        Some(_) if finishing == Finishing::OnDrop && run_folder::current().is_none() => {
            Ok(Progress::AwaitedAtDrop)
        }
        _ => Ok(Progress::Queued),
    }
}

/// Has a worker make the launches that `entry` lists as wanted. It calls no driver.
pub(super) fn add_wanted(engine: &Arc<Engine>, driver: &Driver, entry: &Entry) {
    if entry.metadata.wanted.is_empty() {
        return;
    }
    let needs = Needs {
        variants: entry.metadata.wanted.clone(),
        native_code: engine.settings.native_code,
        ..Needs::default()
    };
    let job = job_for(driver, entry, needs);
    if engine.settings.finishing != Finishing::Later && engine.queue.has_command() {
        let _ = start_behind(engine, entry, job, false);
    } else {
        let _ = engine.queue.add(entry.key(), job, Start::OnRequest);
    }
}

/// The first shape that `request` names, and that some kernel of `entry` has no code for.
pub(super) fn lacking_shape(request: &Request, entry: &Entry) -> Option<Shape> {
    let (target, mut shapes) = (&request.target, request.shapes.iter().copied().peekable());
    let mut entry = shapes.peek().map(|_| entry.clone())?;
    entry.metadata.wanted.clear();
    let lacking = |shape: Option<Shape>| {
        let shapes = shape.into_iter().collect();
        let needs = Needs {
            shapes,
            ..Needs::default()
        };
        target.code().lacking(&entry, target, &needs)
    };
    let anyway = lacking(None);
    shapes.find(|shape| lacking(Some(*shape)) != anyway)
}

pub(super) fn job_for(driver: &Driver, entry: &Entry, needs: Needs) -> Job {
    let mut surroundings = Surroundings::here(Some(driver));
    // A second compile with the same salt finds the app's launches in the driver's cache.
    surroundings.shares_driver_cache = entry.summary.state == EntryState::Pending;
    Job {
        name: entry.summary.name.clone(),
        task: Task::Complete(entry.key()),
        needs,
        surroundings,
    }
}

/// Queues `job` and starts the runner, unless that very job has failed lately.
fn start_behind(engine: &Arc<Engine>, entry: &Entry, job: Job, after_app: bool) -> Result<()> {
    if let Some(why) = engine.queue.failure_of(entry.key(), &job) {
        let why = format!("{why}; `clstash finish {:.12}` tries again", entry.key());
        return Err(Error::new(ErrorKind::Store, why));
    }
    match Presence::of(engine).filter(|own| own.has_file()) {
        Some(presence) => presence.queue(engine, entry.key(), job, after_app),
        // Where files cannot be locked, no runner can run.
        None => engine
            .queue
            .add(entry.key(), job, Start::OnRequest)
            .map(drop),
    }
}
