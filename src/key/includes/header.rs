//! A header that a scan has found.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use super::files::{self, Stamp};
use crate::common::digest::Digest;

/// A file that a directive may lead to.
#[derive(Clone)]
pub(crate) struct Header {
    /// As spelled in the first directive that led here.
    pub name: String,
    pub place: Place,
    pub digest: Digest,
    /// `None` for a file that was too large to keep in the app's memory.
    pub(super) kept: Option<Arc<[u8]>>,
    /// `None` for an embedded header.
    pub(super) stamp: Option<Stamp>,
}

/// Where a header was found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    /// Held by the app, under this normalised name.
    Embedded(String),
    /// The folder joined with the name: not canonicalised, and relative if the folder was.
    File(PathBuf),
}

impl Header {
    /// The text that was scanned. A large file is read again, which fails if it has changed or if
    /// memory is short.
    pub fn text(&self) -> io::Result<Arc<[u8]>> {
        match (&self.kept, &self.place) {
            (Some(text), _) => Ok(text.clone()),
            (None, Place::File(path)) => read_unchanged(path, self.digest),
            (None, Place::Embedded(_)) => Err(io::ErrorKind::NotFound.into()),
        }
    }
}

/// Reads the header at `path`, and fails unless it has this digest.
pub(crate) fn read_unchanged(path: &std::path::Path, digest: Digest) -> io::Result<Arc<[u8]>> {
    let stamp = files::look(path)?.ok_or(io::ErrorKind::NotFound)?;
    let text = files::read(path, stamp.size)?;
    match digest_of(&text) == digest {
        true => Ok(text),
        false => Err(io::Error::other("it has changed")),
    }
}

/// The digest that a header goes by in a signature.
pub(crate) fn digest_of(text: &[u8]) -> Digest {
    stands_for(text).unwrap_or_else(|| Digest::of(text))
}

/// How the stub of a header starts. The digest of that header follows.
pub(super) const STUB_START: &[u8] =
    b"#error clstash did not store this header, because the first compiler did \
    not read it. Its SHA-256 is ";

/// The digest of the header that `text` is the stub of.
fn stands_for(text: &[u8]) -> Option<Digest> {
    let mut digest = [0; 32];
    hex::decode_to_slice(text.strip_prefix(STUB_START)?.get(..64)?, &mut digest).ok()?;
    Some(Digest(digest))
}
