//! What a worker keeps from one job to the next, and the one way in which it adds code.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use super::targets::Targets;
use crate::common::error::Result;
use crate::driver::{Needs, Target, Work};
use crate::engine::{Engine, risk};
use crate::entry::Entry;

pub(super) struct Worker {
    pub engine: Arc<Engine>,
    /// A folder that is this worker's alone.
    pub scratch: PathBuf,
    pub targets: Targets,
}

impl Worker {
    /// Adds to `entry`, in memory, what it lacks for `needs`. Says whether it lacked anything.
    pub fn generate(&self, entry: &mut Entry, target: &Target, needs: &Needs) -> Result<bool> {
        let lacking = target.code().lacking(entry, target, needs);
        if lacking.is_empty() {
            return Ok(false);
        }
        // This code comes from the stored binary, so the headers may be gone.
        let work = Work {
            recipe: &entry.recipe()?.load(entry)?,
            target,
            native_code: needs.native_code,
            has_time: true,
            is_worker: true,
            began: SystemTime::now(),
            risk: &risk::with_native_code(&self.engine.tiers, entry.key()),
        };
        target
            .code()
            .generate(&work, entry, &lacking)
            .map(|()| true)
    }
}
