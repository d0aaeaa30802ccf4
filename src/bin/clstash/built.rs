//! What became of one program, as `build` and `prewarm` report it.

use std::path::Path;

use clstash::plumbing::Done;
use clstash::{BuildLog, EntryState, Key, Outcome, OutcomeKind, Prediction, Program};
use serde::{Serialize, Serializer};

use crate::output::{self, clean, milliseconds};

#[derive(Default, Serialize)]
pub struct Built {
    /// `None` if it came to no program, which JSON calls `error`.
    #[serde(serialize_with = "outcome_or_error")]
    pub outcome: Option<OutcomeKind>,
    pub reason: String,
    pub cause: Option<String>,
    pub key: Option<Key>,
    pub entry: Option<String>,
    pub state: Option<EntryState>,
    pub log: String,
    pub build_ms: f64,
    pub finish_ms: f64,
    /// Why it failed, if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Built {
    pub fn here(program: &Program) -> Self {
        Self {
            key: program.key(),
            state: program.entry_state(),
            log: joined(&program.logs()),
            build_ms: milliseconds(program.build_time()),
            finish_ms: milliseconds(program.finish_time()),
            ..Self::of(program.outcome(), program.entry_path().as_deref())
        }
    }

    pub fn in_worker(done: Done) -> Self {
        let mut logs = done.logs;
        logs.dedup();
        Self {
            outcome: done.outcome,
            reason: done.reason,
            cause: done.cause,
            key: done.key,
            entry: done.entry,
            state: done.state,
            log: logs.join("\n"),
            build_ms: milliseconds(done.build_time),
            finish_ms: milliseconds(done.finish_time),
            error: None,
        }
    }

    pub fn predicted(prediction: &Prediction) -> Self {
        let outcome = &prediction.outcome;
        Self {
            key: prediction.key,
            state: prediction.entry_state,
            error: (outcome.kind() != OutcomeKind::Hit).then(|| format!("would {outcome}")),
            ..Self::of(outcome, prediction.entry_path.as_deref())
        }
    }

    pub fn failed(error: &anyhow::Error) -> Self {
        let logs = error.downcast_ref().map(clstash::Error::logs);
        let error = format!("{error:#}");
        Self {
            reason: error.lines().next().unwrap_or_default().to_owned(),
            log: joined(logs.unwrap_or_default()),
            error: Some(error),
            ..Self::default()
        }
    }

    /// Shows the compiler's log, if it has warnings.
    pub fn note_warnings(&self, label: &str) {
        if self.log.contains("warning") {
            let (label, log) = (clean(label), self.log.trim_end());
            output::note(format_args!("the build log of {label}:\n{log}"));
        }
    }

    fn of(outcome: &Outcome, entry: Option<&Path>) -> Self {
        Self {
            outcome: Some(outcome.kind()),
            reason: outcome.reason().to_owned(),
            cause: outcome.cause().map(|cause| cause.name().to_owned()),
            entry: entry.map(|path| path.to_string_lossy().into_owned()),
            ..Self::default()
        }
    }
}

fn outcome_or_error<S: Serializer>(kind: &Option<OutcomeKind>, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(kind.map_or("error", Into::into))
}

/// The devices' logs, each different one once.
fn joined(logs: &[BuildLog]) -> String {
    let mut texts: Vec<_> = logs.iter().map(|log| log.text.as_str()).collect();
    texts.dedup();
    texts.join("\n")
}
