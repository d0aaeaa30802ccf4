//! Notices a header that comes and goes while the compiler runs, as in a switch of branch.
//!
//! A second scan cannot see such a file, but its folder's time of change shows that something
//! happened there. The same holds for a folder or link on the way that is swapped and put back.
//! A folder may also be busy with other files, so on Linux the names are told apart by inotify.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "not_linux.rs")]
mod system;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use super::files::{self, Stamp};
use system::Listener;

/// A folder that changed this lately may be busy, or may change again within one tick of its clock.
const LATELY: Duration = Duration::from_secs(5);
/// Linux follows no more links than this in one path.
const MAX_LINKS: usize = 40;

/// Every step of every path at which a header was looked for, as it was before the compile.
pub(crate) struct HeaderWatch {
    folders: BTreeMap<PathBuf, Folder>,
    listener: Option<Listener>,
}

struct Folder {
    stamp: Option<Stamp>,
    /// The names that the paths go through, each with its stamp if it exists.
    names: BTreeMap<OsString, Option<Stamp>>,
}

impl HeaderWatch {
    /// `expects_changes` says that these folders have disturbed a compile before.
    pub(super) fn start<'a>(paths: impl Iterator<Item = &'a Path>, expects_changes: bool) -> Self {
        let mut folders = BTreeMap::new();
        paths.for_each(|path| add_path(&mut folders, path, MAX_LINKS));
        let is_recent = |stamp: &Stamp| stamp.is_younger_than(LATELY);
        let is_busy = |folder: &Folder| {
            let mut children = folder.names.values();
            folder.stamp.as_ref().is_some_and(is_recent)
                && children.any(|child| child.as_ref().is_none_or(is_recent))
        };
        // Closing a listener takes about 10 ms, so quiet folders go without one.
        let listens = !folders.is_empty() && (expects_changes || folders.values().any(is_busy));
        let listener = listens.then(|| Listener::start(folders.keys())).flatten();
        if listener.is_some() {
            // A change from just before would go unheard, and be taken for another machine's.
            (folders.iter_mut()).for_each(|(path, own)| own.stamp = files::stamp_of(path));
        }
        Self { folders, listener }
    }

    /// Whether some path may have led to another file at any time since the start.
    pub fn was_disturbed(self) -> bool {
        // The times are read first, so that every change that they show has been heard too.
        let is_suspect = |(path, folder): (&PathBuf, &Folder)| {
            let may_have_changed = |(name, stamp): (&OsString, &Option<Stamp>)| {
                stamp.is_none() || files::stamp_of_entry(&path.join(name)) != *stamp
            };
            files::stamp_of(path) != folder.stamp && folder.names.iter().any(may_have_changed)
        };
        let suspects = Vec::from_iter(self.folders.iter().map(is_suspect));
        let heard = self.listener.map(Listener::names).unwrap_or_default();
        (self.folders.iter().zip(suspects)).any(|((path, folder), is_suspect)| {
            // Nothing is heard of what another machine does on a network drive.
            heard.get(path).map_or(is_suspect, |changed| {
                folder.names.keys().any(|name| changed.contains(name))
            })
        })
    }
}

/// Adds each step of `path`, up to the first that does not exist.
fn add_path(folders: &mut BTreeMap<PathBuf, Folder>, path: &Path, links_left: usize) {
    let mut reached = PathBuf::from(".");
    for component in path.components() {
        let next = reached.join(component);
        if let Component::Normal(name) = component {
            let folder = folders.entry(reached.clone()).or_insert_with(|| Folder {
                stamp: files::stamp_of(&reached),
                names: BTreeMap::new(),
            });
            let is_new = !folder.names.contains_key(name);
            let stamp = folder.names.entry(name.into());
            if stamp
                .or_insert_with(|| files::stamp_of_entry(&next))
                .is_none()
            {
                return;
            }
            if is_new
                && links_left > 0
                && let Ok(target) = fs::read_link(&next)
            {
                add_path(folders, &reached.join(target), links_left - 1);
            }
        }
        reached = next;
    }
}
