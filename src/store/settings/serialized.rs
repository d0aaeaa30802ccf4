//! The serde forms of the settings that have none of their own.

use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Serde's own form of a path fails for a name that is not UTF-8.
pub(super) mod path {
    use super::*;

    pub fn serialize<S: Serializer>(path: &Option<PathBuf>, to: S) -> Result<S::Ok, S::Error> {
        path.as_ref().map(|path| path.as_os_str()).serialize(to)
    }

    pub fn deserialize<'d, D: Deserializer<'d>>(from: D) -> Result<Option<PathBuf>, D::Error> {
        Ok(Option::<OsString>::deserialize(from)?.map(Into::into))
    }
}

pub(super) mod paths {
    use super::*;

    pub fn serialize<S: Serializer>(paths: &[PathBuf], to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(paths.iter().map(|path| path.as_os_str()))
    }

    pub fn deserialize<'d, D: Deserializer<'d>>(from: D) -> Result<Vec<PathBuf>, D::Error> {
        let paths = Vec::<OsString>::deserialize(from)?;
        Ok(paths.into_iter().map(Into::into).collect())
    }
}

pub(super) mod trust {
    use super::*;
    use crate::store::signing::Trust;

    pub fn serialize<S: Serializer>(trust: &Option<Trust>, to: S) -> Result<S::Ok, S::Error> {
        trust.as_ref().map(Trust::to_string).serialize(to)
    }

    /// Trust in nobody is written as no text, which does not parse.
    pub fn deserialize<'d, D: Deserializer<'d>>(from: D) -> Result<Option<Trust>, D::Error> {
        let text = Option::<String>::deserialize(from)?;
        Ok(text.map(|keys| keys.parse().unwrap_or(Trust::keys([]))))
    }
}

/// The address keeps its password or token, so settings go only through a pipe or the environment.
#[cfg(feature = "http")]
pub(super) mod remote {
    use super::*;
    use crate::store::remote::Address;

    pub fn serialize<S: Serializer>(remote: &Option<Address>, to: S) -> Result<S::Ok, S::Error> {
        remote.as_ref().map(|own| own.url().as_str()).serialize(to)
    }

    pub fn deserialize<'d, D: Deserializer<'d>>(from: D) -> Result<Option<Address>, D::Error> {
        let address = Option::<String>::deserialize(from)?.map(|text| text.parse());
        address.transpose().map_err(serde::de::Error::custom)
    }
}

#[cfg(all(test, unix, feature = "http"))]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    use crate::store::settings::Settings;
    use crate::store::signing::Trust;

    fn sent(builder: crate::CacheBuilder) -> (Settings, Settings) {
        let settings = Settings::clone(&builder.isolated().resolve().0.engine.settings);
        let text = serde_json::to_string(&settings).unwrap();
        let received = serde_json::from_str(&text).unwrap();
        (settings, received)
    }

    #[test]
    fn another_process_gets_the_same_settings_with_absolute_paths() {
        let odd = OsStr::from_bytes(b"caf\xe9");
        let builder = crate::Cache::builder().dir(odd).read_dirs([odd]).jobs(3);
        let builder = builder.trust("mistyped").remote("https://u:p@host.test/a");
        let (settings, received) = sent(builder.mode(crate::Mode::ReadOnly));
        let values = |own: &Settings| Vec::from_iter(own.describe().into_iter().map(|s| s.value));
        assert_eq!(values(&received), values(&settings));
        let absolute = std::env::current_dir().unwrap().join(odd);
        assert_eq!(received.dir.as_ref(), Some(&absolute));
        assert_eq!(received.read_dirs, [absolute]);
        assert_eq!(received.trust, Some(Trust::keys([])));
        assert!(received.jobs == Some(3) && received.remote == settings.remote);
    }
}
