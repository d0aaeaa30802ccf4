//! Measuring the store, and removing files from it by rule.

use std::cmp::Reverse;
use std::fs;
use std::time::{Duration, SystemTime};

use super::{At as _, Kind, Listed, Store, StoreError, if_present, platform, tally};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// If nobody has finished a recipe in this time, no app wants it any more.
const RECIPE_LIFE: Duration = DAY.saturating_mul(30);
const NOTE_LIFE: Duration = DAY.saturating_mul(180);
/// Notes outlive their entries, to explain the next miss, so they are limited by number instead:
/// one for each so many bytes of the cap.
const CAP_PER_NOTE: u64 = 64 << 10;
const FEWEST_NOTES: u64 = 64;
/// Records may take a tenth of the cap on top of it, and no less than this.
const LEAST_RECORD_BYTES: u64 = 32 << 20;
const MOST_RECORDS: usize = 1024;

/// Which entries and recipes to remove. Old recipes, hints and leftovers always go.
#[derive(Clone, Copy, Default)]
pub(crate) struct Rules<'a> {
    /// Remove the least recently used until the rest fit in this many bytes.
    pub max_size: Option<u64>,
    /// Remove what was not used for this long.
    pub max_age: Option<Duration>,
    /// Remove what this accepts.
    pub unwanted: Option<&'a dyn Fn(&Listed) -> bool>,
    /// Report, and change nothing.
    pub dry_run: bool,
}

/// What a store holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Usage {
    pub entries: u64,
    pub pending: u64,
    /// The bytes of entries and recipes, which is what the cap applies to.
    pub size: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Collected {
    /// Entries and recipes; not notes.
    pub removed: Vec<Listed>,
    pub kept: Usage,
    /// The first file that could not be removed. The others were still tried.
    pub failure: Option<StoreError>,
}

impl Usage {
    fn add(&mut self, file: &Listed) {
        match file.kind {
            Kind::Entry => self.entries += 1,
            Kind::Pending => self.pending += 1,
            Kind::Record | Kind::Note => return,
        }
        self.size = self.size.saturating_add(file.size);
    }

    fn of(files: &[Listed]) -> Self {
        let mut usage = Self::default();
        files.iter().for_each(|file| usage.add(file));
        usage
    }
}

impl Store {
    /// Measures the store, in time proportional to its files.
    pub fn usage(&self) -> Result<Usage, StoreError> {
        Ok(Usage::of(&self.archives()?))
    }

    /// Removes what `rules` name. Safe beside readers, writers and other collections.
    pub fn collect(&self, rules: Rules) -> Result<Collected, StoreError> {
        self.collect_sparing(rules, |_| false)
    }

    /// Removes every entry, recipe, record and hint. The journal and the markers stay.
    pub fn clear(&self) -> Result<Collected, StoreError> {
        let collected = self.collect(Rules {
            unwanted: Some(&|_| true),
            ..Rules::default()
        })?;
        for record in self.list(Kind::Record)? {
            self.remove(Kind::Record, &record.key)?;
        }
        for note in self.list(Kind::Note)?.iter().filter(|note| is_hint(note)) {
            self.remove(Kind::Note, &note.key)?;
        }
        Ok(collected)
    }

    /// What would go and what would stay, if just the files that `picks` accepts were removed.
    pub fn plan_removal(&self, picks: impl Fn(&Listed) -> bool) -> Result<Collected, StoreError> {
        let (removed, kept): (_, Vec<_>) = self.archives()?.into_iter().partition(picks);
        Ok(Collected {
            removed,
            kept: Usage::of(&kept),
            failure: None,
        })
    }

