//! The entry as it is straight after the compile.

use std::sync::LazyLock;
use std::time::SystemTime;

use super::compile::{CompilerOutput, compile};
use super::parts::Engine;
use super::request::{Keyed, Request};
use super::stored_recipe::stored_recipe;
use super::unrepeated::Unrepeated;
use super::{driver_file, header_tree, risk};
use crate::common::error::Result;
use crate::common::outcome::Cause;
use crate::driver::Work;
use crate::entry::{Entry, EntryState, Metadata, Summary};
use crate::opencl::Handle;

/// An entry that holds only the recipe of `request`.
pub(crate) fn recipe_only(request: &Request, keyed: &Keyed) -> Entry {
    let summary = Summary {
        name: request.name.clone(),
        state: EntryState::Pending,
        note: None,
        shapes: Default::default(),
        devices: request.target.archive_names(),
        compile_ms: 0.0,
    };
    let mut entry = Entry::new(keyed.signature.clone(), summary, Metadata::default());
    request
        .recipe
        .source()
        .inspect(|text| entry.set_source(text));
    let recipe = stored_recipe(request, keyed, &mut entry);
    entry.set_recipe(&recipe);
    entry.set_kernels(&[]);
    entry.metadata.driver = driver_file::of(&request.target);
    entry
}

/// The recipe with what the compile told of the program. It has no binaries yet.
pub(super) fn describe(
    engine: &Engine,
    request: &Request,
    keyed: &Keyed,
    compiled: &CompilerOutput,
    salt: &str,
) -> Result<Entry> {
    let mut entry = recipe_only(request, keyed);
    // A worker that is cold, or shares its CPU, takes longer than a hit saves.
    let measured_ms = compiled.time.as_micros() as f64 / 1e3;
    entry.summary.compile_ms = measured_ms.min(request.predicted_ms.unwrap_or(f64::MAX));
    (entry.metadata.logs, entry.metadata.salt) = (compiled.logs.clone(), salt.into());
    if request.recipe.is_executable() {
        let names = (engine.is_in_app() && request.target.describes_loaded_kernels())
            .then(|| compiled.handle.kernel_names());
        // An app will create its only kernel, so that compile is not wasted.
        match names.transpose()?.filter(|names| names.len() > 1) {
            Some(names) => entry.name_kernels(names),
            None => entry.set_kernels(&compiled.handle.describe_kernels()?),
        }
    }
    match &request.header_tree {
        Some(tree) => header_tree::with_apps_paths(&entry, tree),
        None => Ok(entry),
    }
}

/// Adds the binaries of `program`, whose compile started at `began`. Where asking for them would
/// keep the driver compiling, that is done only for a caller who `has_time`.
pub(super) fn add_binaries(
    engine: &Engine,
    request: &Request,
    program: &Handle,
    entry: &mut Entry,
    began: SystemTime,
    has_time: bool,
) -> Result<()> {
    let (target, recipe) = (&request.target, &request.recipe);
    entry.metadata.built_ins = super::machine::built_ins(&engine.tiers, target);
    if !recipe.is_executable() {
        return target.code().store_binaries(target, program, entry);
    }
    let work = Work {
        recipe,
        target,
        native_code: engine.settings.native_code,
        has_time,
        is_worker: engine.is_worker,
        began,
        risk: &risk::with_native_code(&engine.tiers, entry.key()),
    };
    target.code().store(&work, program, entry)
}

/// The entry of a compile with this `salt`. Nothing is looked up or stored.
pub(crate) fn fresh_entry(
    engine: &Engine,
    request: &Request,
    salt: &str,
) -> Result<Entry, Unrepeated> {
    let (began, keyed) = (SystemTime::now(), engine.key_maker.make_key(request));
    let keyed = keyed.map_err(|reason| Unrepeated::OtherHeaders(reason.text))?;
    let compiled = compile(&engine.tiers, request, Some(salt))?;
    if !engine.key_maker.has_same_key(request, &keyed) {
        let why = "a header changed during the compile";
        return Err(Unrepeated::OtherHeaders(why.into()));
    }
    let mut entry = describe(engine, request, &keyed, &compiled, salt)?;
    add_binaries(engine, request, &compiled.handle, &mut entry, began, true)?;
    Ok(entry)
}

/// The value of `refreshed` for an entry that replaces `earlier`. It must be the later one to win a
/// merge. All refreshes of one process share a time, so that a program that is built twice keeps
/// the launches of both.
pub(crate) fn refresh_time(earlier: Option<&Entry>, cause: Cause) -> u64 {
    fn now() -> u64 {
        let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        since_1970.as_millis() as u64
    }
    static FIRST: LazyLock<u64> = LazyLock::new(now);
    let before = earlier.map_or(0, |entry| entry.metadata.refreshed);
    match cause {
        Cause::Refresh if before <= *FIRST => *FIRST,
        _ => now().max(before.saturating_add(1)),
    }
}
