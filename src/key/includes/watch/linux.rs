//! Hears through inotify which names in some folders are made, removed or renamed.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};

use crate::host::KeptFile;

/// Marks the descriptor as ours. If the app closes it and opens an epoll under its number, the
/// inode is the same.
const MARK: OFlags = OFlags::APPEND.union(OFlags::NONBLOCK);

pub(super) struct Listener {
    /// `None` only while it is dropped.
    file: Option<KeptFile>,
    /// Several paths to one folder share a number.
    folders: Vec<(i32, PathBuf)>,
}

impl Listener {
    pub fn start<'a>(folders: impl Iterator<Item = &'a PathBuf>) -> Option<Self> {
        let descriptor = inotify::init(CreateFlags::CLOEXEC).ok()?;
        fcntl_setfl(&descriptor, MARK).ok()?;
        let changes = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        let watch = |folder: &PathBuf| {
            let number = inotify::add_watch(&descriptor, folder, changes).ok()?;
            Some((number, folder.clone()))
        };
        let folders = folders.filter_map(watch).collect();
        let file = Some(KeptFile::new(descriptor.into()).ok()?);
        Some(Self { file, folders })
    }

    /// The names that have changed, for each folder that has any. Empty if some were lost.
    pub fn names(self) -> BTreeMap<PathBuf, BTreeSet<OsString>> {
        let mut names = BTreeMap::<_, BTreeSet<_>>::new();
        let Some(file) = self.own_file() else {
            return names;
        };
        let mut buffer = vec![MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(file, &mut buffer);
        while let Ok(event) = events.next() {
            if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                return BTreeMap::new();
            }
            let name = event
                .file_name()
                .map(|own| OsStr::from_bytes(own.to_bytes()));
            for (_, folder) in self.folders.iter().filter(|own| own.0 == event.wd()) {
                let known = names.entry(folder.clone()).or_default();
                known.extend(name.map(OsStr::to_owned));
            }
        }
        names
    }

    fn own_file(&self) -> Option<&File> {
        let file = self.file.as_ref()?.get().ok()?;
        fcntl_getfl(file).ok()?.contains(MARK).then_some(file)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if self.own_file().is_none() {
            std::mem::forget(self.file.take());
        }
    }
}
