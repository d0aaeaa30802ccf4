//! A build as the API and `clstash log` show it.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::filter::EventFilter;
use super::format::{Event, Kind};
use crate::common::digest::Key;
use crate::common::json::{milliseconds, unix_seconds};
use crate::common::outcome::OutcomeKind;

/// One build that went through a cache folder.
///
/// In JSON, `time` is in seconds since 1970, and the two durations are `build_ms` and `saved_ms`.
/// The log keeps times to the microsecond, texts to 1,024 bytes, and up to 16 devices.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LoggedBuild {
    /// When the build began.
    #[serde(with = "unix_seconds")]
    pub time: SystemTime,
    /// The name of the app that asked for it.
    pub app: String,
    /// The app's process id. Releases up to 0.1.1 did not record it.
    pub pid: Option<u32>,
    /// Hit, miss or bypass.
    pub outcome: OutcomeKind,
    /// The [name](crate::Cause::name) of the cause of a miss or bypass.
    pub cause: Option<String>,
    /// Why, for a person to read.
    pub reason: String,
    /// The program's name.
    pub program: String,
    /// The names of the devices that it was built for.
    pub devices: Vec<String>,
    /// The program's key, unless the build failed or was bypassed before it had one.
    pub key: Option<Key>,
    /// How long the build took.
    #[serde(rename = "build_ms", with = "milliseconds")]
    pub build_time: Duration,
    /// How much compile time a hit saved.
    #[serde(rename = "saved_ms", with = "milliseconds")]
    pub saved_time: Duration,
    /// Whether the driver went on to compile after this hit. The reason says what.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub compiled: bool,
    /// The compiler's error, if the build failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// The builds among `events` that `filter` accepts. A hit takes in what the driver compiled
/// after it.
pub(super) fn builds_in(events: &[Event], filter: &EventFilter) -> Vec<LoggedBuild> {
    let mut compiled_after = HashMap::new();
    for event in events {
        if let Kind::CompiledAfterHit { what } = &event.kind {
            compiled_after.insert((event.time, event.key), what);
        }
    }
    let accepted = events.iter().filter(|event| filter.accepts(event));
    let builds = accepted.cloned().filter_map(|event| {
        let Kind::Build(build) = event.kind else {
            return None;
        };
        let compiled = compiled_after.get(&(event.time, event.key));
        Some(LoggedBuild {
            time: event.time,
            app: event.app,
            pid: event.pid,
            outcome: build.outcome,
            cause: build.cause,
            reason: match compiled {
                Some(what) => format!("{}; the driver then compiled {what}", build.reason),
                None => build.reason,
            },
            program: event.program,
            devices: event.devices,
            key: event.key,
            build_time: event.duration,
            saved_time: build.saved_time,
            compiled: compiled.is_some(),
            error: build.error,
        })
    });
    builds.collect()
}
