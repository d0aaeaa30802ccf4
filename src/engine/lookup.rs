//! Looking for a program: among those alive in this process, then in the tiers.

use std::sync::Arc;

use super::attempt::Attempt;
use super::built::BuildResult;
use super::live;
use super::machine::check_built_ins;
use super::missing_code::lacking_shape;
use super::moved_logs::logs_for;
use super::parts::Engine;
use super::read_ahead::{self, Batch, Ready};
use super::request::{Keyed, Request};
use crate::common::digest::Key;
use crate::common::error::Result;
use crate::common::outcome::{Cause, Outcome, Reason};
use crate::entry::{Entry, EntryState};
use crate::launch_code::load::{Loaded, load};
use crate::opencl::is_shortage;
use crate::queue::NO_COMMAND;
use crate::queue::running::Line;
use crate::store::folder::Kind;
use crate::store::remote_queue;
use crate::store::settings::Mode;
use crate::store::tiers::{Found, Reach, Texts};

pub(super) enum Lookup {
    /// A hit, or a miss that has only named shapes to add.
    Found(BuildResult),
    /// With what was wrong in each place that should have had an entry.
    Miss(Vec<Reason>),
    Bypass(Reason),
}

/// What becomes of an entry that lacks a shape which the request names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shapes {
    Required,
    ToBeAdded,
}

pub(super) fn look_up(attempt: &Attempt, reach: Reach, shapes: Shapes) -> Lookup {
    let (engine, request) = (&attempt.engine, &attempt.request);
    if engine.settings.mode == Mode::Refresh {
        return Lookup::Miss(vec![refresh()]);
    }
    if let Some(built) = live::find(engine, request, &attempt.keyed) {
        let outcome = Outcome::hit("already built in this process");
        let mut build = BuildResult::new(built, outcome, attempt.began);
        build.request = request.clone();
        return Lookup::Found(build);
    }
    if let Some((Ready { found, loaded, .. }, batch)) = loaded_ahead(attempt)
        && check_built_ins(&engine.tiers, &request.target, &found.entry).is_ok()
        && check_shapes(engine, request, &found.entry).is_ok()
    {
        return Lookup::Found(serve(attempt, found, Some(loaded), None, Some(batch)));
    }
    // Set if storing another entry would not help, or would destroy a sound one.
    let mut why_bypass = None;
    let found = engine.tiers.find(attempt.key(), reach, |found| {
        check_built_ins(&engine.tiers, &request.target, &found.entry)?;
        let lack = match check_shapes(engine, request, &found.entry) {
            Err(lack) if shapes == Shapes::Required => return Err(lack),
            checked => checked.err(),
        };
        // An object is loaded only if a link needs it, which a link that hits does not.
        let loaded = request
            .recipe
            .is_executable()
            .then(|| load_watched(attempt, &found.entry));
        let loaded = loaded.transpose().map_err(|error| {
            let refusal = format!("the driver refused the entry in {}: {error}", found.place);
            if is_shortage(&error) {
                why_bypass = Some(format!("{refusal}; that may pass, so the entry is kept"));
            } else if found.entry.metadata.follows_refusal {
                let why = "it had refused the one before, so no other is stored";
                why_bypass = Some(format!("{refusal}; {why}"));
            }
            Reason::new(Cause::Refused, refusal)
        })?;
        Ok(serve(attempt, found, loaded, lack, None))
    });
    match (found, why_bypass) {
        (Ok(build), _) => Lookup::Found(build),
        (Err(_), Some(why)) => Lookup::Bypass(Reason::new(Cause::Refused, why)),
        (Err(troubles), None) => Lookup::Miss(troubles),
    }
}

fn loaded_ahead(attempt: &Attempt) -> Option<(Ready, Arc<Batch>)> {
    let presence = attempt.presence.clone();
    let watch = move |key, load: &mut dyn FnMut()| match &presence {
        // An entry under suspicion must be checked before it is loaded.
        Some(own) if own.is_suspect(key) => {}
        Some(own) => {
            own.append(&Line::Loading(key));
            load();
            own.append(&Line::Survived(key));
        }
        None => load(),
    };
    let asked = (&*attempt.request, &*attempt.keyed);
    read_ahead::take(&attempt.engine, asked, Arc::new(watch))
}

/// Loads `entry` in such a way that a later process can tell if this one died of it.
fn load_watched(attempt: &Attempt, entry: &Entry) -> Result<Loaded> {
    let (request, settings) = (&attempt.request, &attempt.engine.settings);
    attempt.tell(Line::Loading(attempt.key()));
    let loaded = load(entry, &request.recipe, &request.target, settings);
    loaded.inspect_err(|_| attempt.tell(Line::Survived(attempt.key())))
}

