//! The loader's layers that lie between us and the driver.
//!
//! They are found in memory, so it does not matter which variable or file named them.

use std::path::PathBuf;

use super::object::{Image, find_loaded};
use crate::opencl::{Api, HARMLESS_LAYER_MARK, calls_that_make_programs};

/// A layer that our calls pass through, and that could change what is compiled.
pub(crate) fn layer_beneath(api: Api) -> Option<PathBuf> {
    let is_layer = |image: &Image| image.exports("clGetLayerInfo");
    let is_suspect = |image: &Image| {
        let mut last_parts = image
            .path
            .iter()
            .rev()
            .take(2)
            .map(|part| part.to_string_lossy());
        let is_ours =
            last_parts.any(|part| part.contains("clstash_layer") || part == "clstash-loader");
        is_layer(image) && !is_ours && !image.exports(&HARMLESS_LAYER_MARK.to_string_lossy())
    };
    // As a layer we are handed the next one's functions, which shows who takes part in a build.
    // Layers above us are no concern: what they change is in the call that we get.
    if let Api::Table(next) = api {
        let calls = calls_that_make_programs(next);
        let takes_part = |image: &Image| calls.iter().flatten().any(|call| image.contains(*call));
        find_loaded(|image| takes_part(image) && is_layer(image))?;
        if let Some(nearest) = find_loaded(|image| takes_part(image) && is_suspect(image)) {
            return Some(nearest.path);
        }
    }
    find_loaded(is_suspect).map(|layer| layer.path)
}
