//! A miss: compile, check that the inputs held still, and store the binary at once.

use std::sync::Arc;
use std::time::SystemTime;

use super::attempt::Attempt;
use super::built::{BuildResult, BuiltProgram};
use super::compile::{CompilerOutput, compile};
use super::driver_questions::check_header_names;
use super::first_entry::{add_binaries, describe, refresh_time};
use super::lookup::reason_for_miss;
use super::parts::Engine;
use super::request::Request;
use super::{live, taint};
use crate::common::digest::{Key, nonce};
use crate::common::error::{Error, Result};
use crate::common::outcome::{Cause, Outcome, Reason};
use crate::entry::{Entry, EntryState};
use crate::launch_code::load::{Loaded, load};
use crate::opencl::is_shortage;
use crate::store::folder::{Kind, Lock, Store, StoreError};
use crate::store::remote_queue;

/// A build that the compiler refused, with what the cache had made of it.
pub(crate) struct Failed {
    pub error: Error,
    pub outcome: Outcome,
}

pub(super) fn bypass(
    engine: &Arc<Engine>,
    request: &Arc<Request>,
    reason: Reason,
) -> Result<BuildResult, Failed> {
    let (outcome, began) = (Outcome::bypass(reason), SystemTime::now());
    match compile(&engine.tiers, request, None) {
        Ok(compiled) => Ok(without_key(engine, request, compiled, outcome, began)),
        Err(error) => Err(Failed { error, outcome }),
    }
}

/// A program that has nothing to do with the cache.
pub(super) fn without_key(
    engine: &Arc<Engine>,
    request: &Arc<Request>,
    compiled: CompilerOutput,
    outcome: Outcome,
    began: SystemTime,
) -> BuildResult {
    let mut built = BuiltProgram::new(engine, request, Some(compiled.handle), began);
    built.logs = compiled.logs;
    BuildResult::new(built.into(), outcome, began)
}

/// `lock` is let go if those who wait for it will find no entry.
pub(super) fn miss(
    attempt: &Attempt,
    troubles: Vec<Reason>,
    lock: &mut Option<Lock>,
) -> Result<BuildResult, Failed> {
    let (engine, request, key) = (&attempt.engine, &attempt.request, attempt.key());
    let pending = engine.tiers.local_entry(Kind::Pending, key);
    let is_outdated = troubles.iter().any(|own| own.cause == Cause::DriverChanged);
    let reason = reason_for_miss(engine, request, &attempt.keyed, troubles, pending.is_some());
    let cause = reason.cause;
    let (store, outcome) = store_for_miss(engine, reason);
    let pending = pending.filter(|_| cause != Cause::Refresh);
    let is_spoiled = store.is_some() && is_spoiled_by_storing(request);
    let known_obstacle = store.filter(|_| is_spoiled);
    if let Some(why) = known_obstacle.and_then(|store| store.read_note(&obstacle_note(key))) {
        *lock = None;
        return bypass(engine, request, Reason::new(Cause::Limit, why));
    }
    // Whoever left the pending recipe has filled the driver's cache, so this compile is quick
    // and the others need not wait for it.
    if pending.is_some() && !is_spoiled && !engine.is_worker {
        *lock = None;
    }
    // An earlier compile was disturbed, so the driver's own cache may hold wrong code.
    let is_tainted = store.is_some_and(|store| taint::is_set(store, key));
    let salt = match &pending {
        _ if is_tainted || is_spoiled => nonce(),
        Some(pending) => pending.metadata.salt.clone(),
        None if needs_fresh_salt(attempt, cause, store.is_some()) => nonce(),
        None => steady_salt(attempt),
    };
    let check = |_| {
        super::machine::check_kept_variables(&request.target)?;
        check_header_names(request, &attempt.keyed)
    };
    if let Some(Err(reason)) = store.map(check) {
        *lock = None;
        return bypass(engine, request, reason);
    }
    let headers = attempt.keyed.includes.watch(is_tainted);
    let compiled = match compile(&engine.tiers, request, Some(&salt)) {
        Ok(compiled) => compiled,
        Err(error) => return Err(Failed { error, outcome }),
    };
    if headers.was_disturbed() || !engine.key_maker.has_same_key(request, &attempt.keyed) {
        store.inspect(|store| taint::set(store, key));
        let reason = Reason::new(Cause::Unsettled, "a header changed during the compile");
        return Ok(without_key(
            engine,
            request,
            compiled,
            Outcome::bypass(reason),
            attempt.began,
        ));
    }
    let Some(store) = store else {
        return Ok(unstored(attempt, compiled, outcome));
    };

    let replaces = is_tainted || is_outdated || matches!(cause, Cause::Refresh | Cause::Refused);
    let earlier = replaces.then(|| engine.tiers.nearby(key)).flatten();
    let loads = |own: &Entry| load(own, &request.recipe, &request.target, &engine.settings).is_ok();
    if cause == Cause::Refused && !is_tainted && earlier.as_ref().is_some_and(loads) {
        let outcome = outcome.and("it loads again now, and so is kept");
        return Ok(unstored(attempt, compiled, outcome));
    }
    let mut entry = match describe(engine, request, &attempt.keyed, &compiled, &salt) {
        Ok(entry) => entry,
        Err(error) => {
            return Ok(unstored(
                attempt,
                compiled,
                not_stored(attempt, outcome, &error),
            ));
        }
    };
    let target = &request.target;
    if let Some(why) = target.code().why_unstorable(target, &entry.kernel_names()) {
        let _ = store.write(Kind::Note, &obstacle_note(key), why.as_bytes());
        let outcome = Outcome::bypass(Reason::new(Cause::Limit, why));
        return Ok(without_key(
            engine,
            request,
            compiled,
            outcome,
            attempt.began,
        ));
    }
    entry.metadata.follows_refusal = cause == Cause::Refused
        || pending
            .as_ref()
            .is_some_and(|own| own.metadata.follows_refusal);
    entry.metadata.refreshed = match replaces {
        true => refresh_time(earlier.as_ref(), cause),
        false => pending.map_or(0, |own| own.metadata.refreshed),
    };
    // No old code serves after this, but a worker makes the same launches anew.
    entry.want(earlier.iter().flat_map(Entry::launches));
    let was_evicted = cause == Cause::Removed && !replaces;
    store_entry(attempt, store, entry, compiled, outcome, was_evicted)
}

