//! Notes that the driver's cache may hold wrong code for a key, so that the next compile of it
//! goes past that cache and replaces what others have stored.

use crate::common::digest::Key;
use crate::store::folder::{Kind, Store};

pub(crate) fn set(store: &Store, key: Key) {
    let _ = store.write(Kind::Note, &note(key), b"");
}

pub(super) fn is_set(store: &Store, key: Key) -> bool {
    matches!(store.open(Kind::Note, &note(key)), Ok(Some(_)))
}

pub(super) fn clear(store: &Store, key: Key) {
    let _ = store.remove(Kind::Note, &note(key));
}

fn note(key: Key) -> Key {
    Key::of(format!("edited while compiling {key}"))
}
