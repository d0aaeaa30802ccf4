//! The entry as it is straight after the compile.

use super::compile::CompilerOutput;
use super::request::{Keyed, Request};
use super::stored_recipe::stored_recipe;
use crate::common::error::Result;
use crate::driver::Target;
use crate::driver::{FinalCode, Launches};
use crate::entry::{Entry, EntryState, Metadata, Summary};
use crate::launch_code::{grow, load};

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
        driver: super::driver_file::of(target),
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
