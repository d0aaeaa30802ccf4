//! Finding a program's new files in the driver's cache.

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::time::{Duration, SystemTime};

use super::grow::Collected;
use super::restore::TEMPORARY;
use crate::driver::CodeFolder;
use crate::entry::MOST_LAUNCH_BYTES;
use crate::store::folder::platform::{self, Access};

/// Some file systems keep times this coarsely, so a recent time may stand for further changes.
const COARSEST_TIME: Duration = Duration::from_secs(2);

/// Where the driver keeps a program's code for one kind of device.
pub(crate) struct Place {
    pub device: usize,
    pub folder: Box<dyn CodeFolder>,
    /// The files that the entry has, or that need no second look.
    pub(super) known: HashSet<String>,
    /// The size and time of each file that was unsound, which may yet be completed.
    refused: HashMap<String, (u64, SystemTime)>,
    /// The folder's time of change at the last look, if that time was old enough to be trusted.
    seen: Option<SystemTime>,
}

impl Place {
    pub fn new<'a>(
        device: usize,
        folder: Box<dyn CodeFolder>,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        Self {
            device,
            folder,
            known: known.into_iter().map(Into::into).collect(),
            refused: HashMap::new(),
            seen: None,
        }
    }

    /// The sound files that are not known yet, each with the time that it was written.
    pub fn new_files(&mut self) -> Vec<(Collected, SystemTime)> {
        let known = std::mem::take(&mut self.known);
        let files = self.files_but(&known);
        self.known = known;
        files
    }

    pub(super) fn files_but(&mut self, known: &HashSet<String>) -> Vec<(Collected, SystemTime)> {
        let mut names = self.folder.list();
        names.retain(|name| !known.contains(name) && !name.contains(TEMPORARY));
        names
            .into_iter()
            .filter_map(|name| self.read(name))
            .collect()
    }

    fn read(&mut self, name: String) -> Option<(Collected, SystemTime)> {
        let path = self.folder.path_of(&name);
        let found = std::fs::symlink_metadata(&path).ok()?;
        let (size, time) = (found.len(), platform::modified(&found));
        let is_fit =
            found.is_file() && crate::host::is_own(&found) && size <= MOST_LAUNCH_BYTES as u64;
        if !is_fit || self.refused.get(&name) == Some(&(size, time)) {
            return None;
        }
        let mut bytes = Vec::with_capacity(size as usize);
        let file = platform::open(&path, Access::Read).ok()?;
        file.take(size).read_to_end(&mut bytes).ok()?;
        if !self.folder.is_sound(&name, &bytes) {
            self.refused.insert(name, (size, time));
            return None;
        }
        let file = Collected {
            device: self.device,
            launch: self.folder.launch_of(&name, &bytes),
            name,
            bytes: bytes.into(),
        };
        Some((file, time))
    }

    /// Whether a file may have arrived since this was last asked. It costs one system call.
    pub(super) fn may_have_changed(&mut self) -> bool {
        let Some(path) = self.folder.changes_with() else {
            return false;
        };
        let time = path.metadata().and_then(|own| own.modified()).ok();
        let is_settled = |time: &SystemTime| time.elapsed().is_ok_and(|age| age > COARSEST_TIME);
        let before = std::mem::replace(&mut self.seen, time.filter(is_settled));
        before != time
    }
}
