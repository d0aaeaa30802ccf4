//! The folders for work in hand: the apps that are running, and the jobs that wait for a worker.
//!
//! Their files name paths and variables, and tell a worker what to run. So each is for its owner
//! alone, and nobody acts on another user's.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::platform::{self, Access};
use super::{At as _, Store, StoreError, children, layout};

#[derive(Clone, Copy)]
pub(crate) enum WorkFolder {
    Running,
    Jobs,
}

impl Store {
    pub fn work_folder(&self, folder: WorkFolder) -> PathBuf {
        self.layout.version().join(match folder {
            WorkFolder::Running => "running",
            WorkFolder::Jobs => "jobs",
        })
    }

    /// The names of the files in `folder`, in no order.
    pub fn work_files(&self, folder: WorkFolder) -> Vec<String> {
        let children = children(&self.work_folder(folder)).unwrap_or_default();
        children.into_iter().map(|(name, _)| name).collect()
    }

    /// Creates `folder`, and all else that is missing of the store.
    pub fn prepare_work(&self, folder: WorkFolder) -> Result<(), StoreError> {
        self.prepare()?;
        self.ensure_folder(&self.work_folder(folder))
    }

    /// A new file in `folder` that only this user can read. It goes when dropped, unless it is kept.
    pub fn new_work_file(
        &self,
        folder: WorkFolder,
        suffix: &str,
    ) -> Result<NamedTempFile, StoreError> {
        let path = self.work_folder(folder);
        if !(self.check_root()? && self.check_folder(&path)?) {
            self.prepare_work(folder)?;
        }
        let file = layout::temporary().suffix(suffix).tempfile_in(&path);
        file.at("write", &path)
    }

    /// Writes or replaces a file in `folder` atomically.
    pub fn write_work_file(
        &self,
        folder: WorkFolder,
        name: &str,
        bytes: &[u8],
    ) -> Result<(), StoreError> {
        let mut file = self.new_work_file(folder, ".tmp")?;
        let path = self.work_folder(folder).join(name);
        platform::check_file_size(bytes.len() as u64)
            .and_then(|()| file.write_all(bytes))
            .and_then(|()| platform::persist(&mut file, &path))
            .at("write", &path)
    }
}

/// Opens a regular file, if it is this user's.
pub(crate) fn open_own(path: &Path, access: Access) -> Option<File> {
    let file = platform::open(path, access).ok()?;
    crate::host::is_own(&platform::regular(&file).ok()?).then_some(file)
}

/// The content of a regular file, if it is this user's.
pub(crate) fn read_own(path: &Path) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    let read: io::Result<_> = open_own(path, Access::Read)?.read_to_end(&mut bytes);
    read.ok().map(|_| bytes)
}
