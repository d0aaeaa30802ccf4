//! Proof that a store is still alive in some process. Process ids cannot give it: they are reused,
//! and mean nothing in another container.

use std::fs::TryLockError;
use std::io;

use super::platform::{self, Access};
use super::{At as _, Attempt, LockFile, Store, StoreError};
use crate::host::mutex::lock;

#[derive(Debug)]
pub(super) struct Presence {
    id: String,
    lock: LockFile,
}

impl Store {
    /// An id that [`is_present`](Self::is_present) until this store is dropped or its process ends.
    /// Fails where the file system has no locks.
    pub fn presence(&self) -> Result<String, StoreError> {
        let mut slot = lock(&self.presence);
        if let Some(presence) = slot.as_ref().filter(|presence| presence.lock.is_held()) {
            return Ok(presence.id.clone());
        }
        self.prepare()?;
        let presence = self.announce().at("lock a file in", &self.layout.locks())?;
        Ok(slot.insert(presence).id.clone())
    }

    fn announce(&self) -> io::Result<Presence> {
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(io::Error::other)?;
        let id = hex::encode(random);
        let path = self.layout.presence(&id);
        match LockFile::try_acquire(&path.ok_or(io::ErrorKind::InvalidInput)?)? {
            Attempt::Held(lock) => Ok(Presence { id, lock }),
            Attempt::Busy(_) => Err(io::ErrorKind::WouldBlock.into()),
        }
    }

    /// Whether the store that gave out `id` is alive. Any text is safe to pass.
    pub fn is_present(&self, id: &str) -> bool {
        let path = self.layout.presence(id);
        let file = path.and_then(|path| platform::open(&path, Access::Read).ok());
        // Shared, so that two who ask at once do not take each other for the owner.
        file.is_some_and(|file| {
            matches!(
                platform::try_lock_shared(&file),
                Err(TryLockError::WouldBlock)
            )
        })
    }
}
