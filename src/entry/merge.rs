//! An entry's launch code, and the union of two entries of one key.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::members::Entry;
use super::metadata::{EntryState, Variants};
use super::{EARLIER, LAUNCH, NATIVE};

/// An entry takes no launch code past these. A small kernel's code for one shape is about 14 KB.
pub(crate) const MOST_LAUNCH_FILES: usize = 8192;
pub(crate) const MOST_LAUNCH_BYTES: usize = 256 << 20;

/// The room that an entry has left for launch code.
pub(crate) struct Room {
    files: usize,
    bytes: usize,
}

impl Room {
    fn take(&mut self, size: usize) -> bool {
        let left = self.files.checked_sub(1).zip(self.bytes.checked_sub(size));
        left.map(|left| (self.files, self.bytes) = left).is_some()
    }
}

fn is_launch_code(member: &str) -> bool {
    member.starts_with(LAUNCH) || member.starts_with(EARLIER)
}

impl Entry {
    /// The files for the driver's cache on the summary's device at `device`, by their names
    /// there. Those from before a refresh are among them.
    pub fn launch_files(&self, device: usize) -> impl Iterator<Item = (&str, &[u8])> {
        let all = self.files_under(LAUNCH, device);
        all.chain(self.files_under(EARLIER, device))
    }

    fn files_under(&self, part: &str, device: usize) -> impl Iterator<Item = (&str, &[u8])> {
        let start = format!("{part}{device}/");
        let members = self.members.range(start.clone()..);
        members.map_while(move |(name, bytes)| Some((name.strip_prefix(&start)?, &bytes[..])))
    }

    pub fn has_earlier_code(&self) -> bool {
        self.members.keys().any(|name| name.starts_with(EARLIER))
    }

    pub fn has_launch_file(&self, device: usize, name: &str) -> bool {
        self.members
            .contains_key(&format!("{LAUNCH}{device}/{name}"))
    }

    pub fn room(&self) -> Room {
        let files = || self.members.iter().filter(|(name, _)| is_launch_code(name));
        let bytes = files().map(|(_, bytes)| bytes.len()).sum();
        Room {
            files: MOST_LAUNCH_FILES.saturating_sub(files().count()),
            bytes: MOST_LAUNCH_BYTES.saturating_sub(bytes),
        }
    }

    /// Adds a file that the entry lacks. False if there is no room for it.
    pub fn add_launch_file(
        &mut self,
        device: usize,
        name: &str,
        bytes: Arc<Vec<u8>>,
        room: &mut Room,
    ) -> bool {
        let fits = room.take(bytes.len());
        if fits {
            self.members
                .insert(format!("{LAUNCH}{device}/{name}"), bytes);
        }
        fits
    }

    /// Keeps a file from before a refresh, to serve until its code is made again.
    pub fn carry_over(&mut self, device: usize, name: &str, bytes: &[u8]) {
        let member = format!("{EARLIER}{device}/{name}");
        self.members.insert(member, bytes.to_vec().into());
    }

    /// Drops each file from before a refresh that has been made again. If one has come out
    /// differently, the old code was wrong, and all of it goes.
    pub fn drop_replaced(&mut self) {
        let is_same = |(name, old): (&String, _)| {
            let new = self
                .members
                .get(&format!("{LAUNCH}{}", name.strip_prefix(EARLIER)?))?;
            Some((name.clone(), new == old))
        };
        let replaced: Vec<_> = self.members.iter().filter_map(is_same).collect();
        if replaced.iter().any(|(_, is_same)| !is_same) {
            self.members.retain(|name, _| !name.starts_with(EARLIER));
        }
        for (name, _) in replaced {
            self.members.remove(&name);
        }
    }

    /// Notes that these kernels, each as `DEVICE_INDEX/KERNEL`, should have code for these variants.
    pub fn want_again(&mut self, variants: &Variants) {
        for (variant, kernels) in variants {
            let names = kernels.iter().filter_map(|kernel| kernel.split_once('/'));
            self.want(variant, names.map(|(_, name)| name));
        }
    }

