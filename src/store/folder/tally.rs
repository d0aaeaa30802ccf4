//! An upper estimate of the store's size, kept as the *length* of a file: one byte a block.
//!
//! Appending is the one atomic addition that file systems offer, so writers need no lock, and none
//! can hold up another. Removals are not subtracted; each collection measures and corrects it.

use std::fs;
use std::io::{self, Write as _};
use std::path::Path;
use std::time::SystemTime;

use super::platform::{self, Access};

const BLOCK: u64 = 4096;

/// Counts `bytes` in and returns the new estimate. Fails if the store was never measured.
pub(super) fn add(path: &Path, bytes: u64) -> io::Result<u64> {
    let mut file = platform::open(path, Access::Append)?;
    let added = bytes.div_ceil(BLOCK).max(1);
    let blocks = platform::regular(&file)?.len() + added;
    // With room for what others append meanwhile.
    platform::check_file_size(blocks.saturating_mul(2))?;
    file.write_all(&vec![0; added as usize])?;
    Ok(file.metadata()?.len().saturating_mul(BLOCK))
}

pub(super) fn read(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |metadata| metadata.len().saturating_mul(BLOCK))
}

/// Sets the estimate to what was `measured`, plus what was added since it stood at `before`.
pub(super) fn correct(path: &Path, before: u64, measured: u64) -> io::Result<()> {
    let file = platform::open(path, Access::Create)?;
    let now = platform::regular(&file)?.len();
    let blocks = measured.div_ceil(BLOCK) + now.saturating_sub(before / BLOCK);
    platform::check_file_size(blocks)?;
    file.set_len(blocks)
}

pub(super) fn last_write(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).ok()?.modified().ok()
}
