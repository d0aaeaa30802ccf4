//! The log's files: appending, rotating, and reading them all as of one moment.
//!
//! Writers append to `current.jsonl` under a shared lock. A full one is renamed to `<n>.jsonl`, and
//! the oldest are folded into `totals.json` and deleted under a sole lock. No lock is waited for:
//! a writer that is refused, or finds its file deleted, opens the current one again, and a segment
//! that a stopped writer still holds is folded some other time.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read as _, Seek as _, SeekFrom, Write as _};
use std::path::PathBuf;

use super::totals::{self, Counts, Totals};
use crate::store::folder::platform::{self, Access};
use crate::store::folder::{At as _, Attempt, LockFile, Store, children, if_present};

#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub segment_bytes: u64,
    /// How many full segments are kept.
    pub segments: usize,
}

/// About 7,000 events in 2 MiB. Segments are small because a hit may be the one to fold one.
pub(super) const LIMITS: Limits = Limits {
    segment_bytes: 64 << 10,
    segments: 31,
};

/// No more is read of a segment. Only damage makes one this long.
const LONGEST_SEGMENT: u64 = 256 << 20;
/// A try fails only if the log is rotated within it.
const TRIES: usize = 1000;

pub(super) struct Journal<'a> {
    store: &'a Store,
    folder: PathBuf,
    limits: Limits,
}

/// Totals and open segments that between them hold each event once.
pub(super) struct Snapshot {
    totals: Totals,
    pub segments: Vec<Segment>,
}

pub(super) struct Segment {
    file: File,
    /// The bytes that the totals already include.
    folded: u64,
}

