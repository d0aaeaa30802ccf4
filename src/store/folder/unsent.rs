//! Marks for the entries that a remote may lack: the empty files `v1/unsent/<remote>-<key>`.

use std::path::PathBuf;

use super::platform::{self, Access};
use super::{At as _, Store, StoreError, children};
use crate::Key;

impl Store {
    /// Marks `key` as unsent to the remote whose address has the digest `remote`.
    pub fn mark_unsent(&self, remote: &Key, key: &Key) -> Result<(), StoreError> {
        if self.check_root()? {
            self.ensure_folder(&self.unsent_folder())?;
            let path = self.unsent_mark(remote, key);
            if !path.exists() {
                platform::open(&path, Access::Create).at("write", &path)?;
            }
        }
        Ok(())
    }

    /// A failure is ignored, since a spare mark only costs one request.
    pub fn unmark_unsent(&self, remote: &Key, key: &Key) {
        let _ = platform::remove(&self.unsent_mark(remote, key));
    }

    /// The keys that are marked for `remote`. Some may have lost their entries since.
    pub fn unsent(&self, remote: &Key) -> Vec<Key> {
        let marks = children(&self.unsent_folder()).unwrap_or_default();
        let start = format!("{remote:.16}-");
        let key_of = |name: &str| name.strip_prefix(&start)?.parse().ok();
        marks.iter().filter_map(|(name, _)| key_of(name)).collect()
    }

    fn unsent_folder(&self) -> PathBuf {
        self.layout.version().join("unsent")
    }

    fn unsent_mark(&self, remote: &Key, key: &Key) -> PathBuf {
        self.unsent_folder().join(format!("{remote:.16}-{key}"))
    }
}
