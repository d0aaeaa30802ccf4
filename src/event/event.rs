//! One build, as the log holds it.

use std::io;
use std::time::{Duration, SystemTime};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Key, OutcomeKind};

/// Longer texts are cut, so that one event cannot flush the log.
const LONGEST_TEXT: usize = 1024;
const MOST_DEVICES: usize = 16;

/// One build that went through a cache folder.
///
/// In JSON, `time` is in seconds since 1970, and the two durations are `build_ms` and `saved_ms`.
/// The log keeps times to the microsecond, texts to 1,024 bytes, and up to 16 devices.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Event {
    /// When the build happened.
    #[serde(with = "unix_seconds")]
    pub time: SystemTime,
    /// The name of the app that asked for it.
    pub app: String,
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
    /// The program's key, unless the build was bypassed before it had one.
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
}

/// A record that follows a hit's. It has no `outcome`, so the first release passes over it.
#[derive(Serialize, Deserialize)]
pub(crate) struct CompiledAfter {
    /// The hit's.
    #[serde(with = "unix_seconds")]
    pub hit_time: SystemTime,
    pub key: Key,
    /// What the driver compiled, for a person to read.
    pub what: String,
}

impl CompiledAfter {
    pub(super) fn into_record(mut self) -> io::Result<Vec<u8>> {
        cut(&mut self.what);
        Ok([b"\n", &serde_json::to_vec(&self)?[..]].concat())
    }

    pub(crate) fn remark(&self) -> String {
        format!("the driver then compiled {}", self.what)
    }
}

impl Event {
    /// A line break, then JSON. With the break in front, a torn record cannot spoil the next.
    pub(super) fn to_record(&self) -> io::Result<Vec<u8>> {
        let mut event = self.clone();
        event.devices.truncate(MOST_DEVICES);
        let texts = [&mut event.app, &mut event.reason, &mut event.program];
        texts.into_iter().chain(&mut event.devices).for_each(cut);
        let mut record = Vec::with_capacity(512);
        record.push(b'\n');
        serde_json::to_writer(&mut record, &event)?;
        Ok(record)
    }
}

fn cut(text: &mut String) {
    if text.len() > LONGEST_TEXT {
        let end = (0..=LONGEST_TEXT - '…'.len_utf8()).rfind(|&end| text.is_char_boundary(end));
        text.truncate(end.unwrap_or(0));
        text.push('…');
    }
}

/// The records in part of a log, without those that are torn or damaged.
pub(super) fn parse<T: DeserializeOwned>(bytes: &[u8]) -> impl Iterator<Item = T> {
    // A power cut can leave zeros where the last records should be.
    let lines = bytes.split(|&byte| byte == b'\n' || byte == 0);
    let records = lines.filter(|line| !line.is_empty());
    records.filter_map(|record| serde_json::from_slice(record).ok())
}

/// A time as the log keeps it.
pub(super) fn since_1970(time: SystemTime) -> Duration {
    let exact = time.duration_since(SystemTime::UNIX_EPOCH);
    let exact = exact.unwrap_or_default();
    Duration::new(exact.as_secs(), exact.subsec_micros() * 1000)
}

pub(super) mod milliseconds {
    use std::time::Duration;

    use serde::{Deserialize as _, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(duration: &Duration, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_f64(duration.as_micros() as f64 / 1e3)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
        let micros = f64::deserialize(from)? * 1e3;
        Ok(Duration::from_micros(micros.round() as u64))
    }
}

mod unix_seconds {
    use std::time::{Duration, SystemTime};

    use serde::de::Error as _;
    use serde::{Deserialize as _, Deserializer, Serializer};

    /// The end of the year 9999, past which calendars refuse a time.
    const LATEST: f64 = 253_402_000_000.0;

    pub fn serialize<S: Serializer>(time: &SystemTime, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_f64(super::since_1970(*time).as_micros() as f64 / 1e6)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<SystemTime, D::Error> {
        let seconds = f64::deserialize(from)?;
        if !(0.0..LATEST).contains(&seconds) {
            return Err(D::Error::custom("the time is out of range"));
        }
        Ok(SystemTime::UNIX_EPOCH + Duration::from_micros((seconds * 1e6).round() as u64))
    }
}
