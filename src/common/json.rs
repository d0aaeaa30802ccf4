//! How times, durations and paths are written in JSON.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Serialize as _, Serializer};

/// `time` to the microsecond, as the journal keeps it.
pub(crate) fn since_1970(time: SystemTime) -> Duration {
    let exact = time.duration_since(SystemTime::UNIX_EPOCH);
    let exact = exact.unwrap_or_default();
    Duration::new(exact.as_secs(), exact.subsec_micros() * 1000)
}

/// A time as a number of seconds since 1970, or null.
pub(crate) fn optional_time<S: Serializer>(
    time: &Option<SystemTime>,
    to: S,
) -> Result<S::Ok, S::Error> {
    match time {
        Some(time) => unix_seconds::serialize(time, to),
        None => to.serialize_none(),
    }
}

/// A path, or null. Bytes that are not UTF-8 are replaced, where serde would fail.
pub fn optional_path<S: Serializer>(path: &Option<PathBuf>, to: S) -> Result<S::Ok, S::Error> {
    path.as_ref()
        .map(|path| path.to_string_lossy())
        .serialize(to)
}

/// A duration as a number of milliseconds.
pub mod milliseconds {
    use std::time::Duration;

    use serde::{Deserialize as _, Deserializer, Serializer};

    /// Writes it to the microsecond.
    pub fn serialize<S: Serializer>(duration: &Duration, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_f64(duration.as_micros() as f64 / 1e3)
    }

    /// Reads it to the microsecond.
    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
        let micros = f64::deserialize(from)? * 1e3;
        Ok(Duration::from_micros(micros.round() as u64))
    }
}

/// A time as a number of seconds since 1970.
pub(crate) mod unix_seconds {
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
