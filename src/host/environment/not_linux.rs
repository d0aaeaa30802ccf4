//! Windows and macOS guard their environment with a lock, and hand a loader a copy of a variable.

pub(crate) use std::env::{home_dir, temp_dir};
use std::ffi::{OsStr, OsString};
use std::path::Path;

use directories::ProjectDirs;

use super::UserFolders;

/// The environment at one moment.
#[derive(PartialEq)]
pub(super) struct Snapshot(Vec<(OsString, OsString)>);

impl Snapshot {
    pub fn take() -> Self {
        Self(std::env::vars_os().collect())
    }

    pub fn is_current(&self) -> bool {
        *self == Self::take()
    }

    pub fn variables(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.0.iter().map(|(name, value)| (&**name, &**value))
    }

    pub fn get(&self, name: &OsStr) -> Option<&OsStr> {
        let is_meant =
            |own: &OsStr| own == name || (cfg!(windows) && own.eq_ignore_ascii_case(name));
        self.variables()
            .find_map(|(own, value)| is_meant(own).then_some(value))
    }

    pub fn has_in_same_place(&self, _: &Self, _: &OsStr) -> bool {
        false
    }
}

/// A service on Unix whose `HOME` was unset on purpose has none.
pub(crate) fn user_folders() -> UserFolders {
    let is_absolute = |name| super::get(name).is_some_and(|path| Path::new(&path).is_absolute());
    let has_home = cfg!(windows) || is_absolute("HOME") || is_absolute("XDG_CACHE_HOME");
    let folders = ProjectDirs::from("", "", "clstash").filter(|_| has_home);
    UserFolders {
        cache: folders.as_ref().map(|own| own.cache_dir().into()),
        config: folders.as_ref().map(|own| own.config_dir().into()),
    }
}
