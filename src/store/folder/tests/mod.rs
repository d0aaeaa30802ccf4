//! The store on a real file system.

mod eviction;
mod files;
mod locks;
#[cfg(unix)]
mod processes;
#[cfg(unix)]
mod trust;
#[cfg(windows)]
mod windows;

use std::fs::File;
use std::io::Read as _;
use std::path::Path;
use std::time::{Duration, SystemTime};

use tempfile::TempDir;

use super::{Kind, Ownership, Store};
use crate::Key;

const HOUR: Duration = Duration::from_secs(3600);
const DAY: Duration = HOUR.saturating_mul(24);
const KINDS: [Kind; 3] = [Kind::Entry, Kind::Pending, Kind::Note];

/// A store whose folder does not exist yet.
fn store_with_cap(max_size: u64) -> (TempDir, Store) {
    let parent = TempDir::new().unwrap();
    let store = Store::new(parent.path().join("cache"), Ownership::Named, max_size);
    (parent, store)
}

fn new_store() -> (TempDir, Store) {
    store_with_cap(1 << 30)
}

fn key(number: u32) -> Key {
    Key::of(number.to_le_bytes())
}

fn read(store: &Store, kind: Kind, key: &Key) -> Option<Vec<u8>> {
    let mut stored = store.open(kind, key).unwrap()?;
    let mut bytes = Vec::new();
    stored.file.read_to_end(&mut bytes).unwrap();
    Some(bytes)
}

#[cfg(unix)]
fn open_for_times(path: &Path) -> File {
    File::open(path).unwrap()
}

#[cfg(windows)]
use windows::open_for_times;

fn set_age(path: &Path, age: Duration) {
    let file = open_for_times(path);
    file.set_modified(SystemTime::now() - age).unwrap();
}

fn names_in(folder: &Path) -> Vec<String> {
    let children = super::children(folder).unwrap();
    let mut names: Vec<_> = children.into_iter().map(|(name, _)| name).collect();
    names.sort();
    names
}
