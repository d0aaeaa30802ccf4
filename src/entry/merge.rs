//! The union of two entries of one key.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use super::members::Entry;
use super::metadata::{EntryState, Variants};
use super::{LAUNCH, NATIVE};

impl Entry {
    /// The variants whose code lies inside the binaries, as in entries of the first release.
    fn variants_in_base(&self) -> Variants {
        let mut variants = self.metadata.variants.clone();
        variants.retain(|variant, kernels| {
            kernels.retain(|kernel| {
                let start = format!("{LAUNCH}{kernel}/{variant}/");
                let next = self.members.range(start.clone()..).next();
                !next.is_some_and(|(name, _)| name.starts_with(&start))
            });
            !kernels.is_empty()
        });
        variants
    }

    /// Orders bases for a merge. The one that leaves less to compile is the greater.
    fn base_rank(&self) -> impl Ord + use<> {
        (
            self.summary.state != EntryState::Pending,
            self.members.keys().any(|name| name.starts_with(NATIVE)),
            self.summary.note.is_some(),
            self.variants_in_base()
                .values()
                .map(BTreeSet::len)
                .sum::<usize>(),
        )
    }

    /// False if one replaced the other, or if their driver's own files differed.
    fn may_mix_with(&self, other: &Self) -> bool {
        let (own, other) = (&self.metadata, &other.metadata);
        let built_ins = own.built_ins.as_ref().zip(other.built_ins.as_ref());
        own.refreshed == other.refreshed && built_ins.is_none_or(|(a, b)| a.content == b.content)
    }

    /// Makes this the union with `other`, of the same key, and says whether that changed it.
    ///
    /// The launch code of both is kept, with the better base. Of an entry that a refresh has
    /// replaced, only the wish for its variants is kept.
    pub fn merge(&mut self, other: &Self) -> bool {
        let before = self.clone();
        let rank = |entry: &Self| (entry.metadata.refreshed, entry.base_rank());
        let lesser = match rank(other) > rank(self) {
            true => &std::mem::replace(self, other.clone()),
            false => other,
        };
        if !self.may_mix_with(lesser) || self.take_launch_code(lesser) {
            self.want(lesser.launches());
        }
        self.metadata.digests.clone_from(&before.metadata.digests);
        self.metadata.origins.clone_from(&before.metadata.origins);
        let is_changed = *self != before;
        let origins = &mut self.metadata.origins;
        match other.metadata.refreshed.cmp(&before.metadata.refreshed) {
            Ordering::Greater => origins.clone_from(&other.metadata.origins),
            Ordering::Equal if is_changed => origins.extend(other.metadata.origins.iter().cloned()),
            _ => {}
        }
        is_changed
    }

    /// Adds the launch code of `other`, which is of the same program. False if there was no room
    /// for all of it.
    pub fn take_launch_code(&mut self, other: &Self) -> bool {
        let (mut room, mut has_all) = (self.room(), true);
        let members = other.members.iter();
        for (name, bytes) in members.filter(|(name, _)| name.starts_with(LAUNCH)) {
            if !self.members.contains_key(name) {
                let fits = room.take(bytes.len());
                self.members
                    .extend(fits.then(|| (name.clone(), bytes.clone())));
                has_all &= fits;
            }
        }
        if !has_all {
            return false;
        }
        let left_behind = other.variants_in_base();
        for (variant, kernels) in &other.metadata.variants {
            let kept = kernels
                .difference(left_behind.get(variant).unwrap_or(&BTreeSet::new()))
                .cloned()
                .collect::<Vec<_>>();
            if !kept.is_empty() {
                self.metadata
                    .variants
                    .entry(variant.clone())
                    .or_default()
                    .extend(kept);
            }
        }
        self.summary.shapes.extend(&other.summary.shapes);
        self.summary.state = self.summary.state.max(other.summary.state);
        true
    }

    /// Whether this entry leaves no more to compile than `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        !self.clone().merge(other)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::entry::members::tests::entry;
    use crate::entry::{LaunchFile, MOST_LAUNCH_BYTES, MOST_LAUNCH_FILES};

    fn with_code(variants: &[&str], code: &str) -> Entry {
        let mut entry = entry(EntryState::GenericOnly, variants);
        let file = |variant: &&str| LaunchFile {
            device: 0,
            name: format!("blur/{variant}/blur.so"),
            bytes: code.as_bytes().to_vec().into(),
            launch: None,
        };
        assert!(entry.add_launch_files(&Vec::from_iter(variants.iter().map(file))));
        if !variants.is_empty() {
            entry.summary.state = EntryState::Finished;
        }
        entry
    }

    fn names(entry: &Entry) -> Vec<&str> {
        let variant = |(name, _)| str::split(name, '/').nth(1).unwrap();
        entry.launch_files(0).map(variant).collect()
    }

    #[test]
    fn no_order_of_writers_loses_code() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut writers = [&["a"][..], &["b"], &["a", "c"], &[]].map(|own| with_code(own, "code"));
        for _ in 0..20 {
            random.shuffle(&mut writers);
            let mut union = writers[0].clone();
            writers.iter().for_each(|other| _ = union.merge(other));
            assert_eq!(names(&union), ["a", "b", "c"]);
            assert_eq!(union.metadata.variants.len(), 3);
            assert_eq!(union.summary.state, EntryState::Finished);
            assert!(
                writers
                    .iter()
                    .all(|other| union.covers(other) && !other.covers(&union))
            );
        }
    }

    #[test]
    fn a_refreshed_entry_takes_no_older_code_and_wants_it_made() {
        let (old, mut new) = (with_code(&["a"], "old"), with_code(&["b"], "new"));
        new.metadata.refreshed = 1;
        for (mut union, other) in [(old.clone(), &new), (new.clone(), &old)] {
            assert!(union.merge(other));
            assert_eq!(names(&union), ["b"]);
            assert_eq!(Vec::from_iter(union.metadata.wanted.keys()), ["a"]);
            assert!(union.covers(&old));
        }
    }

    #[test]
    fn code_inside_the_lesser_binary_is_wanted_and_not_claimed() {
        let mut union = entry(EntryState::Finished, &["a"]);
        assert!(union.merge(&entry(EntryState::Finished, &["b", "c"])));
        assert_eq!(Vec::from_iter(union.metadata.variants.keys()), ["b", "c"]);
        assert_eq!(Vec::from_iter(union.metadata.wanted.keys()), ["a"]);
    }

    #[test]
    fn a_full_entry_keeps_its_code_and_takes_no_more() {
        let numbers = Vec::from_iter((0..MOST_LAUNCH_FILES).map(|number| number.to_string()));
        let mut full = with_code(&Vec::from_iter(numbers.iter().map(String::as_str)), "code");
        assert!(!full.merge(&with_code(&["more"], "code")));
        assert!(!with_code(&[], "").room().take(MOST_LAUNCH_BYTES + 1));
    }
}
