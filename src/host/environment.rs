//! The one door to the environment, for all code that runs in the app.
//!
//! Another thread may call `setenv` at any time, which frees the list that `getenv` and `std::env`
//! walk. So library code asks here, and gives dependencies the values that they would look up.

#[cfg_attr(target_os = "linux", path = "environment/linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "environment/not_linux.rs")]
mod system;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use super::mutex::lock;
use system::Snapshot;
pub(crate) use system::{home_dir, temp_dir, user_folders};

/// Where clstash keeps a user's files unless a setting moves them.
pub(crate) struct UserFolders {
    pub cache: Option<PathBuf>,
    pub config: Option<PathBuf>,
}

/// What happened to a variable while a driver may have been reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    /// It was unset, and has had one value since.
    Added,
    /// It lost a value, to another one or to none.
    Replaced,
}

/// Some loaders split these lists by writing a NUL over the first colon, in the process's own copy.
const LISTS: [&str; 2] = ["OCL_ICD_FILENAMES", "OPENCL_LAYERS"];

struct History {
    latest: Option<Arc<Snapshot>>,
    drivers_have_started: bool,
    changes: BTreeMap<OsString, Change>,
    /// The value that each of [`LISTS`] had before a loader cut it, if one did.
    uncut: [Option<OsString>; 2],
}

/// No other lock is taken while this one is held.
static HISTORY: Mutex<History> = Mutex::new(History {
    latest: None,
    drivers_have_started: false,
    changes: BTreeMap::new(),
    uncut: [None, None],
});

impl History {
    /// Brings the history up to date, and gives it with the environment as it is now.
    fn now() -> (MutexGuard<'static, Self>, Arc<Snapshot>) {
        super::hold_over_fork!(MutexGuard<'static, History>, || Some(lock(&HISTORY)), drop);
        let mut history = lock(&HISTORY);
        let now = match history.latest.take() {
            Some(latest) if latest.is_current() => latest,
            earlier => {
                let now = Arc::new(Snapshot::take());
                earlier.inspect(|earlier| history.note_differences(earlier, &now));
                now
            }
        };
        history.latest = Some(now.clone());
        (history, now)
    }

    fn note_differences(&mut self, earlier: &Snapshot, now: &Snapshot) {
        let [old, new] = [earlier, now].map(|own| BTreeSet::from_iter(own.variables()));
        for (name, _) in old.difference(&new) {
            self.changes.insert(name.into(), Change::Replaced);
        }
        for (name, _) in new.difference(&old).filter(|_| self.drivers_have_started) {
            self.changes.entry(name.into()).or_insert(Change::Added);
        }
        for (name, uncut) in LISTS.map(OsStr::new).into_iter().zip(&mut self.uncut) {
            let whole = uncut.take().or_else(|| earlier.get(name).map(Into::into));
            // Setting a variable moves its value, so one that got shorter without moving was cut.
            *uncut = whole.filter(|whole| {
                let start = now.get(name).unwrap_or_default().as_encoded_bytes();
                let rest = whole.as_encoded_bytes().strip_prefix(start);
                now.has_in_same_place(earlier, name) && rest.is_some_and(|r| r.starts_with(b":"))
            });
        }
    }
}

/// The value of a variable, as `std::env::var_os` gives it.
pub(crate) fn get(name: impl AsRef<OsStr>) -> Option<OsString> {
    let (_history, now) = History::now();
    now.get(name.as_ref()).map(Into::into)
}

/// The value of a variable, unless it is empty.
pub(crate) fn non_empty(name: impl AsRef<OsStr>) -> Option<OsString> {
    get(name).filter(|value| !value.is_empty())
}

/// Every variable, as the user gave it: a list that a loader has cut is whole again.
pub(crate) fn all() -> Vec<(OsString, OsString)> {
    let (history, now) = History::now();
    let whole = |(name, value): (&OsStr, &OsStr)| {
        let list = LISTS.iter().position(|list| *list == name);
        let uncut = list.and_then(|index| history.uncut[index].as_deref());
        (name.into(), uncut.unwrap_or(value).into())
    };
    now.variables().map(whole).collect()
}

/// A command for a child that gets the environment which the user gave this process.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(all());
    command
}

/// Takes note of the variables as they are now, so that a later change is seen.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) fn take_note() {
    drop(History::now());
}

/// Call before using a loader. The app may have started it earlier, so the values that were
/// replaced until now stay in [`changes`].
pub(crate) fn note_drivers_in_use() {
    History::now().0.drivers_have_started = true;
}

/// Call as a loader starts. If it is the first, no driver has read an earlier value.
#[cfg(feature = "layer")]
pub(crate) fn note_loader_start() {
    let (mut history, _) = History::now();
    if !std::mem::replace(&mut history.drivers_have_started, true) {
        history.changes.clear();
    }
}

/// The variables of which a driver may have read another value than the one they have now.
pub(crate) fn changes() -> BTreeMap<OsString, Change> {
    History::now().0.changes.clone()
}
