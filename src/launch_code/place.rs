//! Finding a program's new files in the driver's cache.
//!
//! Code that is collected goes on to other machines, so only files that the driver has just written
//! are trusted. Any other file tells only which launch is wanted, and a worker makes that code anew.

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::restore::TEMPORARY;
use crate::driver::CodeFolder;
use crate::entry::{Launch, LaunchFile, MOST_LAUNCH_BYTES};
use crate::store::folder::platform::{self, Access};

/// Some file systems keep times this coarsely, so a recent time may stand for further changes.
const COARSEST_TIME: Duration = Duration::from_secs(2);
/// Files take their times from a clock that may be this far behind.
const CLOCK_TICK: Duration = Duration::from_millis(10);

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

/// What a look at a place found, beyond the files that were known.
#[derive(Default)]
pub(crate) struct Found {
    pub files: Vec<LaunchFile>,
    /// The launches whose files are not to be trusted.
    pub doubted: Vec<Launch>,
    /// The launches that this process compiled, but whose files the app has deleted.
    pub lost: Vec<Launch>,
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

    /// Adds to `found` what is not known yet. Only files from `began` on are trusted.
    pub fn look(&mut self, began: SystemTime, found: &mut Found) {
        let listed = self.folder.list();
        if listed.is_empty() {
            let loaded = self.folder.list_loaded().into_iter();
            let lost = loaded.filter(|name| !self.known.contains(name));
            let launch = |name: String| self.folder.launch_of(&name, None);
            found.lost.extend(lost.filter_map(launch));
        }
        for name in listed {
            if self.known.contains(&name) || name.contains(TEMPORARY) {
                continue;
            }
            let is_polled = self.folder.changes_with().is_some();
            let is_trusted = |path: &Path, written| {
                written + CLOCK_TICK >= began && (!is_polled || is_untouched(path, written))
            };
            match self.read(&name, is_trusted) {
                Some(file) => found.files.push(file),
                None => found.doubted.extend(self.folder.launch_of(&name, None)),
            }
        }
    }

    /// The sound files but for `these`, whenever they were written, as the driver would use them.
    pub(super) fn files_but(&mut self, these: &HashSet<&str>) -> Vec<LaunchFile> {
        let mut names = self.folder.list();
        names.retain(|name| !these.contains(&**name) && !name.contains(TEMPORARY));
        let read = |name: &String| self.read(name, |_, _| true);
        names.iter().filter_map(read).collect()
    }

    fn read(
        &mut self,
        name: &str,
        is_trusted: impl Fn(&Path, SystemTime) -> bool,
    ) -> Option<LaunchFile> {
        let path = self.folder.path_of(name);
        let found = std::fs::symlink_metadata(&path).ok()?;
        let (size, time) = (found.len(), platform::modified(&found));
        let is_fit =
            found.is_file() && crate::host::is_own(&found) && size <= MOST_LAUNCH_BYTES as u64;
        if !is_fit || !is_trusted(&path, time) || self.refused.get(name) == Some(&(size, time)) {
            return None;
        }
        let mut bytes = Vec::with_capacity(size as usize);
        let file = platform::open(&path, Access::Read).ok()?;
        file.take(size).read_to_end(&mut bytes).ok()?;
        let sound = self.folder.sound_file(self.device, name.into(), bytes);
        if sound.is_none() {
            self.refused.insert(name.into(), (size, time));
        }
        sound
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

/// A driver that compiles while the app runs writes each file elsewhere and moves it into its
/// folder. So a file that is newer than its folder was changed by something else.
fn is_untouched(path: &Path, written: SystemTime) -> bool {
    let folder = path.parent().and_then(|folder| folder.metadata().ok());
    folder.is_some_and(|folder| platform::modified(&folder) >= written)
}
