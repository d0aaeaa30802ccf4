//! Why a cache folder could not be used.

use std::io;
use std::path::{Path, PathBuf};

/// Each message is whole: it names the path and the cause.
#[derive(Debug, thiserror::Error)]
pub(crate) enum StoreError {
    #[error("{} is not trusted: {why}", path.display())]
    Untrusted { path: PathBuf, why: &'static str },
    #[error("cannot {action} {}: {source}", path.display())]
    Io {
        action: &'static str,
        path: PathBuf,
        source: io::Error,
    },
}

impl StoreError {
    /// Whether the system is short of something, or a disk or a server failed to answer.
    pub fn may_pass(&self) -> bool {
        matches!(self, Self::Io { source, .. } if super::platform::may_pass(source))
    }
}

impl From<StoreError> for io::Error {
    fn from(error: StoreError) -> Self {
        let kind = match &error {
            StoreError::Untrusted { .. } => io::ErrorKind::PermissionDenied,
            StoreError::Io { source, .. } => source.kind(),
        };
        Self::new(kind, error.to_string())
    }
}

/// Adds to an I/O error what was being done, and where.
pub(crate) trait At<T> {
    fn at(self, action: &'static str, path: &Path) -> Result<T, StoreError>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, action: &'static str, path: &Path) -> Result<T, StoreError> {
        self.map_err(|source| StoreError::Io {
            action,
            path: path.to_owned(),
            source,
        })
    }
}

/// Another process may remove any file at any time, so absence is an answer and not an error.
pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}