/// Adds the binaries to `entry`, stores it, and gives the program that the app launches.
fn store_entry(
    attempt: &Attempt,
    store: &Store,
    mut entry: Entry,
    compiled: CompilerOutput,
    mut outcome: Outcome,
    was_evicted: bool,
) -> Result<BuildResult, Failed> {
    let (engine, request, key) = (&attempt.engine, &attempt.request, attempt.key());
    let (program, began) = (&compiled.handle, attempt.began);
    let added = add_binaries(
        engine,
        request,
        program,
        &mut entry,
        began,
        engine.is_worker,
    );
    let mut loaded = match (added, is_spoiled_by_storing(request)) {
        (Ok(()), false) => Loaded::from(compiled.handle),
        // Nobody launches a prediction, so the spoiled program will do.
        (Ok(()), true) if request.predicted_ms.is_some() => Loaded::from(compiled.handle),
        (Err(error), false) => {
            return Ok(unstored(
                attempt,
                compiled,
                not_stored(attempt, outcome, &error),
            ));
        }
        (added, true) => {
            drop(compiled);
            // PoCL allocates 2 MiB for each program that it loads, and touches little of that. It
            // would otherwise get, and keep, pages that the compiler has just used.
            let _filled = crate::host::fill_heap_gaps(2 << 20);
            if was_evicted {
                use_steady_folders(attempt, &mut entry);
            }
            let load = |()| load(&entry, &request.recipe, &request.target, &engine.settings);
            match added.and_then(load) {
                Ok(loaded) => loaded,
                Err(error) => return compile_again_as_bypass(attempt, entry, outcome, &error),
            }
        }
    };
    let stored = match entry.summary.state {
        EntryState::Pending => (store.remove(Kind::Entry, &key).map_err(Error::from))
            .and_then(|_| engine.tiers.write(Kind::Pending, &entry).map(|()| None)),
        _ => engine
            .tiers
            .adopt(&entry)
            .map(|_| Some(store.path(Kind::Entry, &key))),
    };
    if stored.is_err()
        && entry.metadata.refreshed == 0
        && is_spoiled_by_storing(request)
        && !was_evicted
    {
        use_steady_folders(attempt, &mut entry);
        if let Ok(again) = load(&entry, &request.recipe, &request.target, &engine.settings) {
            for place in std::mem::replace(&mut loaded, again).places {
                let _ = std::fs::remove_dir_all(place.folder.root());
            }
        }
    }
    remote_queue::entry_grew(&engine.tiers, key);
    let mut built = attempt.program(Some(loaded.handle));
    built.logs = entry.metadata.logs.clone();
    let entry = match stored {
        Ok(path) => {
            taint::clear(store, key);
            built.set_entry(entry, path)
        }
        Err(error) => {
            outcome = not_stored(attempt, outcome, &error);
            built.keep_unstored(entry)
        }
    };
    let is_open = !loaded.places.is_empty();
    attempt.watch(&mut built, &entry, loaded.places, false);
    if let Some(presence) = attempt.presence.as_ref().filter(|_| is_open) {
        presence.start_runner_as_collector(engine);
    }
    Ok(BuildResult::new(live::share(engine, built), outcome, began))
}

