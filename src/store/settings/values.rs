//! How each setting is read from text, and shown.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use serde::de::DeserializeOwned;
use serde::de::value::StrDeserializer;
use serde::{Deserialize, Serialize};

use super::paths::{read_path, read_paths};
use super::{Given, Settings, Value};
use crate::common::duration;
use crate::store::signing::is_secret;

/// The names in the config file. Each variable is `CLSTASH_` and the name in capitals.
pub(super) const NAMES: [&str; 13] = [
    "dir",
    "read_dirs",
    "mode",
    "max_size",
    "finish",
    "jobs",
    "native_code",
    "broken_drivers",
    "log",
    "remote",
    "remote_timeout",
    "trust",
    "signing_key",
];

/// Whether the cache is read and written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Mode {
    /// Read and write.
    #[default]
    On,
    /// Build as if there were no cache.
    Off,
    /// Load what is there, and write nothing.
    ReadOnly,
    /// Compile again, past the driver's own cache, and replace the entry.
    Refresh,
}

/// Who waits while a worker makes the code that an entry lacks, such as that of a
/// [named shape](crate::ProgramBuilder::shape).
///
/// What the driver does compile is collected while the app runs, whatever this is set to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Finishing {
    /// Dropping the program and all its kernels waits for its named shapes. The exit waits up to
    /// two seconds for other code.
    #[default]
    OnDrop,
    /// The build waits before it returns.
    Now,
    /// No worker starts until [`Program::finish`](crate::Program::finish) or `clstash finish` asks.
    /// Nothing is uploaded until then either.
    Later,
}

/// Sets one setting, or says what is wrong with its value.
pub(super) fn apply(settings: &mut Settings, given: &Given) -> Result<(), String> {
    let items = match &given.value {
        Value::Text(text) => std::slice::from_ref(text),
        Value::Items(items) => items,
    };
    let text = items.join(OsStr::new(" "));
    let text = text.to_string_lossy();
    let text = text.trim();
    let path = || match items {
        [path] => read_path(path, &given.base),
        _ => Err("expected one path".into()),
    };
    match given.name.as_str() {
        "dir" => settings.dir = Some(path()?),
        "read_dirs" => settings.read_dirs = read_paths(&given.value, &given.base)?,
        "mode" => settings.mode = choice(text)?,
        "max_size" => match parse_size(text)? {
            // Zero is no limit to some caches and no room to others.
            0 => return Err("a cap of 0 is ambiguous: name a size, or set the mode to off".into()),
            bytes => (settings.max_size, settings.is_cap_default) = (bytes, false),
        },
        "finish" => settings.finishing = choice(text)?,
        "jobs" => {
            let wrong = |_| format!("{text:?} is not a whole number such as 4, or 0 for none");
            settings.jobs = Some(text.parse().map_err(wrong)?);
        }
        "native_code" => settings.native_code = switch(text)?,
        "broken_drivers" => settings.broken_drivers = switch(text)?,
        "log" => settings.log = choice(text)?,
        #[cfg(feature = "http")]
        "remote" => settings.remote = Some(text.parse().map_err(|error| format!("{error}"))?),
        #[cfg(not(feature = "http"))]
        "remote" => return Err("this app was built without clstash's `http` feature".into()),
        "remote_timeout" => {
            let allowed = Duration::from_millis(1)..=Duration::from_secs(3600);
            let time = duration::parse_limit(text).filter(|time| allowed.contains(time));
            settings.remote_timeout =
                Some(time.ok_or_else(|| format!("{text:?} is not a time from 1ms to 3600s"))?);
        }
        "trust" => settings.trust = Some(text.parse().map_err(|error| format!("{error}"))?),
        "signing_key" if is_secret(text) => {
            return Err("expected the path of a key's file, not the key itself".into());
        }
        "signing_key" => settings.signing_key = Some(path()?),
        _ => return Err("there is no such setting".into()),
    }
    Ok(())
}

/// Reads a size such as `500MiB`, in bytes.
///
/// # Errors
/// If it is no size, or is a small number with no unit. Other caches take that as megabytes or
/// gigabytes, and as bytes it would empty ours.
pub fn parse_size(text: &str) -> Result<u64, String> {
    const LEAST_WITHOUT_UNIT: f64 = 100_000.0;
    let is_small = |number: f64| number > 0.0 && number < LEAST_WITHOUT_UNIT;
    let text = text.trim();
    match text.parse::<ByteSize>() {
        _ if text.parse().is_ok_and(is_small) => {
            Err("a bare number is bytes; add a unit, as in \"2GiB\"".into())
        }
        Ok(size) => Ok(size.0),
        Err(_) => Err(format!("{text:?} is not a size such as 500MiB or 2GiB")),
    }
}

/// One of an enum's values, in any case and with any of `-`, `_` or nothing between its words.
fn choice<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let read = |name| T::deserialize(StrDeserializer::<Choices>::new(name));
    let plain = |text: &str| text.to_ascii_lowercase().replace(['-', '_'], "");
    read(text).or_else(|choices| {
        let meant = choices.0.iter().find(|name| plain(name) == plain(text));
        let value = meant.and_then(|name| read(name).ok());
        value.ok_or_else(|| format!("{text:?} is not one of {choices}"))
    })
}

/// The names that serde expected, as the error of reading an enum.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.join(", "))]
struct Choices(&'static [&'static str]);

impl serde::de::Error for Choices {
    fn custom<T>(_: T) -> Self {
        Self(&[])
    }

    fn unknown_variant(_: &str, expected: &'static [&'static str]) -> Self {
        Self(expected)
    }
}

fn switch(text: &str) -> Result<bool, String> {
    match text.to_ascii_lowercase().as_str() {
        "on" | "true" | "1" => Ok(true),
        "off" | "false" | "0" => Ok(false),
        _ => Err(format!("{text:?} is not one of on, off")),
    }
}

/// The name by which [`choice`] reads `value`.
pub(crate) fn spelling(value: impl Serialize) -> String {
    let value = serde_json::to_value(value).unwrap_or_default();
    value.as_str().unwrap_or_default().into()
}

pub(super) fn show(settings: &Settings, name: &str) -> String {
    let paths = |paths: &[PathBuf]| {
        Vec::from_iter(paths.iter().map(|path| path.to_string_lossy())).join(", ")
    };
    let switch = |is_on| if is_on { "on" } else { "off" }.to_owned();
    match name {
        "dir" => paths(settings.dir.as_slice()),
        "read_dirs" => paths(&settings.read_dirs),
        "mode" => spelling(settings.mode),
        "max_size" => ByteSize(settings.max_size).to_string(),
        "finish" => spelling(settings.finishing),
        "jobs" => settings.jobs.iter().map(ToString::to_string).collect(),
        "native_code" => switch(settings.native_code),
        "broken_drivers" => switch(settings.broken_drivers),
        "log" => spelling(settings.log),
        #[cfg(feature = "http")]
        "remote" => settings.remote.iter().map(ToString::to_string).collect(),
        "remote_timeout" => (settings.remote_timeout.iter())
            .map(|time| format!("{}s", time.as_secs_f64()))
            .collect(),
        "trust" => settings.trust.iter().map(ToString::to_string).collect(),
        "signing_key" => paths(settings.signing_key.as_slice()),
        _ => String::new(),
    }
}
