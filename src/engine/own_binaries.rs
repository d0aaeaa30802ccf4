//! Apps that keep binaries of their own. The driver gets such a binary as it is, and the code
//! that it then compiles is kept in an entry whose source is that binary.

#![cfg_attr(
    not(feature = "layer"),
    allow(dead_code, reason = "only the layer meets such apps")
)]

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use super::attempt::Attempt;
use super::built::{BuildResult, BuiltProgram};
use super::first_entry::{recipe_only, refresh_time};
use super::lookup::refresh;
use super::miss::not_stored;
use super::missing_code::Waits;
use super::parts::Engine;
use super::request::{Keyed, Part, Request};
use super::suspects;
use crate::common::digest::{Digest, Key};
use crate::common::error::{Error, ErrorKind, Result};
use crate::common::outcome::{Cause, Outcome, OutcomeKind, Reason};
use crate::driver::{Target, bases};
use crate::entry::{Entry, EntryState};
use crate::launch_code::load::restore_all;
use crate::launch_code::place::{self, Place};
use crate::recipe::Input;
use crate::store::folder::{Kind, Wait};
use crate::store::remote_queue;
use crate::store::settings::Mode;
use crate::store::tiers::{Found, Reach};

/// The name of a program whose binary came from no source that the cache has seen.
pub const NAMELESS_BINARY: &str = "binary";

/// A build of the app's binaries that the driver is about to make, with its code restored.
pub(crate) struct Prepared {
    attempt: Attempt,
    found: Found,
    is_new: bool,
    outcome: Outcome,
    places: Vec<Place>,
}

/// Restores the code of `binaries`, one for each kind of device. `None` for a bypass.
pub(crate) fn prepare(
    engine: &Arc<Engine>,
    mut request: Request,
    binaries: &[&[u8]],
) -> Option<Prepared> {
    let (began, digest) = (SystemTime::now(), digest_of(binaries));
    request.recipe.input = Input::Binaries(digest);
    let (target, native_code) = (&request.target, engine.settings.native_code);
    let has_folder = |(index, own): (usize, &&[u8])| target.code_folder(index, own).is_some();
    let may_get_code = target.code().is_collectable() || native_code;
    let keyed = match may_get_code && binaries.iter().enumerate().all(has_folder) {
        true => engine.key_maker.make_key(&request),
        false => Err(Reason::new(
            Cause::OwnBinaries,
            "the app gave its own binaries",
        )),
    };
    let keyed = keyed
        .map_err(|why| engine.record_bypass(&request, why))
        .ok()?;
    let mut attempt = Attempt::new(engine, &Arc::new(request), keyed, began);
    suspects::check_before_load(&attempt);
    let reads = engine.settings.mode != Mode::Refresh;
    let found = reads.then(|| engine.tiers.find(attempt.key(), Reach::RemoteToo, Ok).ok());
    let is_new = !matches!(found, Some(Some(_)));
    let (found, mut outcome) = match found.flatten() {
        Some(found) => {
            let reason = format!("the app's own binary, with code from {}", found.place);
            (found, Outcome::hit(reason))
        }
        None => first_load(&attempt, binaries, digest),
    };
    Arc::get_mut(&mut attempt.request)?
        .name
        .clone_from(&found.entry.summary.name);
    let target = &attempt.request.target;
    if let Some(remark) = target.code().remark(&found.entry, target, native_code) {
        outcome = outcome.and(remark);
    }
    let places = restore_all(&found.entry, target, binaries, engine.reporter);
    Some(Prepared {
        attempt,
        found,
        is_new,
        outcome,
        places,
    })
}

/// A new entry for binaries that have none, or whose entry a refresh replaces.
fn first_load(attempt: &Attempt, binaries: &[&[u8]], digest: Digest) -> (Found, Outcome) {
    let (engine, target) = (&attempt.engine, &attempt.request.target);
    let mut entry = new_entry(&attempt.request, &attempt.keyed, binaries);
    let outcome = if engine.settings.mode == Mode::Refresh {
        let earlier = engine.tiers.nearby(attempt.key());
        entry.metadata.refreshed = refresh_time(earlier.as_ref(), Cause::Refresh);
        // A source build would get past the driver's cache with a salt, but a binary takes none.
        for place in restore_all(&entry, target, binaries, engine.reporter) {
            let folder = place.folder;
            folder
                .list()
                .iter()
                .for_each(|name| _ = std::fs::remove_file(folder.path_of(name)));
        }
        Outcome::miss(refresh())
    } else if let Some(origin) = origin_of(engine, digest, &attempt.keyed) {
        entry.summary.name = format!("{} (binary)", origin.summary.name);
        entry.take_launch_code(&origin);
        entry.metadata.origins = origin.metadata.origins;
        Outcome::hit("the app's own binary, with the code of its source")
    } else {
        Outcome::miss(Reason::new(
            Cause::OwnBinaries,
            "first load of the app's own binary",
        ))
    };
    let (path, place) = Default::default();
    (Found { entry, path, place }, outcome)
}

