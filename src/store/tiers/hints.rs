//! Finds the entries that are like a build that missed, without searching the store.
//!
//! Two notes list the latest keys stored: one for the program's name and one for its source.
//! A lost update costs only a vaguer reason. A bundle has no notes, so the start of each of its
//! entries is read.

use super::Tiers;
use super::bundles::BundleTier;
use crate::common::digest::{Digest, Key};
use crate::common::outcome::{Cause, Reason};
use crate::entry::Entry;
use crate::key::includes::Header;
use crate::key::signature::{Signature, SourceChange, nearest};
use crate::recipe::Recipe;
use crate::store::folder::{Kind, Store};

const KEYS_KEPT: usize = 12;
const MOST_SIGNATURES: usize = 256;

/// What a build that missed was to be compiled from.
pub(crate) struct Texts<'a> {
    pub source: Option<&'a [u8]>,
    pub headers: &'a [Header],
}

impl Tiers {
    /// Why there is no entry for `wanted`, the signature of the program called `name`.
    pub fn explain_miss(&self, name: &str, wanted: &Signature, texts: &Texts) -> Reason {
        let mut reason = self.compare_with_similar(name, wanted, texts);
        for absent in self
            .read_only
            .iter()
            .map(Store::root)
            .filter(|root| !root.exists())
        {
            let trouble = format!(
                "the read-only folder or bundle {} does not exist",
                absent.display()
            );
            self.reporter
                .warn(&trouble, format_args!("{trouble}; check CLSTASH_READ_DIRS"));
            reason.text += &format!("; {trouble}");
        }
        reason
    }

    /// The signatures of the entries that each folder has used last, and of the first in each bundle.
    pub fn some_signatures(&self) -> Vec<Signature> {
        let mut signatures = Vec::new();
        for store in self.folders() {
            let mut files = store.list(Kind::Entry).unwrap_or_default();
            files.sort_by_key(|file| std::cmp::Reverse(file.used));
            let latest = files.iter().take(MOST_SIGNATURES);
            signatures.extend(latest.filter_map(|file| signature_in(store, file.key)));
        }
        let bundled = self.bundles.iter().flat_map(BundleTier::heads);
        signatures.extend(bundled.map(|(_, signature)| signature));
        signatures
    }

    fn compare_with_similar(&self, name: &str, wanted: &Signature, texts: &Texts) -> Reason {
        let mut similar = Vec::new();
        for store in self.folders() {
            let keys: Vec<_> = notes(name, wanted)
                .flat_map(|note| keys_in(store, note))
                .collect();
            let others = keys.iter().filter(|key| **key != wanted.key());
            similar.extend(others.filter_map(|key| signature_in(store, *key)));
            if keys.contains(&wanted.key()) {
                return Reason::new(Cause::Removed, "its entry was evicted or removed");
            }
        }
        let ours = Vec::from_iter(notes(name, wanted));
        for (name, signature) in self.bundles.iter().flat_map(BundleTier::heads) {
            if notes(&name, &signature).any(|note| ours.contains(&note)) {
                similar.push(signature);
            }
        }
        let compare = |key, header: Option<&str>| {
            let entry = self.nearby(key)?;
            match header {
                Some(name) => header_change(&entry, wanted, texts, name),
                None => SourceChange::between(entry.source()?, texts.source?),
            }
        };
        nearest(wanted, &similar, compare)
            .unwrap_or_else(|| Reason::new(Cause::New, "first build of this program"))
    }
}

/// How the header that is included as `name` differs from the one in `entry`.
fn header_change(
    entry: &Entry,
    wanted: &Signature,
    texts: &Texts,
    name: &str,
) -> Option<SourceChange> {
    let is_in = |signature: &Signature, digest: Digest| {
        let mut fields = signature.fields().filter(|own| own.subject == name);
        fields.any(|own| own.value.contains(&digest.to_string()))
    };
    let is_new = |digest| is_in(wanted, digest) && !is_in(&entry.signature, digest);
    let new = texts.headers.iter().find(|own| is_new(own.digest))?;
    // The stub of a header that the compiler did not read has another digest, and is passed over.
    let is_old = |digest| is_in(&entry.signature, digest) && !is_in(wanted, digest);
    let recipe = entry.recipe().ok()?;
    let members = recipe.files.values().chain(recipe.embedded.values());
    let mut stored = members.filter_map(|member| entry.file(member).ok());
    let old = stored.find(|text| is_old(Digest::of(text)))?;
    SourceChange::between(old, &new.text().ok()?)
}

pub(super) fn remember(store: &Store, entry: &Entry) {
    for note in notes(&entry.summary.name, &entry.signature) {
        let earlier = keys_in(store, note);
        if earlier.first() != Some(&entry.key()) {
            let others = earlier.into_iter().filter(|key| *key != entry.key());
            let keys = [entry.key()].into_iter().chain(others).take(KEYS_KEPT);
            let text: String = keys.map(|key| format!("{key}\n")).collect();
            let _ = store.write(Kind::Note, &note, text.as_bytes());
        }
    }
}

fn notes(name: &str, signature: &Signature) -> impl Iterator<Item = Key> {
    let source = signature.fields().find(|field| field.tag == "source");
    let by_source = source.map(|field| Key::of(format!("keys of source {}", field.value)));
    // Programs that have no name have nothing in common.
    let by_name =
        (!Recipe::is_placeholder_name(name)).then(|| Key::of(format!("keys of name {name}")));
    by_name.into_iter().chain(by_source)
}

fn keys_in(store: &Store, note: Key) -> Vec<Key> {
    let text = store.read_note(&note).unwrap_or_default();
    let lines = text.lines().take(KEYS_KEPT);
    lines.filter_map(|line| line.parse().ok()).collect()
}

fn signature_in(store: &Store, key: Key) -> Option<Signature> {
    let mut files = [Kind::Entry, Kind::Pending]
        .into_iter()
        .filter_map(|kind| store.open(kind, &key).ok()?);
    Entry::read_signature(files.next()?.file, key).ok()
}