/// Gives a new entry the same folders in the driver's cache whenever it is compiled.
///
/// Most entries get new folders, so that no old code can serve them. But a cache that is full has
/// its programs compiled at every start, and the driver's cache would then grow each time.
fn use_steady_folders(attempt: &Attempt, entry: &mut Entry) {
    let (target, salt) = (&attempt.request.target, steady_salt(attempt));
    for device in target.archive_names() {
        let name = format!("{:.16}", Key::of(format!("{salt} {device}")));
        let base = entry.binary(&device);
        if let Some(base) = base.and_then(|own| target.code().with_folder_named(own, &name)) {
            entry.set_binary(&device, base);
        }
    }
}

/// For a program that storing has spoiled, and whose entry then could not be taken or loaded.
fn compile_again_as_bypass(
    attempt: &Attempt,
    mut entry: Entry,
    outcome: Outcome,
    error: &Error,
) -> Result<BuildResult, Failed> {
    let outcome = if entry.summary.state == EntryState::Pending {
        not_stored(attempt, outcome, error)
    } else {
        // This keeps later builds from storing one refused entry after another.
        entry.metadata.follows_refusal |= !is_shortage(error);
        let _ = attempt.engine.tiers.put(&entry);
        outcome.and(format_args!("the driver refused its new entry: {error}"))
    };
    let build = bypass(
        &attempt.engine,
        &attempt.request,
        Reason::new(Cause::Refused, ""),
    );
    build.map(|build| BuildResult { outcome, ..build })
}

/// Whether taking the binary leaves the program unfit for launches, as it does on PoCL.
fn is_spoiled_by_storing(request: &Request) -> bool {
    request.recipe.is_executable() && request.target.code().spoils_programs(&request.target)
}

/// The driver's own program, with a key but no entry.
fn unstored(attempt: &Attempt, compiled: CompilerOutput, outcome: Outcome) -> BuildResult {
    let mut built = attempt.program(Some(compiled.handle));
    built.logs = compiled.logs;
    BuildResult::new(live::share(&attempt.engine, built), outcome, attempt.began)
}

pub(super) fn not_stored(attempt: &Attempt, outcome: Outcome, error: &Error) -> Outcome {
    let folder = attempt
        .engine
        .tiers
        .local()
        .map(|store| store.root().to_string_lossy());
    let warning = format_args!("{} was not stored: {error}", attempt.request.name);
    attempt
        .engine
        .reporter
        .warn(&folder.unwrap_or_default(), warning);
    outcome.and(format_args!("not stored: {error}"))
}

/// The folder to store in, if there is one, and the outcome that says so.
fn store_for_miss(engine: &Engine, reason: Reason) -> (Option<&Store>, Outcome) {
    let outcome = Outcome::miss(reason);
    let Some(store) = engine.tiers.writable() else {
        return (None, outcome.and("not stored: no folder may be written"));
    };
    match store.prepare() {
        Ok(()) => (Some(store), outcome),
        // A prewarmed folder that is read-only is still a cache, and this is a miss in it.
        Err(error @ StoreError::Io { .. }) if store.root().is_dir() => {
            engine.tiers.complain(store, &error);
            (None, outcome.and(format_args!("not stored: {error}")))
        }
        Err(error) => (None, Outcome::bypass(engine.tiers.complain(store, &error))),
    }
}

/// Whether the compile needs a random salt, to get past the driver's cache.
///
/// Mostly the salt is made from the key. But the driver's cache may hold wrong code under it: from a
/// header that was edited during an earlier compile, or from a load that failed. A build that
/// stores nothing keeps that salt, so that the driver's cache still helps it.
fn needs_fresh_salt(attempt: &Attempt, cause: Cause, will_store: bool) -> bool {
    let sees_headers = attempt.request.target.driver.cache.sees_headers;
    let hides_headers = !sees_headers && !attempt.keyed.includes.fields.is_empty();
    matches!(cause, Cause::Refresh | Cause::Refused) || (will_store && hides_headers)
}

/// A salt that stays the same for as long as all that the compiler reads does.
fn steady_salt(attempt: &Attempt) -> String {
    let built_ins = super::machine::built_ins(&attempt.engine.tiers, &attempt.request.target);
    let content = built_ins.map(|own| own.content).unwrap_or_default();
    format!("{:.16}", Key::of(format!("{} {content}", attempt.key())))
}

/// The name of the note that says why the program under `key` cannot be stored.
fn obstacle_note(key: Key) -> Key {
    Key::of(format!("no base for {key}"))
}
