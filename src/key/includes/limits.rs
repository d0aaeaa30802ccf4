//! How much work a scan takes on. hashcat, the largest user known, needs a small part of each:
//! a 2.4 MB header, and about 40 files, 4 deep, for one kernel.

use crate::common::outcome::{Cause, Reason};

/// Bytes in the source, or in one header.
pub(super) const MAX_SOURCE_SIZE: usize = 64 << 20;
/// Bytes in all headers together.
pub(super) const MAX_TOTAL_SIZE: usize = 256 << 20;
/// Bytes of headers that stay in the app's memory. Further files are read again when needed.
pub(super) const MAX_KEPT_SIZE: usize = 8 << 20;
pub(super) const MAX_HEADERS: usize = 10_000;
/// Nesting of includes, and of macro calls in a computed include. Clang stops includes here too.
pub(super) const MAX_DEPTH: usize = 200;
/// Bytes in a header's name.
pub(super) const MAX_NAME: usize = 1024;
/// Includes in all files together, times the places where each is looked for.
pub(super) const MAX_LOOKUPS: usize = 100_000;
/// Bytes that macro expansion may handle, over all computed includes.
pub(super) const MAX_EXPANSION: usize = 16 << 20;

pub(super) fn past(text: impl Into<String>) -> Reason {
    Reason::new(Cause::Limit, text)
}

pub(super) fn too_large() -> Reason {
    past(format!("is larger than {} MiB", MAX_SOURCE_SIZE >> 20))
}

pub(super) fn too_many_lookups() -> Reason {
    past(format!("the includes take over {MAX_LOOKUPS} lookups"))
}

/// What is left of [`MAX_EXPANSION`].
pub(super) struct Budget(usize);

impl Budget {
    /// Charged on top of an item's bytes, so that many tiny items are bounded too.
    const ITEM_COST: usize = 8;

    pub fn new() -> Self {
        Self(MAX_EXPANSION)
    }

    pub fn spend(&mut self, bytes: usize) -> Result<(), Reason> {
        self.0 = self.0.saturating_sub(bytes + Self::ITEM_COST);
        if self.0 == 0 {
            let limit = MAX_EXPANSION >> 20;
            return Err(past(format!("needs over {limit} MiB of macro expansion")));
        }
        Ok(())
    }
}
