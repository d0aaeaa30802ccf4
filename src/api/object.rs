//! Compiled objects and libraries.

use std::fmt;
use std::sync::Arc;

use crate::common::digest::Key;
use crate::common::error::{BuildLog, Error, Result};
use crate::common::outcome::Outcome;
use crate::engine::{BuildResult, BuiltProgram, Part, Target};

/// A compiled object or a library: an input to [`link`](crate::ProgramBuilder::link).
#[derive(Clone)]
pub struct Object {
    built: Arc<BuiltProgram>,
    outcome: Outcome,
}

impl Object {
    pub(super) fn new(build: BuildResult) -> Self {
        Self {
            built: build.built,
            outcome: build.outcome,
        }
    }

    /// The objects as the parts of a link for `target`. PoCL aborts on what this refuses.
    pub(super) fn parts_for(objects: &[&Self], target: &Target) -> Result<Vec<Arc<dyn Part>>> {
        if objects.is_empty() {
            return Err(Error::invalid("there is nothing to link"));
        }
        let part = |object: &&Self| {
            let (name, own) = (&object.built.request.name, &object.built.request.target);
            match own.context.raw() == target.context.raw() && own.devices == target.devices {
                true => Ok(object.built.clone() as _),
                false => Err(Error::invalid(format!(
                    "{name} was compiled for another context or other devices"
                ))),
            }
        };
        objects.iter().map(part).collect()
    }

    /// Whether it came from the cache, and if not, why.
    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }

    /// Its key, unless it bypassed the cache.
    pub fn key(&self) -> Option<Key> {
        self.built.key()
    }

    /// What the compiler said for each device.
    pub fn logs(&self) -> Vec<BuildLog> {
        self.built.logs()
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.built.request.name;
        f.debug_struct("Object")
            .field("name", name)
            .field("outcome", &self.outcome)
            .finish_non_exhaustive()
    }
}