/// Makes a program of what was found, and watches for what the driver compiles all the same.
fn serve(
    attempt: &Attempt,
    found: Found,
    loaded: Option<Loaded>,
    lack: Option<Reason>,
    batch: Option<Arc<Batch>>,
) -> BuildResult {
    let (engine, is_hit) = (&attempt.engine, lack.is_none());
    let outcome = lack.map_or_else(|| hit(engine, &attempt.request, &found), Outcome::miss);
    remote_queue::entry_used(&engine.tiers, attempt.key(), Some(&found.entry));
    let (handle, places) = loaded.map(|own| (own.handle, own.places)).unzip();
    let mut built = attempt.program(handle);
    built.began = batch.as_ref().map_or(attempt.began, |own| own.began);
    (built.is_hit, built.batch) = (true, batch);
    built.logs = logs_for(&found.entry, &attempt.keyed.includes);
    let entry = built.set_entry(found.entry, found.path);
    attempt.watch(&mut built, &entry, places.unwrap_or_default(), is_hit);
    BuildResult::new(live::share(engine, built), outcome, attempt.began)
}

pub(super) fn predict(engine: &Engine, request: &Request) -> (Outcome, Option<Key>, Option<Found>) {
    let keyed = match engine.key_maker.make_key(request) {
        Ok(keyed) => keyed,
        Err(reason) => return (Outcome::bypass(reason), None, None),
    };
    let accept = |found: Found| {
        check_built_ins(&engine.tiers, &request.target, &found.entry)?;
        check_shapes(engine, request, &found.entry).map(|()| found)
    };
    let found = match engine.settings.mode {
        Mode::Refresh => Err(vec![refresh()]),
        _ => engine.tiers.find(keyed.key(), Reach::ThisMachine, accept),
    };
    match found {
        Ok(found) => (hit(engine, request, &found), Some(keyed.key()), Some(found)),
        Err(troubles) => {
            let pending = engine.tiers.local_entry(Kind::Pending, keyed.key());
            let reason = reason_for_miss(engine, request, &keyed, troubles, pending.is_some());
            (Outcome::miss(reason), Some(keyed.key()), None)
        }
    }
}

pub(super) fn reason_for_miss(
    engine: &Engine,
    request: &Request,
    keyed: &Keyed,
    troubles: Vec<Reason>,
    is_pending: bool,
) -> Reason {
    // If an entry was found and was unfit, that is the reason. Trouble with a whole tier, such
    // as an unreadable folder, is only added as a remark.
    let (mut reasons, remarks): (Vec<_>, Vec<_>) = troubles
        .into_iter()
        .partition(|trouble| trouble.cause != Cause::NoFolder);
    if reasons.is_empty() {
        reasons.push(match is_pending {
            true => Reason::new(
                Cause::Unfinished,
                "an earlier build has not been finished yet; `clstash finish` does that",
            ),
            false => {
                let texts = Texts {
                    source: request.recipe.source(),
                    headers: keyed.includes.headers(),
                };
                (engine.tiers).explain_miss(&request.name, &keyed.signature, &texts)
            }
        });
    }
    let texts = reasons.iter().chain(&remarks).map(|own| own.text.as_str());
    Reason::new(reasons[0].cause, Vec::from_iter(texts).join("; "))
}

/// A hit, with what it still leaves to compile.
fn hit(engine: &Engine, request: &Request, found: &Found) -> Outcome {
    let (outcome, target) = (
        Outcome::hit(format!("found in {}", found.place)),
        &request.target,
    );
    if let Some(shape) = lacking_shape(request, &found.entry) {
        let mut remark = format!("the entry lacks code for shape {shape}");
        if engine.tiers.writable().is_some() {
            remark += &format!(", and {NO_COMMAND}");
            (engine.reporter).warn(NO_COMMAND, format_args!("{}: {remark}", request.name));
        }
        return outcome.and(remark);
    }
    let (summary, native_code) = (&found.entry.summary, engine.settings.native_code);
    let remark = target.code().remark(&found.entry, target, native_code);
    match (remark.or(summary.note.clone()), summary.state) {
        (Some(remark), _) => outcome.and(remark),
        (None, EntryState::Finished) => outcome,
        (None, state) => outcome.and(format_args!("the entry is {state}")),
    }
}

/// Fails if `entry` lacks a shape that the request names. Only a worker can make one, so without
/// the command no shape is required.
fn check_shapes(engine: &Engine, request: &Request, entry: &Entry) -> Result<(), Reason> {
    let can_add = || engine.tiers.writable().is_some() && engine.queue.has_command();
    match lacking_shape(request, entry).filter(|_| engine.is_worker || can_add()) {
        Some(shape) => {
            let text = format!("the entry lacks code for shape {shape}");
            Err(Reason::new(Cause::Unfinished, text))
        }
        None => Ok(()),
    }
}

pub(super) fn refresh() -> Reason {
    Reason::new(Cause::Refresh, "a fresh compile was asked for")
}
