//! Doing what may crash the driver, so that the next process knows if it did.

use crate::common::digest::Key;
use crate::store::folder::Kind;
use crate::store::tiers::Tiers;

/// For the trial load of the native code of the entry under `key`.
pub(crate) fn with_native_code(tiers: &Tiers, key: Key) -> impl Fn(&mut dyn FnMut()) -> bool {
    move |work| attempt(tiers, &format!("trying native code of {key}"), work)
}

/// Does `work` while a note about `what` exists. If that note is there already, an earlier process
/// has died of it: then nothing is done, and this gives false.
pub(crate) fn attempt(tiers: &Tiers, what: &str, work: &mut dyn FnMut()) -> bool {
    let (note, store) = (Key::of(what), tiers.writable());
    let has_died = store.is_some_and(|store| store.read_note(&note).is_some());
    if !has_died {
        store.inspect(|store| _ = store.write(Kind::Note, &note, what.as_bytes()));
        work();
    }
    store.inspect(|store| _ = store.remove(Kind::Note, &note));
    !has_died
}
