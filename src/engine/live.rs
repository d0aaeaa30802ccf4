//! The programs that are still in use in this process, so that asking again loads nothing.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, Weak};

use super::built::BuiltProgram;
use super::moved_logs::have_same_paths;
use super::parts::Engine;
use super::request::{Keyed, Part, Request};
use crate::common::digest::Key;
use crate::host::mutex::lock;
use crate::opencl::Device;
use crate::recipe::options::BuildOption;

/// What makes two requests the same program: the engine, the context, the devices and the key. The
/// first two are known by their addresses, which cannot be reused while a program holds them.
type Identity = (usize, usize, Vec<Device>, Key);

static LIVE: LazyLock<Mutex<HashMap<Identity, Weak<BuiltProgram>>>> = LazyLock::new(Mutex::default);

pub(super) fn find(engine: &Engine, request: &Request, keyed: &Keyed) -> Option<Arc<BuiltProgram>> {
    let alive = lock(&LIVE)
        .get(&identity(engine, request, keyed.key()))?
        .upgrade()?;
    // A log may name the headers of the tree that it was built from.
    let has_right_logs = alive.logs.iter().all(String::is_empty)
        || have_same_paths(&alive.keyed()?.includes, &keyed.includes);
    (has_right_logs && alive.request.shapes.is_superset(&request.shapes)).then_some(alive)
}

/// Lets later requests share `built`, unless it has variables that each program must own.
pub(super) fn share(engine: &Engine, built: BuiltProgram) -> Arc<BuiltProgram> {
    let built = Arc::new(built);
    if let Some(key) = built.key().filter(|_| !may_have_globals(&built)) {
        let mut live = lock(&LIVE);
        if live.len() == live.capacity() {
            live.retain(|_, built| built.strong_count() > 0);
        }
        live.insert(
            identity(engine, &built.request, key),
            Arc::downgrade(&built),
        );
    }
    built
}

fn may_have_globals(built: &BuiltProgram) -> bool {
    let (recipe, device) = (&built.request.recipe, built.request.target.devices[0]);
    let allows_them = |option: &BuildOption| match option {
        BuildOption::Other(word) => {
            word.starts_with("-cl-std=") && !word.starts_with("-cl-std=CL1")
        }
        _ => false,
    };
    let size = built
        .loaded()
        .and_then(|own| own.global_variable_size(device));
    size.unwrap_or(0) > 0 || recipe.source().is_none() || recipe.options.iter().any(allows_them)
}

fn identity(engine: &Engine, request: &Request, key: Key) -> Identity {
    let (engine, target) = (std::ptr::from_ref(engine).addr(), &request.target);
    (
        engine,
        target.context.raw().addr(),
        target.devices.clone(),
        key,
    )
}
