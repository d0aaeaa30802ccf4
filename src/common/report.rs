//! Telling people: lines on standard error, and the same as `tracing` events.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::Mutex;

use crate::host::mutex::lock;

/// How much the cache prints on standard error. `tracing` events are sent regardless.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    serde::Serialize,
    serde::Deserialize,
)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum LogLevel {
    /// Nothing.
    Off,
    /// Trouble with the cache or its settings, once for each kind.
    #[default]
    Warn,
    /// Also each build's outcome.
    Info,
    /// Also each step, and each signature.
    Debug,
}

/// How many kinds of warning a process remembers having given.
const MOST_TOPICS: usize = 1024;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Reporter(pub LogLevel);

impl Reporter {
    /// Warns once in a process for each `topic`.
    pub fn warn(self, topic: &str, message: impl Display) {
        static WARNED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
        let mut warned = lock(&WARNED);
        let is_new = warned.len() < MOST_TOPICS && warned.insert(topic.to_owned());
        drop(warned);
        if is_new {
            tracing::warn!(target: "clstash", "{message}");
            self.print(LogLevel::Warn, format_args!("warning: {message}"));
        }
    }

    pub fn debug(self, message: impl Display) {
        tracing::debug!(target: "clstash", "{message}");
        self.print(LogLevel::Debug, message);
    }

    pub fn print(self, level: LogLevel, message: impl Display) {
        if self.0 >= level {
            let lines = message.to_string();
            let lines = lines
                .lines()
                .map(|line| format!("clstash: {}\n", printable(line)));
            crate::host::write_stderr(&lines.collect::<String>());
        }
    }
}

/// `text` with its control characters escaped.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character.is_control() {
            true => shown.extend(character.escape_default()),
            false => shown.push(character),
        }
    }
    shown
}