impl Segment {
    pub fn read_from(&self, offset: u64) -> io::Result<Vec<u8>> {
        let size = platform::regular(&self.file)?.len().min(LONGEST_SEGMENT);
        let mut bytes = Vec::with_capacity(size as usize);
        let mut file = &self.file;
        file.seek(SeekFrom::Start(offset.min(size)))?;
        file.take(LONGEST_SEGMENT).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

impl<'a> Journal<'a> {
    /// `None` if the cache folder does not exist.
    pub fn of(store: &'a Store, limits: Limits) -> io::Result<Option<Self>> {
        Ok(store.journal_folder()?.map(|folder| Self {
            store,
            folder,
            limits,
        }))
    }

    pub fn baseline_path(&self) -> PathBuf {
        self.folder.join("zeroed.json")
    }

    fn totals_path(&self) -> PathBuf {
        self.folder.join("totals.json")
    }

    fn current_path(&self) -> PathBuf {
        self.folder.join("current.jsonl")
    }

    fn segment_path(&self, number: u64) -> PathBuf {
        self.folder.join(format!("{number}.jsonl"))
    }

    pub fn append(&self, record: &[u8]) -> io::Result<()> {
        for _ in 0..TRIES {
            let file = self.open_current()?;
            if let Some(size) = self.append_to(file, record)? {
                if size >= self.limits.segment_bytes {
                    self.rotate()?;
                }
                return Ok(());
            }
        }
        Err(io::Error::other("the log stays locked"))
    }

    pub fn open_current(&self) -> io::Result<File> {
        let open = || platform::open(&self.current_path(), Access::CreateOrAppend);
        match open() {
            Err(error) if error.kind() == io::ErrorKind::NotFound && self.store.root().is_dir() => {
                self.store.prepare()?;
                open()
            }
            result => result,
        }
    }

    /// The file's new size, or `None` if it is being folded or has been.
    pub fn append_to(&self, mut file: File, record: &[u8]) -> io::Result<Option<u64>> {
        if is_refused(platform::try_lock_shared(&file)) {
            return Ok(None);
        }
        let metadata = platform::regular(&file)?;
        if platform::is_deleted(&file, &metadata, &self.current_path()) {
            return Ok(None);
        }
        let size = metadata.len() + record.len() as u64;
        // With room for what others append meanwhile.
        platform::check_file_size(size + self.limits.segment_bytes)?;
        // One call, since the rest of a short write could land after another's record.
        let written = file.write(record);
        // Closing is not enough: another thread may have forked meanwhile.
        let _ = platform::unlock(&file);
        if written? < record.len() {
            return Err(io::ErrorKind::StorageFull.into());
        }
        Ok(Some(size))
    }

    /// Unlike a key's lock, this one is never taken over: two who fold would count events twice.
    fn rotate(&self) -> io::Result<()> {
        let lock = LockFile::try_acquire(&self.folder.join("rotate.lock"));
        let current = self.current_path();
        let is_full = fs::metadata(&current).is_ok_and(|m| m.len() >= self.limits.segment_bytes);
        // Where the file system has no locks, a bounded log matters more than an exact count.
        if matches!(lock, Ok(Attempt::Busy(_))) || !is_full {
            return Ok(());
        }
        let mut totals: Totals = totals::load(&self.totals_path())?;
        let mut numbers = self.segment_numbers()?;
        let newest = numbers.iter().chain(totals.folded.keys()).max();
        let number = newest.map_or(1, |newest| newest.saturating_add(1));
        platform::rename(&current, &self.segment_path(number))?;
        numbers.push(number);

        totals.folded.retain(|number, _| numbers.contains(number));
        for &number in &numbers[..numbers.len().saturating_sub(self.limits.segments)] {
            self.fold(number, &mut totals)?;
        }
        Ok(())
    }

    fn fold(&self, number: u64, totals: &mut Totals) -> io::Result<()> {
        let path = self.segment_path(number);
        let file = platform::open(&path, Access::Update)?;
        if is_refused(platform::try_lock(&file)) {
            return Ok(());
        }
        let folded = totals.folded.entry(number).or_default();
        let segment = Segment {
            file,
            folded: *folded,
        };
        let bytes = segment.read_from(segment.folded)?;
        *folded = folded.saturating_add(bytes.len() as u64);
        totals.counts.add_records(&bytes);
        totals::save(self.store, &self.totals_path(), totals)?;
        platform::remove(&path)?;
        let _ = platform::unlock(&segment.file);
        Ok(())
    }

    /// The full segments, oldest first.
    fn segment_numbers(&self) -> io::Result<Vec<u64>> {
        let number = |name: &str| {
            let number: u64 = name.strip_suffix(".jsonl")?.parse().ok()?;
            (name == format!("{number}.jsonl")).then_some(number)
        };
        let all = children(&self.folder)?;
        let mut numbers: Vec<_> = all.iter().filter_map(|(name, _)| number(name)).collect();
        numbers.sort_unstable();
        Ok(numbers)
    }

    /// Takes no lock: it opens every file, and starts again if a rotation came in between.
    pub fn snapshot(&self) -> io::Result<Snapshot> {
        for _ in 0..TRIES {
            let totals: Totals = totals::load(&self.totals_path())?;
            let numbers = self.segment_numbers()?;
            let full = numbers.iter().map(|number| {
                let folded = totals.folded.get(number).copied().unwrap_or(0);
                (self.segment_path(*number), folded)
            });
            let mut segments = Vec::new();
            for (path, folded) in full.chain([(self.current_path(), 0)]) {
                let file = if_present(platform::open(&path, Access::Read)).at("read", &path)?;
                segments.extend(file.map(|file| Segment { file, folded }));
            }
            if numbers == self.segment_numbers()? && totals == totals::load(&self.totals_path())? {
                return Ok(Snapshot { totals, segments });
            }
        }
        Err(io::Error::other("the event log changes too fast to read"))
    }

    /// Every event ever recorded.
    pub fn count(&self) -> io::Result<Counts> {
        let Snapshot { totals, segments } = self.snapshot()?;
        let mut counts = totals.counts;
        for segment in segments {
            counts.add_records(&segment.read_from(segment.folded)?);
        }
        Ok(counts)
    }
}

fn is_refused(locking: Result<(), TryLockError>) -> bool {
    matches!(locking, Err(TryLockError::WouldBlock))
}
