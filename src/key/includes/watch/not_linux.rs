//! In place of `linux.rs`: nothing is heard, so the folders' times decide alone.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::PathBuf;

pub(super) enum Listener {}

impl Listener {
    pub fn start<'a>(_: impl Iterator<Item = &'a PathBuf>) -> Option<Self> {
        None
    }

    pub fn names(self) -> BTreeMap<PathBuf, BTreeSet<OsString>> {
        match self {}
    }
}
