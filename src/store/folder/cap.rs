//! The cap on the folder's size. The folder remembers the last one that was set, so that a process
//! which sets none, such as a command typed in another shell, does not shrink it to the default.

use std::io::{self, Read as _};

use super::Store;
use super::platform::{self, Access};

impl Store {
    pub fn max_size(&self) -> u64 {
        match self.is_cap_default {
            true => self.max_size.max(self.remembered_cap().unwrap_or(0)),
            false => self.max_size,
        }
    }

    pub(super) fn remember_cap(&self) {
        // The largest number stands in for a cap that could not be read.
        let is_set = !self.is_cap_default && self.max_size != u64::MAX;
        if is_set && self.remembered_cap() != Some(self.max_size) {
            let _ = self.replace(&self.layout.cap(), self.max_size.to_string().as_bytes());
        }
    }

    fn remembered_cap(&self) -> Option<u64> {
        let file = platform::open(&self.layout.cap(), Access::Read).ok()?;
        io::read_to_string(file.take(32)).ok()?.trim().parse().ok()
    }
}
