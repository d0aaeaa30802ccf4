//! Each setting's spellings.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;

use super::Settings;
use crate::common::duration;
use crate::common::report::LogLevel;
use crate::store::signing::{Trust, is_secret};

/// The names in the config file. Each variable is `CLSTASH_` and the name in capitals.
pub(super) const NAMES: [&str; 12] = [
    "dir",
    "read_dirs",
    "mode",
    "max_size",
    "finish",
    "native_code",
    "broken_drivers",
    "log",
    "remote",
    "remote_timeout",
    "trust",
    "signing_key",
];

/// Whether the cache is read and written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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

/// When code is generated that no launch has made the driver compile: a
/// [named shape](crate::ProgramBuilder::shape), or NVIDIA's final code for a link.
///
/// What the driver does compile is collected while the app runs, whatever this is set to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Finishing {
    /// NVIDIA's code on a thread of its own, which the exit waits for. Named shapes in the
    /// `clstash` command, when the program and all its kernels are dropped.
    #[default]
    OnDrop,
    /// Before the build returns, while other processes that want the program wait for it.
    Now,
    /// Only when asked: by [`Program::finish`](crate::Program::finish) or `clstash finish`.
    /// Nothing is uploaded until then either.
    Later,
}

/// A setting with a few named values.
trait Choice: Copy + PartialEq + 'static {
    /// The first spelling of a value is the one shown.
    const SPELLINGS: &[(&str, Self)];

    fn spelling(self) -> &'static str {
        let found = Self::SPELLINGS.iter().find(|(_, value)| *value == self);
        found.map_or("", |(spelling, _)| spelling)
    }

    fn parse(text: &str) -> Result<Self, String> {
        let plain = |text: &str| text.to_ascii_lowercase().replace(['-', '_'], "");
        let found = Self::SPELLINGS
            .iter()
            .find(|(spelling, _)| plain(spelling) == plain(text));
        found.map(|(_, value)| *value).ok_or_else(|| {
            let mut choices: Vec<_> = Self::SPELLINGS.iter().map(|(_, v)| v.spelling()).collect();
            choices.dedup();
            format!("{text:?} is not one of {}", choices.join(", "))
        })
    }
}

impl Choice for Mode {
    const SPELLINGS: &[(&str, Self)] = &[
        ("on", Self::On),
        ("off", Self::Off),
        ("read-only", Self::ReadOnly),
        ("refresh", Self::Refresh),
    ];
}

impl Choice for Finishing {
    const SPELLINGS: &[(&str, Self)] = &[
        ("on-drop", Self::OnDrop),
        ("now", Self::Now),
        ("later", Self::Later),
    ];
}

impl Choice for LogLevel {
    const SPELLINGS: &[(&str, Self)] = &[
        ("off", Self::Off),
        ("warn", Self::Warn),
        ("info", Self::Info),
        ("debug", Self::Debug),
    ];
}

impl Choice for bool {
    const SPELLINGS: &[(&str, Self)] = &[
        ("on", true),
        ("true", true),
        ("1", true),
        ("off", false),
        ("false", false),
        ("0", false),
    ];
}

/// Sets `name` from text.
pub(super) fn parse(settings: &mut Settings, name: &str, value: &[OsString]) -> Result<(), String> {
    let words: Vec<_> = value.iter().map(|word| word.to_string_lossy()).collect();
    let text = words.join(" ");
    let text = text.trim();
    let path = match value {
        [path] => Path::new(path),
        _ => Path::new(""),
    };
    match name {
        "dir" => settings.set_dir(path)?,
        "read_dirs" => settings.set_read_dirs(value),
        "mode" => settings.mode = Choice::parse(text)?,
        "max_size" => {
            let wrong = |_| format!("{text:?} is not a size such as 500MiB or 2GiB");
            settings.set_max_size(text.parse::<ByteSize>().map_err(wrong)?.0)?;
        }
        "finish" => settings.finishing = Choice::parse(text)?,
        "native_code" => settings.native_code = Choice::parse(text)?,
        "broken_drivers" => settings.broken_drivers = Choice::parse(text)?,
        "log" => settings.log = Choice::parse(text)?,
        #[cfg(feature = "http")]
        "remote" => settings.remote = Some(text.parse().map_err(|error| format!("{error}"))?),
        #[cfg(not(feature = "http"))]
        "remote" => return Err("this app was built without clstash's `http` feature".into()),
        "remote_timeout" => {
            let time = duration::parse_limit(text).unwrap_or_default();
            let named = |why| format!("{text:?} is {why}");
            settings.set_remote_timeout(time).map_err(named)?;
        }
        "trust" => {
            // A mistyped key must not leave a wider trust in force.
            settings.trust = Some(Trust::keys([]));
            settings.trust = Some(text.parse().map_err(|error| format!("{error}"))?);
        }
        "signing_key" => settings.set_signing_key(path)?,
        _ => return Err("there is no such setting".into()),
    }
    Ok(())
}

pub(super) fn show(settings: &Settings, name: &str) -> String {
    let paths = |paths: &[PathBuf]| {
        let shown: Vec<_> = paths
            .iter()
            .map(|path| path.display().to_string())
            .collect();
        shown.join(", ")
    };
    match name {
        "dir" => paths(settings.dir.as_slice()),
        "read_dirs" => paths(&settings.read_dirs),
        "mode" => settings.mode.spelling().into(),
        "max_size" => ByteSize(settings.max_size).to_string(),
        "finish" => settings.finishing.spelling().into(),
        "native_code" => settings.native_code.spelling().into(),
        "broken_drivers" => settings.broken_drivers.spelling().into(),
        "log" => settings.log.spelling().into(),
        #[cfg(feature = "http")]
        "remote" => settings.remote.iter().map(ToString::to_string).collect(),
        "remote_timeout" => format!("{}s", settings.remote_timeout.as_secs_f64()),
        "trust" => settings.trust.iter().map(ToString::to_string).collect(),
        "signing_key" => paths(settings.signing_key.as_slice()),
        _ => String::new(),
    }
}

/// The settings that do not take every value of their type.
impl Settings {
    pub fn set_dir(&mut self, dir: &Path) -> Result<(), String> {
        self.dir = Some(one_path(dir)?);
        Ok(())
    }

    pub fn set_read_dirs(&mut self, dirs: &[impl AsRef<Path>]) {
        let named = dirs.iter().flat_map(|dir| one_path(dir.as_ref()));
        self.read_dirs = named.collect();
    }

    pub fn set_max_size(&mut self, bytes: u64) -> Result<(), String> {
        // Zero is no limit to some caches and no room to others.
        if bytes == 0 {
            return Err("a cap of 0 is ambiguous: name a size, or set the mode to off".into());
        }
        self.max_size = bytes;
        Ok(())
    }

    pub fn set_remote_timeout(&mut self, time: Duration) -> Result<(), String> {
        if !(Duration::from_millis(1)..=Duration::from_secs(3600)).contains(&time) {
            return Err("not a time from 1ms to 3600s".into());
        }
        self.remote_timeout = time;
        Ok(())
    }

    pub fn set_signing_key(&mut self, path: &Path) -> Result<(), String> {
        if is_secret(path.to_string_lossy().trim()) {
            return Err("expected the path of a key's file, not the key itself".into());
        }
        self.signing_key = Some(one_path(path)?);
        Ok(())
    }
}

fn one_path(path: &Path) -> Result<PathBuf, String> {
    match path.as_os_str().is_empty() {
        true => Err("expected one path".into()),
        false => Ok(path.into()),
    }
}
