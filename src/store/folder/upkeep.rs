//! The upkeep that follows a write: eviction past the cap, and a daily sweep. Reads need none.

use std::fs::{self, DirEntry};
use std::time::{Duration, SystemTime};

use super::collect::age;
use super::lock::{self, TIMEOUTS};
use super::platform::{self, Access};
use super::{
    Kind, Listed, Lock, LockFile, Rules, Store, Wait, WorkFolder, children, layout, tally,
};
use crate::Key;

const SWEEP_INTERVAL: Duration = Duration::from_secs(24 * 60 * 60);
/// Writing a file takes moments, but a scratch folder may serve a long compile.
const FILE_LEFTOVER_AGE: Duration = Duration::from_secs(60 * 60);
const FOLDER_LEFTOVER_AGE: Duration = SWEEP_INTERVAL;
/// No app is left that wants a job so old, or that loads an entry which was suspected then.
const WORK_LEFTOVER_AGE: Duration = SWEEP_INTERVAL.saturating_mul(30);

impl Store {
    pub(super) fn after_write(&self, kind: Kind, key: &Key, bytes: u64) {
        self.remember_cap();
        let (tally, cap) = (self.layout.tally(), self.max_size());
        let mut full = match tally::add(&tally, bytes) {
            Ok(estimate) if estimate > cap => true,
            Ok(_) if !self.is_sweep_due() => return,
            _ => false,
        };
        // A second round takes in what others wrote meanwhile, since they left the work to us.
        for _ in 0..2 {
            let lock = lock::acquire(&self.layout.sweep_lock(), Wait::No, TIMEOUTS);
            if matches!(lock, Lock::Busy) {
                return;
            }
            let _ = platform::open(&self.layout.swept(), Access::Create)
                .and_then(|stamp| platform::touch(&stamp));
            // Freeing a tenth pays for the scan: n files are listed once in n/10 writes.
            let rules = Rules {
                max_size: Some(cap - if full { cap / 10 } else { 0 }),
                ..Rules::default()
            };
            let just_written = |file: &Listed| file.kind == kind && file.key == *key;
            let collected = self.collect_sparing(rules, just_written);
            if let Some(error) = collected.map_or_else(Some, |collected| collected.failure) {
                let message = format_args!("cannot keep the cache within its size: {error}");
                self.reporter.warn("eviction", message);
                return;
            }
            drop(lock);
            full = tally::read(&tally) > cap;
            if !full {
                return;
            }
        }
    }

    /// Removes the files of the locks whose holders were killed.
    #[cfg(feature = "cli")]
    pub fn remove_free_locks(&self) {
        for (name, child) in children(&self.layout.locks()).unwrap_or_default() {
            // An empty one is about to be locked by the process that has just made it.
            if layout::is_lock(&name) && child.metadata().is_ok_and(|own| own.len() > 0) {
                let _ = LockFile::try_acquire(&child.path());
            }
        }
    }

    fn is_sweep_due(&self) -> bool {
        let swept = fs::metadata(self.layout.swept()).and_then(|stamp| stamp.modified());
        !swept.is_ok_and(|swept| age(swept, SystemTime::now()) < SWEEP_INTERVAL)
    }

    /// Removes the temporary files and locks that dead processes left.
    pub(super) fn sweep_leftovers(&self, now: SystemTime) {
        let is_older = |child: &DirEntry, limit| {
            let modified = child.metadata().and_then(|metadata| metadata.modified());
            modified.is_ok_and(|modified| age(modified, now) > limit)
        };
        platform::finish_removals(self.layout.version(), layout::DEPTH);
        for (name, child) in children(&self.layout.temporaries()).unwrap_or_default() {
            if !layout::is_temporary(&name) {
                continue;
            }
            if child.file_type().is_ok_and(|kind| kind.is_dir()) {
                if is_older(&child, FOLDER_LEFTOVER_AGE) {
                    let _ = fs::remove_dir_all(child.path());
                }
            } else if is_older(&child, FILE_LEFTOVER_AGE) {
                let _ = fs::remove_file(child.path());
            }
        }
        for folder in [WorkFolder::Jobs, WorkFolder::Running] {
            for (_, child) in children(&self.work_folder(folder)).unwrap_or_default() {
                if is_older(&child, WORK_LEFTOVER_AGE) {
                    let _ = LockFile::try_acquire(&child.path());
                }
            }
        }
        for (name, child) in children(&self.layout.locks()).unwrap_or_default() {
            if layout::is_lock(&name) && is_older(&child, FILE_LEFTOVER_AGE) {
                // Letting go of a lock deletes its file; one that is held stays.
                let _ = LockFile::try_acquire(&child.path());
            }
        }
    }
}
