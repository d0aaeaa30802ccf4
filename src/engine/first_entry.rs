//! The entry as it is straight after the compile.

use super::compile::CompilerOutput;
use super::request::{Keyed, Request};
use crate::common::error::Result;
use crate::driver::Target;
use crate::driver::{FinalCode, Launches};
use crate::entry::{Entry, EntryState, Metadata, StoredRecipe, Summary};
use crate::key::includes::Place;
use crate::launch_code::{grow, load};
use crate::recipe::Input;

/// Makes the entry of a program that has just been compiled. It has no binaries yet if asking for
/// them would make the driver compile.
pub(super) fn first_entry(
    request: &Request,
    keyed: &Keyed,
    compiled: &CompilerOutput,
    metadata: Metadata,
) -> Result<Entry> {
    let (target, handle) = (&request.target, &compiled.handle);
    let is_executable = request.recipe.is_executable();
    let state = match target.driver.final_code {
        FinalCode::AfterLaunches(_) if is_executable => EntryState::Pending,
        FinalCode::FromJit(_) if is_executable => EntryState::Unfinished,
        _ => EntryState::Finished,
    };
    let summary = Summary {
        name: request.name.clone(),
        state,
        note: None,
        shapes: Default::default(),
        devices: target.archive_names(),
        compile_ms: compiled.time.as_micros() as f64 / 1e3,
    };
    let metadata = Metadata {
        logs: compiled.logs.clone(),
        ..metadata
    };
    let mut entry = Entry::new(keyed.signature.clone(), summary, metadata);
    request
        .recipe
        .source()
        .inspect(|text| entry.set_source(text));
    let recipe = stored_recipe(request, keyed, &mut entry);
    entry.set_recipe(&recipe);
    let kernels = is_executable.then(|| handle.describe_kernels());
    entry.set_kernels(&kernels.transpose()?.unwrap_or_default());
    if state == EntryState::Unfinished {
        let devices = target.by_kind(target.devices.iter().copied()).into_iter();
        let limits = devices.map(|device| handle.kernel_limits(device));
        entry.set_limits(&limits.collect::<Result<Vec<_>>>()?);
    }
    if state != EntryState::Pending {
        let binaries = target.by_kind(handle.binaries(&target.devices)?);
        for (name, binary) in target.archive_names().iter().zip(binaries) {
            entry.set_binary(name, binary);
        }
    }
    Ok(entry)
}

/// Passes on to `entry` the shapes of the `earlier` one that it replaces, as wanted. If it
/// `keeps_code`, the old files serve those shapes until they are made again.
pub(super) fn carry_over(
    earlier: &Entry,
    entry: &mut Entry,
    target: &Target,
    launches: &Launches,
    keeps_code: bool,
) {
    entry.metadata.wanted = earlier.lacking();
    entry.want_again(&earlier.metadata.variants);
    if !keeps_code || entry.summary.state == EntryState::Pending {
        return;
    }
    for (index, base) in load::bases(earlier, target)
        .into_iter()
        .flatten()
        .enumerate()
    {
        let is_for_a_shape =
            |name: &str| name.split('/').nth(1).and_then(launches.shape_of).is_some();
        let files = load::files(earlier, target, index, base).into_iter();
        for (name, bytes) in files.filter(|(name, _)| is_for_a_shape(name)) {
            entry.carry_over(index, name, bytes);
        }
    }
    entry.summary.shapes.extend(&earlier.summary.shapes);
    entry.metadata.origins.clone_from(&earlier.metadata.origins);
    grow::update_summary(entry, launches);
}

/// Describes `request`, adding its source, headers and objects to `entry`.
pub(super) fn stored_recipe(request: &Request, keyed: &Keyed, entry: &mut Entry) -> StoredRecipe {
    let mut stored = StoredRecipe {
        name: request.name.clone(),
        step: request.recipe.step,
        options: request.recipe.options.clone(),
        typed: request.recipe.typed.clone(),
        working_dir: std::env::current_dir()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned(),
        program_digest: keyed.signature.program_digest(),
        source: request.recipe.source().map(|text| entry.add_file(text)),
        il: None,
        constants: Default::default(),
        embedded: Default::default(),
        files: Default::default(),
        parts: Vec::new(),
    };
    if let Input::Il { module, constants } = &request.recipe.input {
        (stored.il, stored.constants) = (Some(entry.add_file(module)), constants.clone());
    }
    for header in &keyed.includes.headers {
        let member = entry.add_file(&header.bytes);
        match &header.place {
            Place::Embedded(name) => stored.embedded.insert(name.clone(), member),
            Place::File(path) => stored
                .files
                .insert(path.to_string_lossy().into_owned(), member),
        };
    }
    let parts = request
        .parts
        .iter()
        .filter_map(|part| Some(stored_recipe(part.request(), part.keyed()?, entry)));
    stored.parts = parts.collect();
    stored
}
