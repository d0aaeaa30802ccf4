//! Settings, from the builder, the variables and the config file, in that order of rank.

mod sources;
mod values;

use std::panic::RefUnwindSafe;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

pub use values::{Finishing, Mode};

use crate::common::report::LogLevel;
use crate::store::folder::Ownership;
use crate::store::signing::Trust;

const DEFAULT_MAX_SIZE: u64 = 2 << 30;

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

#[derive(Clone)]
pub(crate) struct Settings {
    /// `None` if the user has no home and named no folder.
    pub dir: Option<PathBuf>,
    pub ownership: Ownership,
    pub read_dirs: Vec<PathBuf>,
    pub mode: Mode,
    pub max_size: u64,
    pub finishing: Finishing,
    pub native_code: bool,
    pub broken_drivers: bool,
    pub log: LogLevel,
    #[cfg(feature = "http")]
    pub remote: Option<crate::store::remote::Address>,
    pub remote_timeout: Duration,
    pub trust: Option<Trust>,
    pub signing_key: Option<PathBuf>,
    /// Bundles that the app holds in memory.
    pub bundles: Vec<&'static [u8]>,
    /// The `clstash` command, if finishing is to happen in a process of its own.
    pub helper: Option<PathBuf>,
    /// The origin of each setting that is not at its default.
    origins: Vec<(String, String)>,
}

/// A value for a setting, not yet checked.
#[derive(Clone)]
pub(crate) struct Given {
    pub name: String,
    /// `builder`, a variable's name, or a line of the config file.
    pub origin: String,
    apply: Arc<dyn Apply>,
}

/// Puts a value in the settings, or says what is wrong with it.
pub(crate) trait Apply:
    Fn(&mut Settings) -> Result<(), String> + Send + Sync + RefUnwindSafe + 'static
{
}

impl<F> Apply for F where
    F: Fn(&mut Settings) -> Result<(), String> + Send + Sync + RefUnwindSafe + 'static
{
}

impl Given {
    pub fn new(name: &str, origin: String, apply: impl Apply) -> Self {
        let (name, apply) = (name.to_owned(), Arc::new(apply));
        Self {
            name,
            origin,
            apply,
        }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            dir: None,
            ownership: Ownership::Named,
            read_dirs: Vec::new(),
            mode: Mode::default(),
            max_size: DEFAULT_MAX_SIZE,
            finishing: Finishing::default(),
            native_code: true,
            broken_drivers: false,
            log: LogLevel::default(),
            #[cfg(feature = "http")]
            remote: None,
            remote_timeout: Duration::from_secs(1),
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
        let folders = sources::user_folders();
        let outside = match isolated {
            true => Vec::new(),
            false => [
                sources::config_file(folders.as_ref(), &mut settings.trust, &mut problems),
                sources::variables(),
            ]
            .concat(),
        };
        for Given {
            name,
            origin,
            apply,
        } in outside.iter().chain(given)
        {
            match apply(&mut settings) {
                Ok(()) => settings.origins.push((name.clone(), origin.clone())),
                Err(why) if origin.starts_with("CLSTASH_") => {
                    problems.push(format!("{origin}: {why}"))
                }
                Err(why) => problems.push(format!("{origin}: {name}: {why}")),
            }
        }
        if settings.dir.is_none() {
            let usual = folders.map(|folders| folders.cache_dir().to_path_buf());
            settings.dir = crate::store::folder::platform::moved_cache_folder().or(usual);
            settings.ownership = Ownership::Private;
        }
        (settings, problems)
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
