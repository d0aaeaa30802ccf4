//! `--check`: what each build would do, with nothing compiled, loaded or written.

use clstash::{Cache, Mode};

use super::plan::{Contexts, Task};
use super::summary::Summary;
use crate::args::Global;
use crate::built::Built;

pub fn check(tasks: &[Task], global: &Global, summary: &mut Summary) -> anyhow::Result<()> {
    let cache = match global.cache()? {
        cache if cache.mode() == clstash::Mode::ReadOnly => predicting_cache(global)?,
        cache => cache,
    };
    let mut contexts = Contexts::default();
    for task in tasks {
        let context = contexts.on(task.device_indexes())?;
        let report = match task.program.apply(cache.program(context)).predict() {
            Ok(prediction) => Built::predicted(&prediction),
            Err(error) => Built::failed(&error.into()),
        };
        summary.add(task, report)?;
    }
    Ok(())
}

/// Only a cache that could add a shape tells of one that is missing, and a refresh never hits.
pub fn predicting_cache(global: &Global) -> anyhow::Result<Cache> {
    Ok(global.cache_builder()?.mode(Mode::On).try_build()?)
}
