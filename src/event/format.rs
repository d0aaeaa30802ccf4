//! One thing that happened to one program, and its form as a line of JSON.

use std::fmt;
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};

use crate::common::digest::Key;
use crate::common::json::{milliseconds, unix_seconds};
use crate::common::outcome::OutcomeKind;

/// Longer texts are cut, so that one event cannot push all others out of the journal.
const LONGEST_TEXT: usize = 1024;
const MOST_DEVICES: usize = 16;

/// One thing that happened to one program. Logs, statistics, summaries and traces are views of
/// these.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    /// When it began.
    #[serde(with = "unix_seconds", alias = "hit_time")]
    pub time: SystemTime,
    /// How long it took.
    #[serde(default, rename = "ms", alias = "build_ms", with = "milliseconds")]
    pub duration: Duration,
    /// The process in which it happened. Releases up to 0.1.1 did not record this.
    pub pid: Option<u32>,
    /// The name of that process.
    #[serde(default)]
    pub app: String,
    /// The program's name.
    #[serde(default)]
    pub program: String,
    /// The names of the devices that the program is for.
    #[serde(default)]
    pub devices: Vec<String>,
    /// The program's key, if it has one.
    pub key: Option<Key>,
    /// What happened.
    #[serde(flatten)]
    pub kind: Kind,
}

/// What happened. In JSON, the field `kind` names it, except for the last two, which are known by
/// their fields.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Kind {
    /// A worker compiled and stored a program that an app is expected to ask for.
    CompiledAhead,
    /// A worker compiled and stored a program that a command asked for.
    Compiled,
    /// A worker added launch code to an entry.
    LaunchCodeMade,
    /// A worker replaced an entry that was in use when a process died, and that proved unsound.
    Replaced {
        /// What was wrong with it.
        why: String,
    },
    /// A worker's job failed.
    JobFailed {
        /// What went wrong.
        error: String,
    },
    /// Workers stopped compiling ahead before they had done all that the record has.
    StoppedAhead {
        /// Why, for a person to read.
        why: String,
    },
    /// An app waited for a worker.
    Waited,
    /// The app that the event names was cleared, so its earlier builds no longer make entries its own.
    AppCleared,
    /// An entry was pulled for the app that the event names, which makes it that app's.
    Pulled,
    /// A process loaded the layer.
    LayerLoaded {
        /// The layer's release.
        version: String,
    },
    /// The layer could not get into one of the app's loaders, whose builds go around the cache.
    LoaderUnreached {
        /// Which loader, and why.
        why: String,
    },
    /// An app asked for a program.
    #[serde(untagged)]
    Build(Build),
    /// The driver compiled after a hit. The event has the time and the key of that hit.
    #[serde(untagged)]
    CompiledAfterHit {
        /// What the driver compiled, for a person to read.
        what: String,
    },
}

/// What came of an app's request for a program.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Build {
    /// Hit, miss or bypass.
    pub outcome: OutcomeKind,
    /// The [name](crate::Cause::name) of the cause of a miss or bypass.
    pub cause: Option<String>,
    /// Why, for a person to read.
    pub reason: String,
    /// How much compile time a hit saved.
    #[serde(rename = "saved_ms", with = "milliseconds")]
    pub saved_time: Duration,
    /// The compiler's error, if the build failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Event {
    /// An event of this process, which happens now and takes no time.
    pub fn new(kind: Kind) -> Self {
        Self {
            time: SystemTime::now(),
            duration: Duration::ZERO,
            pid: Some(std::process::id()),
            app: crate::host::app_name().into(),
            program: String::new(),
            devices: Vec::new(),
            key: None,
            kind,
        }
    }

    /// Names the program that it happened to.
    pub fn of(mut self, program: &str, key: impl Into<Option<Key>>) -> Self {
        (self.program, self.key) = (program.to_owned(), key.into());
        self
    }

    /// Makes it last from `started` until now.
    pub fn began(mut self, started: Instant) -> Self {
        self.duration = started.elapsed();
        self.time = SystemTime::now() - self.duration;
        self
    }

    /// When it ended.
    pub fn end(&self) -> SystemTime {
        self.time.checked_add(self.duration).unwrap_or(self.time)
    }

    /// A line break, then JSON. With the break in front, a torn line cannot spoil the next.
    pub(super) fn into_line(mut self) -> Vec<u8> {
        self.devices.truncate(MOST_DEVICES);
        let mut texts = vec![&mut self.app, &mut self.program];
        texts.extend(&mut self.devices);
        match &mut self.kind {
            Kind::Build(build) => texts.extend(build.error.iter_mut().chain([&mut build.reason])),
            Kind::JobFailed { error: text } | Kind::CompiledAfterHit { what: text } => {
                texts.push(text);
            }
            _ => {}
        }
        texts.into_iter().for_each(cut);
        let mut line = Vec::with_capacity(512);
        line.push(b'\n');
        serde_json::to_writer(&mut line, &self).expect("an event has only texts and numbers");
        line
    }
}

impl Kind {
    /// Whether it is a worker's job.
    #[cfg(feature = "cli")]
    pub fn is_job(&self) -> bool {
        use Kind::{Compiled, CompiledAhead, JobFailed, LaunchCodeMade, StoppedAhead};
        matches!(
            self,
            CompiledAhead | Compiled | LaunchCodeMade | JobFailed { .. } | StoppedAhead { .. }
        )
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CompiledAhead => f.write_str("compiled ahead"),
            Self::Compiled => f.write_str("compiled by a worker"),
            Self::LaunchCodeMade => f.write_str("launch code made"),
            Self::Replaced { why } => write!(f, "replaced, because {why}"),
            Self::JobFailed { error } => write!(f, "a worker's job failed: {error}"),
            Self::StoppedAhead { why } => write!(f, "stopped compiling ahead, because {why}"),
            Self::AppCleared => f.write_str("cleared"),
            Self::Pulled => f.write_str("pulled"),
            Self::Waited => f.write_str("waited for a worker"),
            Self::LayerLoaded { version } => write!(f, "layer {version} loaded"),
            Self::LoaderUnreached { why } => f.write_str(why),
            Self::Build(build) => write!(f, "{}: {}", build.outcome, build.reason),
            Self::CompiledAfterHit { what } => {
                write!(f, "hit, but the driver then compiled {what}")
            }
        }
    }
}

fn cut(text: &mut String) {
    if text.len() > LONGEST_TEXT {
        let end = (0..=LONGEST_TEXT - '…'.len_utf8()).rfind(|&end| text.is_char_boundary(end));
        text.truncate(end.unwrap_or(0));
        text.push('…');
    }
}

/// The event on each line of `bytes`, or `None` for a line that is torn or damaged.
pub(super) fn parse_lines(bytes: &[u8]) -> impl Iterator<Item = Option<Event>> {
    // A power cut can leave zeros where the last lines should be.
    let lines = bytes.split(|&byte| byte == b'\n' || byte == 0);
    let lines = lines.filter(|line| !line.is_empty());
    lines.map(|line| serde_json::from_slice(line).ok())
}
