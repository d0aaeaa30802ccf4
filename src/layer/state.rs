//! What the Python package asks the layer.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use super::{ENGINE, forwarding_loader, loaded, other_loaders};
use crate::host::mutex::lock;

/// Until then the engine is left unmade, so that its settings can still change.
static IS_STARTED: AtomicBool = AtomicBool::new(false);

pub(super) fn note_start() {
    IS_STARTED.store(true, Ordering::Relaxed);
}

pub(super) fn describe() -> serde_json::Value {
    let is_started = IS_STARTED.load(Ordering::Relaxed);
    let counters = is_started.then(|| ENGINE.ledger.counters());
    let counters = counters.unwrap_or_default();
    let is_reached = is_started || forwarding_loader::real_library().is_some();
    let started_without = (!is_reached).then(loader_started_without_layer).flatten();
    serde_json::json!({
        "is_started": is_started,
        "started_without": started_without.as_deref().map(Path::to_string_lossy),
        "absolute_paths": absolute_paths(),
        "hits": counters.hits,
        "hits_that_compiled": counters.hits_that_compiled,
        "misses": counters.misses,
        "bypasses": counters.bypasses,
        "saved_seconds": counters.saved_time.as_secs_f64(),
        "last_miss": is_started.then(last_miss),
    })
}

fn absolute_paths() -> serde_json::Value {
    let variables = crate::store::settings::absolute_path_variables().into_iter();
    let as_text = variables.filter_map(|(name, value)| Some((name, value.into_string().ok()?)));
    as_text.collect()
}

fn last_miss() -> Option<serde_json::Value> {
    let (program, outcome) = lock(&ENGINE.ledger.last_miss).clone()?;
    Some(serde_json::json!({
        "program": program,
        "outcome": outcome.kind(),
        "cause": outcome.cause()?.name(),
        "reason": outcome.reason(),
    }))
}

/// The library that shows that it is too late to add the layer: a driver, which a loader opens as
/// it reads its layers, or a loader that takes none. The loader itself is not asked, because that
/// would start it, and then the app could no longer choose its driver or fork.
fn loader_started_without_layer() -> Option<PathBuf> {
    let is_opencl = |path: &PathBuf| {
        let defines = |symbol| {
            let definer = loaded::hold(path).and_then(|own| loaded::definer(&own, symbol));
            definer.as_ref() == Some(path)
        };
        defines(c"clGetExtensionFunctionAddress") && !defines(c"clstash_layer_state")
    };
    let mut libraries = loaded::paths().into_iter().filter(is_opencl);
    libraries.find(|path| !other_loaders::reads(path, "OPENCL_LAYERS"))
}
