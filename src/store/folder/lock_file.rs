//! A file that exists while it is locked. The system frees the lock when its holder dies.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::platform::{self, Access, is_at};
use crate::host::KeptFile;

/// A held lock. Each has an open file of its own, so threads exclude each other as processes do.
#[derive(Debug)]
pub(crate) struct LockFile {
    file: Arc<KeptFile>,
    path: PathBuf,
    process: u32,
}

pub(crate) enum Attempt {
    Held(LockFile),
    /// Somebody else holds this file.
    Busy(File),
}

impl LockFile {
    /// Never waits. Fails where the file cannot be made, or the file system has no locks.
    pub fn try_acquire(path: &Path) -> io::Result<Attempt> {
        // A holder deletes the file before it lets go, so the one we locked may be a dead one.
        for _ in 0..100 {
            let file = platform::open(path, Access::Create)?;
            platform::regular(&file)?;
            match platform::try_lock(&file) {
                Ok(()) if is_at(&file, path) => {
                    return Ok(Attempt::Held(Self {
                        file: Arc::new(KeptFile::new(file)?),
                        path: path.to_owned(),
                        process: std::process::id(),
                    }));
                }
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => return Ok(Attempt::Busy(file)),
                Err(TryLockError::Error(error)) => {
                    let _ = platform::remove(path);
                    return Err(error);
                }
            }
        }
        Err(io::Error::other("the file keeps being replaced"))
    }

    pub(super) fn file(&self) -> &Arc<KeptFile> {
        &self.file
    }

    /// False in a forked child, and once the file was deleted, taken over, or closed by the app.
    pub(super) fn is_held(&self) -> bool {
        let is_in_place = |file| is_at(file, &self.path);
        self.process == std::process::id() && self.file.get().is_ok_and(is_in_place)
    }
}

impl Drop for LockFile {
    fn drop(&mut self) {
        if self.is_held() {
            let _ = platform::remove(&self.path);
            // Closing is not enough: a forked child may have the file open too.
            let _ = self.file.get().and_then(platform::unlock);
        }
    }
}