impl Prepared {
    /// Stores and watches the program, once the driver has built it. `kernel_names` lists its
    /// kernels, and is `None` if the driver refused it.
    pub fn adopt(
        self,
        kernel_names: Option<impl FnOnce() -> Vec<String>>,
        started: Instant,
    ) -> Option<Arc<BuiltProgram>> {
        let Self {
            attempt,
            mut found,
            is_new,
            mut outcome,
            places,
        } = self;
        let (engine, key) = (&attempt.engine, attempt.key());
        let Some(kernel_names) = kernel_names else {
            let why = "the driver refused the app's own binaries";
            engine.record_bypass(&attempt.request, Reason::new(Cause::OwnBinaries, why));
            return None;
        };
        if let Some(store) = engine.tiers.writable().filter(|_| is_new) {
            found.entry.name_kernels(kernel_names());
            match engine.tiers.put(&found.entry) {
                Ok(_) => found.path = Some(store.path(Kind::Entry, &key)),
                Err(error) => outcome = not_stored(&attempt, outcome, &error),
            }
        }
        remote_queue::entry_used(&engine.tiers, key, Some(&found.entry));
        let mut built = attempt.program(None);
        let entry = built.set_entry(found.entry, found.path);
        attempt.watch(
            &mut built,
            &entry,
            places,
            outcome.kind() == OutcomeKind::Hit,
        );
        if let Err(error) = built.add_missing_code(Default::default(), Waits::No) {
            built.warn_unfinished(&error);
        }
        let build = BuildResult::new(built.into(), outcome, attempt.began);
        Some(engine.record(build, started).built)
    }
}

/// The entry that the binaries of `earlier` get on `target`, and whether it is new. Only a worker
/// may call this, since a driver can crash on the binary of another.
pub(crate) fn move_to(engine: &Engine, earlier: &Entry, target: &Target) -> Result<(Entry, bool)> {
    let unfit = |why: &dyn std::fmt::Display| {
        let message = format!("it is an app's own binary, which this driver cannot take: {why}");
        Error::new(ErrorKind::NoDevice, message)
    };
    let binaries = bases(earlier, target).map_err(|error| unfit(&error))?;
    let mut recipe = earlier.recipe()?.load(earlier)?;
    recipe.input = Input::Binaries(digest_of(&binaries));
    let request = Request::new(earlier.summary.name.clone(), recipe, target.clone());
    let keyed = engine
        .key_maker
        .make_key(&request)
        .map_err(|why| unfit(&why.text))?;
    if let Some(entry) = engine.tiers.nearby(keyed.key()) {
        return Ok((entry, false));
    }
    let program = target
        .load(&request.recipe, &binaries)
        .map_err(|error| unfit(&error))?;
    let mut entry = new_entry(&request, &keyed, &binaries);
    entry.name_kernels(program.kernel_names()?);
    engine.tiers.put(&entry)?;
    Ok((entry, true))
}

/// Notes that the app has been given `binaries` of `built`, one for each device. When it comes
/// back with them, they can then have the code that it goes on to launch from the source.
pub(crate) fn note_handed_out(
    engine: &Engine,
    built: &BuiltProgram,
    binaries: &[Vec<u8>],
) -> Option<()> {
    let (store, entry, target) = (
        engine.tiers.writable()?,
        built.entry()?,
        &built.request.target,
    );
    let binaries = target.by_kind(binaries.iter().map(Vec::as_slice));
    built
        .request
        .recipe
        .is_executable()
        .then(|| target.code_folder(0, binaries[0]))??;
    let (note, text) = (origin_note(digest_of(&binaries)), origin_text(&entry));
    if read_note(engine, note).as_ref() == Some(&text) {
        return Some(());
    }
    store.write(Kind::Note, &note, text.as_bytes()).ok()?;
    // Native code serves only our own loads. An app's load needs the driver's files.
    if entry.has_limits() {
        let mut found = place::Found::default();
        for mut place in restore_all(&entry, target, &binaries, engine.reporter) {
            place.look(built.began, &mut found);
        }
        let add = |entry: &mut Entry| _ = entry.add_launch_files(&found.files);
        engine
            .tiers
            .update(built.key()?, Wait::WhileAlive, add)
            .ok()?;
    }
    Some(())
}

/// The entry that the app got these binaries from, if that entry is still the same.
fn origin_of(engine: &Engine, digest: Digest, keyed: &Keyed) -> Option<Entry> {
    let text = read_note(engine, origin_note(digest))?;
    let origin = engine.tiers.nearby(text.split(' ').next()?.parse().ok()?)?;
    let is_for_here = origin.signature.machine() == keyed.signature.machine();
    (is_for_here && origin_text(&origin) == text).then_some(origin)
}

fn read_note(engine: &Engine, note: Key) -> Option<String> {
    engine
        .tiers
        .folders()
        .find_map(|store| store.read_note(&note))
}

fn digest_of(binaries: &[&[u8]]) -> Digest {
    Digest::of(Vec::from_iter(
        binaries.iter().flat_map(|own| Digest::of(own).0),
    ))
}

fn origin_note(digest: Digest) -> Key {
    Key::of(format!("origin of binaries {digest}"))
}

fn origin_text(entry: &Entry) -> String {
    format!("{} {}", entry.key(), entry.metadata.refreshed)
}

fn new_entry(request: &Request, keyed: &Keyed, binaries: &[&[u8]]) -> Entry {
    let mut entry = recipe_only(request, keyed);
    entry.summary.state = EntryState::Finished;
    for (name, binary) in request.target.archive_names().iter().zip(binaries) {
        entry.set_binary(name, binary.to_vec());
    }
    entry
}
