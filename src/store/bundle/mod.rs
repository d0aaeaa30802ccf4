//! Many entries in one file, to import or to read in place. It knows keys and bytes only.
//!
//! ```text
//! bundle  = start envelope* row* trailer
//! start   = "clstash bundle" 00 version:u8
//! row     = key:32 offset:u64 size:u64                 ascending by key, as the envelopes are
//! trailer = start count:u64 sha256(all before the trailer):32 seal:97
//! ```
//!
//! Numbers are little-endian. The trailer's seal signs the 56 bytes before it, and so the whole
//! file. Each envelope has a seal too, so that a lookup can trust one entry without reading the
//! rest. Nothing records a time or a place: the same entries and key give the same bytes.

mod read;
#[cfg(test)]
mod tests;
mod write;

use std::io;

pub(crate) use read::Bundle;
pub(crate) use write::Writer;

use crate::Key;
use crate::common::digest::Digest;
use crate::store::signing::{Rejection, SEAL_SIZE};

const START: &[u8; 16] = b"clstash bundle\0\x01";
const ROW_SIZE: usize = 48;
const SIGNED_SIZE: usize = START.len() + 8 + 32;
const TRAILER_SIZE: usize = SIGNED_SIZE + SEAL_SIZE;

/// Keeps the index, which is all that grows in memory, under 50 MiB.
const MAX_ENTRIES: u64 = 1_000_000;

/// What is wrong with a bundle. Each message follows the bundle's name.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("cannot be read: {0}")]
    Io(#[from] io::Error),
    #[error("{0}")]
    Whole(#[from] Rejection),
    #[error("holds an entry, {0:.12}, that {1}")]
    Entry(Key, Rejection),
    #[error("has more than the limit of {MAX_ENTRIES} entries")]
    TooManyEntries,
}

/// Where an entry's envelope lies.
#[derive(Clone, Copy)]
struct Row {
    key: Key,
    offset: u64,
    size: u64,
}

impl Row {
    fn to_bytes(self) -> Vec<u8> {
        let (offset, size) = (self.offset.to_le_bytes(), self.size.to_le_bytes());
        [&self.key.0.0[..], &offset, &size].concat()
    }

    fn from_bytes(bytes: &[u8; ROW_SIZE]) -> Self {
        Self {
            key: Key(Digest(field(bytes, 0))),
            offset: u64::from_le_bytes(field(bytes, 32)),
            size: u64::from_le_bytes(field(bytes, 40)),
        }
    }
}

fn field<const N: usize>(record: &[u8], at: usize) -> [u8; N] {
    std::array::from_fn(|i| record[at + i])
}
