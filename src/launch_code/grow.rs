//! Adding collected files to an entry, and keeping its list of shapes true.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::driver::Launches;
use crate::entry::{Entry, EntryState};
use crate::recipe::shape::Shape;

/// A whole file of one program's, from the driver's cache.
pub(crate) struct Collected {
    /// The index of its kind of device.
    pub device: usize,
    pub name: String,
    pub bytes: Arc<Vec<u8>>,
    /// Its kernel and variant, if it is for one kind of launch.
    pub launch: Option<(String, String)>,
}

/// Adds the files that `entry` lacks. False if it had no room for one.
pub(crate) fn add_files(
    entry: &mut Entry,
    files: &[Collected],
    launches: Option<&Launches>,
) -> bool {
    let (mut room, mut has_all, mut has_added) = (entry.room(), true, false);
    for Collected {
        device,
        name,
        bytes,
        launch,
    } in files
    {
        let is_added = !entry.has_launch_file(*device, name)
            && entry.add_launch_file(*device, name, bytes.clone(), &mut room);
        let is_in = is_added || entry.has_launch_file(*device, name);
        if let (true, Some((kernel, variant)), Some(launches)) = (is_in, launch, launches) {
            add_variant(entry, launches, *device, kernel, variant);
        }
        has_all &= is_in;
        has_added |= is_added;
    }
    entry.drop_replaced();
    match launches {
        Some(launches) => update_summary(entry, launches),
        // Where code does not depend on a launch's shape, the driver's file is the final code.
        None if has_added => entry.summary.state = EntryState::Finished,
        None => {}
    }
    has_all
}

/// Notes that the entry holds this code. The generic code is for no shape, and is not listed.
pub(crate) fn add_variant(
    entry: &mut Entry,
    launches: &Launches,
    device: usize,
    kernel: &str,
    variant: &str,
) {
    if let Some(shape) = (launches.shape_of)(variant) {
        entry.summary.shapes.insert(shape);
        let kernels = entry.metadata.variants.entry(variant.into()).or_default();
        kernels.insert(format!("{device}/{kernel}"));
    }
}

/// Brings the state, the named shapes and what is wanted into line with the variants.
pub(crate) fn update_summary(entry: &mut Entry, launches: &Launches) {
    let kernels = kernel_names(entry);
    let shapes = entry.summary.shapes.iter().copied();
    let complete = shapes.filter(|shape| has_shape(entry, launches, &kernels, *shape));
    entry.metadata.named_shapes = complete.collect();
    entry.metadata.wanted = entry.lacking();
    entry.summary.state = match kernels.is_empty() || !entry.summary.shapes.is_empty() {
        true => EntryState::Finished,
        false => EntryState::GenericOnly,
    };
}

/// The first of `shapes` that some kernel lacks code for.
pub(crate) fn lacking_shape(
    entry: &Entry,
    launches: &Launches,
    shapes: &BTreeSet<Shape>,
) -> Option<Shape> {
    let kernels = shapes.first().map(|_| kernel_names(entry))?;
    let mut shapes = shapes.iter().copied();
    shapes.find(|shape| !has_shape(entry, launches, &kernels, *shape))
}

/// Notes that every kernel should have code for `shapes`, and for what the driver's variable names.
pub(crate) fn want_shapes(entry: &mut Entry, launches: &Launches, shapes: &BTreeSet<Shape>) {
    let variants = shapes.iter().flat_map(|own| (launches.variants_of)(*own));
    let variants = Vec::from_iter(variants.chain((launches.named_variants)()));
    // Most builds name no shape, and are spared parsing the list of kernels.
    let kernels = variants
        .first()
        .map_or_else(Vec::new, |_| kernel_names(entry));
    for variant in variants {
        entry.want(&variant, kernels.iter().map(String::as_str));
    }
    entry.metadata.wanted = entry.lacking();
}

fn has_shape(entry: &Entry, launches: &Launches, kernels: &[String], shape: Shape) -> bool {
    let all_have = |variant: &String| kernels.iter().all(|own| entry.has_variant(variant, own));
    (launches.variants_of)(shape).iter().all(all_have)
}

fn kernel_names(entry: &Entry) -> Vec<String> {
    let kernels = entry.kernels().unwrap_or_default().into_iter();
    kernels.map(|kernel| kernel.name).collect()
}