    /// Notes that these kernels should have code for `variant`, on every device.
    pub fn want<'a>(&mut self, variant: &str, kernels: impl IntoIterator<Item = &'a str>) {
        let wanted = &mut self.metadata.wanted;
        let kernels = BTreeSet::from_iter(kernels.into_iter().map(String::from));
        if !kernels.is_empty() && wanted.len() < MOST_LAUNCH_FILES {
            wanted.entry(variant.into()).or_default().extend(kernels);
        }
    }

    pub fn has_variant(&self, variant: &str, kernel: &str) -> bool {
        self.metadata.variants.get(variant).is_some_and(|have| {
            (0..self.summary.devices.len())
                .all(|device| have.contains(&format!("{device}/{kernel}")))
        })
    }

    /// The kernels that are wanted in each variant, and have no code for it.
    pub fn lacking(&self) -> Variants {
        let mut lacking = self.metadata.wanted.clone();
        lacking.retain(|variant, kernels| {
            kernels.retain(|kernel| !self.has_variant(variant, kernel));
            !kernels.is_empty()
        });
        lacking
    }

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
        for (variant, kernels) in &lesser.metadata.wanted {
            self.want(variant, kernels.iter().map(String::as_str));
        }
        match lesser.metadata.refreshed == self.metadata.refreshed {
            true => self.take_launch_code(lesser),
            false => self.want_again(&lesser.metadata.variants),
        }
        self.metadata.wanted = self.lacking();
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

    /// Adds the launch code of `other`, which is of the same program.
    pub fn take_launch_code(&mut self, other: &Self) {
        let (mut room, mut has_all) = (self.room(), true);
        for (name, bytes) in other
            .members
            .iter()
            .filter(|(name, _)| is_launch_code(name))
        {
            if !self.members.contains_key(name) {
                let fits = room.take(bytes.len());
                self.members
                    .extend(fits.then(|| (name.clone(), bytes.clone())));
                has_all &= fits;
            }
        }
        self.drop_replaced();
        if !has_all {
            return;
        }
        let left_behind = other.variants_in_base();
        self.want_again(&left_behind);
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
        if left_behind.is_empty() {
            self.metadata
                .named_shapes
                .extend(&other.metadata.named_shapes);
        }
        self.summary.shapes.extend(&other.summary.shapes);
        self.summary.state = self.summary.state.max(other.summary.state);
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

    fn with_code(variants: &[&str], code: &str) -> Entry {
        let mut entry = entry(EntryState::GenericOnly, variants);
        let mut room = entry.room();
        for variant in variants {
            let (name, code) = (format!("blur/{variant}/blur.so"), code.as_bytes().to_vec());
            assert!(entry.add_launch_file(0, &name, code.into(), &mut room));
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
            assert_eq!(Vec::from_iter(union.lacking().keys()), ["a"]);
            assert!(union.covers(&old));
        }
    }

    #[test]
    fn code_from_before_a_refresh_goes_once_any_of_it_proves_wrong() {
        let mut carried = with_code(&[], "");
        carried.carry_over(0, "blur/a/blur.so", b"old");
        carried.carry_over(0, "blur/b/blur.so", b"old");
        for (code, left) in [("old", &["a", "b"][..]), ("new", &["a"])] {
            let mut union = carried.clone();
            union.merge(&with_code(&["a"], code));
            assert_eq!(names(&union), left);
            assert!(union.covers(&carried));
        }
    }

    #[test]
    fn code_inside_the_lesser_binary_is_wanted_and_not_claimed() {
        let mut union = entry(EntryState::Finished, &["a"]);
        assert!(union.merge(&entry(EntryState::Finished, &["b", "c"])));
        assert_eq!(Vec::from_iter(union.metadata.variants.keys()), ["b", "c"]);
        assert_eq!(Vec::from_iter(union.lacking().keys()), ["a"]);
    }

    #[test]
    fn a_full_entry_keeps_its_code_and_takes_no_more() {
        let numbers = Vec::from_iter((0..MOST_LAUNCH_FILES).map(|number| number.to_string()));
        let mut full = with_code(&Vec::from_iter(numbers.iter().map(String::as_str)), "code");
        assert!(!full.merge(&with_code(&["more"], "code")));
        assert!(!with_code(&[], "").room().take(MOST_LAUNCH_BYTES + 1));
    }
}