    /// As [`collect`](Self::collect), but what `spared` accepts stays.
    pub fn collect_sparing(
        &self,
        rules: Rules,
        spared: impl Fn(&Listed) -> bool,
    ) -> Result<Collected, StoreError> {
        if !self.check_root()? {
            return Ok(Collected::default());
        }
        let tally_before = tally::read(&self.layout.tally());
        let mut files = self.archives()?;
        let mut size = Usage::of(&files).size;
        let now = SystemTime::now();
        let matches_a_rule = |file: &Listed| {
            let age = age(file.used, now);
            (file.kind == Kind::Pending && age > RECIPE_LIFE)
                || rules.max_age.is_some_and(|max_age| age > max_age)
                || rules.unwanted.is_some_and(|unwanted| unwanted(file))
        };
        // Files that a rule removes anyway go first, so that no other is evicted for the room that
        // they free.
        files.sort_unstable_by_key(|file| (Reverse(age(file.used, now)), file.used, file.key));
        let (matching, others): (Vec<_>, Vec<_>) = files.into_iter().partition(matches_a_rule);
        let first_other = matching.len();

        let mut collected = Collected::default();
        for (index, file) in matching.into_iter().chain(others).enumerate() {
            let goes = index < first_other || rules.max_size.is_some_and(|max| size > max);
            let gone = goes
                && !spared(&file)
                && (rules.dry_run
                    || self.evict(&file).unwrap_or_else(|error| {
                        collected.failure.get_or_insert(error);
                        false
                    }));
            if gone {
                size = size.saturating_sub(file.size);
                collected.removed.push(file);
            } else {
                collected.kept.add(&file);
            }
        }
        if !rules.dry_run {
            let _ = tally::correct(&self.layout.tally(), tally_before, collected.kept.size);
            self.trim_notes(now, spared);
            self.trim_records(rules.max_age);
            self.sweep_leftovers(now);
        }
        Ok(collected)
    }

    fn archives(&self) -> Result<Vec<Listed>, StoreError> {
        if !self.check_root()? {
            return Ok(Vec::new());
        }
        let mut files = self.layout.list(Kind::Entry)?;
        files.extend(self.layout.list(Kind::Pending)?);
        Ok(files)
    }

    /// Removes a file unless it was used or replaced since it was listed. Says whether it is gone.
    fn evict(&self, file: &Listed) -> Result<bool, StoreError> {
        let path = self.path(file.kind, &file.key);
        if fs::metadata(&path).is_ok_and(|now| platform::modified(&now) != file.used) {
            return Ok(false);
        }
        if_present(platform::remove(&path)).at("remove", &path)?;
        if file.kind == Kind::Entry {
            // This fails unless the shard is empty.
            let _ = fs::remove_dir(self.layout.shard(&file.key));
        }
        Ok(true)
    }

    /// Removes the records that are past their limits, or unused for `max_age`.
    pub fn trim_records(&self, max_age: Option<Duration>) {
        let (mut records, now) = (
            self.list(Kind::Record).unwrap_or_default(),
            SystemTime::now(),
        );
        records.sort_unstable_by_key(|file| age(file.used, now));
        let (mut size, most) = (0, (self.max_size() / 10).max(LEAST_RECORD_BYTES));
        for (newer, file) in records.iter().enumerate() {
            size += file.size;
            let is_old = age(file.used, now) > max_age.unwrap_or(NOTE_LIFE).min(NOTE_LIFE);
            if is_old || newer >= MOST_RECORDS || size > most {
                let _ = self.evict(file);
            }
        }
    }

    fn trim_notes(&self, now: SystemTime, spared: impl Fn(&Listed) -> bool) {
        let mut notes = self.layout.list(Kind::Note).unwrap_or_default();
        notes.retain(is_hint);
        notes.sort_unstable_by_key(|note| (age(note.used, now), Reverse(note.used)));
        let most = (self.max_size() / CAP_PER_NOTE).max(FEWEST_NOTES);
        for (newer, note) in (0..).zip(&notes) {
            if (newer >= most || age(note.used, now) > NOTE_LIFE) && !spared(note) {
                let _ = self.evict(note);
            }
        }
    }
}

/// An empty note is a marker. What it warns of lies outside this folder, and may outlive any entry.
fn is_hint(note: &Listed) -> bool {
    note.size > 0
}

/// A time far in the future is a wrong clock's, and counts as that far in the past: otherwise such
/// a file would never age, and would push out all that are in use.
pub(super) fn age(used: SystemTime, now: SystemTime) -> Duration {
    match now.duration_since(used) {
        Ok(age) => age,
        Err(ahead) if ahead.duration() > DAY => ahead.duration(),
        Err(_) => Duration::ZERO,
    }
}
