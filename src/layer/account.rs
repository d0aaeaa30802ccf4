//! Telling `clstash run` what its own app did, whoever else uses the cache and whether or not the
//! cache can be written. Each process appends lines to a file that `run` made.

use std::fmt::Arguments;
use std::io::Write;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use super::ENGINE;
use crate::engine::{Build, Job};
use crate::outcome::{Outcome, OutcomeKind, Reason};

static FILE: LazyLock<Option<PathBuf>> =
    LazyLock::new(|| std::env::var_os("CLSTASH_RUN_ACCOUNT").map(PathBuf::from));

pub(super) fn loaded() {
    append(format_args!("loaded {}", env!("CARGO_PKG_VERSION")));
}

/// The outcome, the key, and the microseconds saved.
pub(super) fn built(build: &Build) {
    let (kind, key) = (build.outcome.kind(), build.built.key());
    let entry = build.built.entry().filter(|_| kind == OutcomeKind::Hit);
    let compile_time =
        entry.and_then(|entry| Duration::try_from_secs_f64(entry.summary.compile_ms / 1e3).ok());
    let saved = compile_time
        .unwrap_or_default()
        .saturating_sub(build.build_time);
    match key {
        Some(key) => append(format_args!("{kind} {key} {}", saved.as_micros())),
        None => append(format_args!("{kind}")),
    }
}

pub(super) fn failed() {
    append(format_args!("{}", OutcomeKind::Miss));
}

/// Records that `job` is left to the driver, in the cache's log as well.
pub(super) fn bypassed(job: &Job, reason: Reason) {
    ENGINE.record(job, None, &Outcome::bypass(reason), Duration::ZERO);
    append(format_args!("{}", OutcomeKind::Bypass));
}

/// The app compiled something through the library, which keeps its own account.
pub(super) fn used_library() {
    append(format_args!("library"));
}

/// The file is opened each time, because apps close descriptors that they do not know.
fn append(line: Arguments) {
    let open = |path| std::fs::File::options().append(true).open(path).ok();
    if let Some(mut file) = FILE.as_ref().and_then(open) {
        let _ = file.write_all(format!("{line}\n").as_bytes());
    }
}
