//! A run's events in Chrome's trace format, which Perfetto shows as a timeline.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Context;
use clstash::plumbing::event::{Event, Kind};
use serde_json::{Value, json};

use crate::output;

pub struct Trace {
    file: File,
    path: PathBuf,
    started: SystemTime,
}

impl Trace {
    /// Makes the file now, so that a wrong path is told before the app has run for hours.
    pub fn start(path: &Path) -> anyhow::Result<Self> {
        output::check_replaceable(path, r#"{"displayTimeUnit":"#)?;
        let file = File::create(path);
        Ok(Self {
            file: file.with_context(|| format!("cannot write the trace to {}", path.display()))?,
            path: path.to_owned(),
            started: SystemTime::now(),
        })
    }

    /// A failure is only a warning, since the exit status is the app's.
    pub fn write(mut self, events: &[Event]) {
        let text = timeline(events, self.started).to_string();
        if let Err(error) = self.file.write_all(text.as_bytes()) {
            let path = self.path.display();
            output::warning(format_args!("cannot write the trace to {path}: {error}"));
        }
    }
}

/// The rows of one process. Slices in a row must not overlap unless one contains the other.
#[derive(Default)]
struct Rows {
    /// When the last slice of each row ends.
    ends: Vec<SystemTime>,
}

impl Rows {
    /// The first row that is free for `event`. Events come in the order of their starts.
    fn place(&mut self, event: &Event) -> usize {
        let free = self.ends.iter().position(|end| *end <= event.time);
        let row = free.unwrap_or_else(|| {
            self.ends.push(event.time);
            self.ends.len() - 1
        });
        self.ends[row] = event.end();
        row
    }
}

/// The trace of a run that `started` then. `events` are oldest first.
fn timeline(events: &[Event], started: SystemTime) -> Value {
    let mut processes = BTreeMap::<u32, Rows>::new();
    let mut trace = Vec::new();
    for event in events {
        let (pid, category) = (event.pid.unwrap_or(0), category(&event.kind));
        let rows = processes.entry(pid).or_insert_with(|| {
            let name = if event.kind.is_job() {
                "clstash worker"
            } else {
                &event.app
            };
            trace.push(
                json!({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": name}}),
            );
            Rows::default()
        });
        let name = match event.program.as_str() {
            "" => category.to_owned(),
            program => format!("{category}: {program}"),
        };
        let start = event.time.duration_since(started).unwrap_or_default();
        trace.push(json!({
            "ph": "X",
            "name": name,
            "cat": category,
            "pid": pid,
            "tid": rows.place(event) + 1,
            "ts": start.as_micros() as u64,
            "dur": event.duration.as_micros() as u64,
            "args": event,
        }));
    }
    json!({"displayTimeUnit": "ms", "traceEvents": trace})
}

fn category(kind: &Kind) -> &'static str {
    match kind {
        Kind::Build(build) if build.error.is_some() => "failed",
        Kind::Build(build) => build.outcome.into(),
        Kind::CompiledAfterHit { .. } => "compiled after a hit",
        Kind::CompiledAhead => "compiled ahead",
        Kind::Compiled => "compiled",
        Kind::LaunchCodeMade => "launch code",
        Kind::Replaced { .. } => "replaced",
        Kind::JobFailed { .. } => "job failed",
        Kind::AppCleared => "cleared",
        Kind::Pulled => "pulled",
        Kind::StoppedAhead { .. } => "stopped",
        Kind::Waited => "waited",
        Kind::LayerLoaded { .. } => "layer loaded",
        Kind::LoaderUnreached { .. } => "loader not reached",
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;

    #[test]
    fn slices_that_overlap_get_rows_of_their_own_and_workers_are_named() {
        let event = |kind, pid, start, length| Event {
            time: UNIX_EPOCH + Duration::from_micros(start),
            duration: Duration::from_micros(length),
            pid: Some(pid),
            app: "darktable".into(),
            ..Event::new(kind).of("k.cl", None)
        };
        let events = [
            event(Kind::Waited, 7, 10, 5),
            event(Kind::CompiledAhead, 8, 11, 9),
            event(Kind::Waited, 7, 12, 5),
            event(Kind::Waited, 7, 15, 1),
        ];
        let trace = timeline(&events, UNIX_EPOCH + Duration::from_micros(10));
        let shown =
            trace["traceEvents"]
                .as_array()
                .unwrap()
                .iter()
                .map(|own| match own["ph"].as_str() {
                    Some("M") => json!([own["pid"], own["args"]["name"]]),
                    _ => json!([own["pid"], own["tid"], own["ts"], own["dur"], own["name"]]),
                });
        let expected = json!([
            [7, "darktable"],
            [7, 1, 0, 5, "waited: k.cl"],
            [8, "clstash worker"],
            [8, 1, 1, 9, "compiled ahead: k.cl"],
            [7, 2, 2, 5, "waited: k.cl"],
            [7, 1, 5, 1, "waited: k.cl"],
        ]);
        assert_eq!(Value::from_iter(shown), expected);
    }
}
