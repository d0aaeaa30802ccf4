//! Settings, from the builder, the variables, the user's config file and the machine's, in that
//! order of rank.
//!
//! Each source only gives names and text. `values` reads that text, in one way for all.

mod paths;
mod serialized;
mod sources;
mod values;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

#[cfg(any(feature = "cli", feature = "layer"))]
pub use sources::absolute_path_variables;
#[cfg(feature = "cli")]
pub use values::parse_size;
pub(crate) use values::spelling;
pub use values::{Finishing, Mode};

use crate::common::report::LogLevel;
use crate::store::folder::Ownership;
use crate::store::signing::Trust;

const DEFAULT_MAX_SIZE: u64 = 2 << 30;

/// It is read only on Unix. On Windows any user could make a folder of such a name.
pub const MACHINE_CONFIG_FOLDER: &str = "/etc/clstash";

/// The folder of this user's config file.
pub fn user_config_folder() -> Option<PathBuf> {
    crate::host::environment::user_folders().config
}

/// The file in a config folder that leaves `app` out of `clstash enable`.
#[cfg(all(target_os = "linux", any(feature = "cli", feature = "layer")))]
pub fn exclusion_marker(config_folder: &std::path::Path, app: &str) -> PathBuf {
    config_folder.join("left-out").join(app)
}

/// One setting's value and where it came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Setting {
    /// Its name in the config file, such as `max_size`.
    pub name: &'static str,
    /// Its value, without any secret. Empty if it is not set.
    pub value: String,
    /// `default`, `builder`, a variable's name or the config file's path.
    pub origin: String,
}

/// The settings in force. Their paths are absolute, so they mean the same in any process.
///
/// The serialized form is for our own child processes. It holds the remote's password, so it must
/// never be written to a file.
#[derive(Clone, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Settings {
    /// `None` if the user has no home and named no folder.
    #[serde(with = "serialized::path")]
    pub dir: Option<PathBuf>,
    pub ownership: Ownership,
    #[serde(with = "serialized::paths")]
    pub read_dirs: Vec<PathBuf>,
    pub mode: Mode,
    pub max_size: u64,
    /// Whether nobody set `max_size`.
    pub is_cap_default: bool,
    pub finishing: Finishing,
    /// The most workers that compile ahead. `None` leaves the number to us, and 0 means none.
    pub jobs: Option<usize>,
    pub native_code: bool,
    pub broken_drivers: bool,
    pub log: LogLevel,
    #[cfg(feature = "http")]
    #[serde(with = "serialized::remote")]
    pub remote: Option<crate::store::remote::Address>,
    /// `None` leaves it to the remote's signs of life how long a build waits.
    pub remote_timeout: Option<Duration>,
    #[serde(with = "serialized::trust")]
    pub trust: Option<Trust>,
    #[serde(with = "serialized::path")]
    pub signing_key: Option<PathBuf>,
    /// Bundles that the app holds in memory.
    #[serde(skip)]
    pub bundles: Vec<&'static [u8]>,
    /// The `clstash` command, if the app named it.
    #[serde(with = "serialized::path")]
    pub helper: Option<PathBuf>,
    /// The origin of each setting that is not at its default.
    #[serde(skip)]
    origins: Vec<(String, String)>,
}

/// A value for a setting, not yet read.
#[derive(Clone)]
pub(crate) struct Given {
    pub name: String,
    pub value: Value,
    /// `builder`, a variable's name, or a line of the config file.
    pub origin: String,
    /// Where a relative path starts. An empty path is the working folder.
    pub base: PathBuf,
}

#[derive(Clone)]
pub(crate) enum Value {
    /// Text as a variable holds it.
    Text(OsString),
    /// The items of a list, already told apart.
    Items(Vec<OsString>),
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            dir: None,
            ownership: Ownership::Named,
            read_dirs: Vec::new(),
            mode: Mode::default(),
            max_size: DEFAULT_MAX_SIZE,
            is_cap_default: true,
            finishing: Finishing::default(),
            jobs: None,
            native_code: true,
            broken_drivers: false,
            log: LogLevel::default(),
            #[cfg(feature = "http")]
            remote: None,
            remote_timeout: None,
            trust: None,
            signing_key: None,
            bundles: Vec::new(),
            helper: None,
            origins: Vec::new(),
        }
    }
}

impl Settings {
    /// Applies `given` over the variables and the config file, or over nothing if `isolated`.
    /// A wrong value is passed over, and described in the second result.
    pub fn resolve(given: &[Given], isolated: bool) -> (Self, Vec<String>) {
        let (mut settings, mut problems) = (Self::default(), Vec::new());
        let mut outside = Vec::<Given>::new();
        if !isolated {
            let of_user = sources::user_config(user_config_folder().as_deref());
            for config in [sources::machine_config(), of_user] {
                config.lost.iter().for_each(|name| settings.play_safe(name));
                outside.retain(|earlier| !config.lost.contains(&&*earlier.name));
                outside.extend(config.given);
                problems.extend(config.problems);
            }
            outside.extend(sources::variables());
        }
        for given in outside.iter().chain(given) {
            let Given { name, origin, .. } = given;
            match values::apply(&mut settings, given) {
                Ok(()) => settings.origins.push((name.clone(), origin.clone())),
                Err(why) => {
                    settings.play_safe(name);
                    problems.push(match origin.starts_with("CLSTASH_") {
                        true => format!("{origin}: {why}"),
                        false => format!("{origin}: {name}: {why}"),
                    });
                }
            }
        }
        if settings.dir.is_none() {
            let usual = crate::host::environment::user_folders().cache;
            settings.dir = crate::store::folder::platform::moved_cache_folder().or(usual);
            settings.ownership = Ownership::Private;
        }
        (settings, problems)
    }

    /// Takes the harmless value for a setting that could not be read. The default is not always
    /// that: it would accept anyone's bundles, or shrink a larger cache to the default size.
    fn play_safe(&mut self, name: &str) {
        match name {
            "trust" => self.trust = Some(Trust::keys([])),
            "max_size" => self.max_size = u64::MAX,
            _ => {}
        }
    }

    /// Every setting, for a person to read.
    pub fn describe(&self) -> Vec<Setting> {
        let describe = |&name: &&'static str| {
            let origin = self.origins.iter().rfind(|(own, _)| *own == name);
            Setting {
                name,
                value: values::show(self, name),
                origin: origin.map_or("default", |(_, origin)| origin).to_owned(),
            }
        };
        values::NAMES.iter().map(describe).collect()
    }
}
