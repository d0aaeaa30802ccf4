//! The journal's files: appending, rotating, and reading them all as of one moment.
//!
//! A writer appends to a lane, a file that it has locked for itself. NFS and Wine have no atomic
//! append, but a lock makes the end of the file exact there too. No lock is waited for: a writer
//! that finds one lane taken goes to the next, so a stopped process holds up nobody.
//!
//! A full lane is renamed to a segment, `<n>.jsonl`. The oldest segments are folded into
//! `totals.json` and deleted, each under its lock. A writer that finds its file deleted tries again.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read as _, Seek as _, SeekFrom, Write as _};
use std::path::{Path, PathBuf};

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
/// Only the first exists until two writers meet.
const LANES: usize = 16;
/// A try fails only if it meets another writer or a rotation.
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

    pub fn lane_path(&self, lane: usize) -> PathBuf {
        match lane {
            0 => self.folder.join("current.jsonl"),
            _ => self.folder.join(format!("current-{lane}.jsonl")),
        }
    }

    fn segment_path(&self, number: u64) -> PathBuf {
        self.folder.join(format!("{number}.jsonl"))
    }

    pub fn append(&self, line: &[u8]) -> io::Result<()> {
        for attempt in 0..TRIES {
            let lane = self.lane_path(attempt % LANES);
            if let Some(size) = self.append_to(self.open_lane(&lane)?, &lane, line)? {
                if size >= self.limits.segment_bytes {
                    self.rotate(&lane)?;
                }
                return Ok(());
            }
            if attempt >= LANES {
                // Every lane is taken, perhaps by threads that wait for this core.
                std::thread::yield_now();
            }
        }
        Err(io::Error::other("the journal stays locked"))
    }

    pub fn open_lane(&self, lane: &Path) -> io::Result<File> {
        let open = || platform::open(lane, Access::CreateOrAppend);
        match open() {
            Err(error) if error.kind() == io::ErrorKind::NotFound && self.store.root().is_dir() => {
                self.store.prepare()?;
                open()
            }
            result => result,
        }
    }

    /// The file's new size, or `None` if another holds its lock or it has been folded.
    pub fn append_to(&self, mut file: File, lane: &Path, line: &[u8]) -> io::Result<Option<u64>> {
        if is_refused(platform::try_lock(&file)) {
            return Ok(None);
        }
        let metadata = platform::regular(&file)?;
        if platform::is_deleted(&file, &metadata, lane) {
            return Ok(None);
        }
        let size = metadata.len() + line.len() as u64;
        // The margin is for file systems without locks, where others may append meanwhile.
        let written = platform::check_file_size(size + self.limits.segment_bytes)
            .and_then(|()| file.write_all(line));
        // Closing is not enough: another thread may have forked meanwhile.
        let _ = platform::unlock(&file);
        written.map(|()| Some(size))
    }

    /// Unlike a key's lock, this one is never taken over: two who fold would count events twice.
    fn rotate(&self, lane: &Path) -> io::Result<()> {
        let lock = LockFile::try_acquire(&self.folder.join("rotate.lock"));
        let is_full = fs::metadata(lane).is_ok_and(|m| m.len() >= self.limits.segment_bytes);
        // Where the file system has no locks, a bounded log matters more than an exact count.
        if matches!(lock, Ok(Attempt::Busy(_))) || !is_full {
            return Ok(());
        }
        let mut totals: Totals = totals::load(&self.totals_path())?;
        let mut numbers = self.segment_numbers()?;
        let newest = numbers.iter().chain(totals.folded.keys()).max();
        let number = newest.map_or(1, |newest| newest.saturating_add(1));
        platform::rename(lane, &self.segment_path(number))?;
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
        totals.counts.add_lines(&bytes);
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
            let lanes = (0..LANES).map(|lane| (self.lane_path(lane), 0));
            for (path, folded) in full.chain(lanes) {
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
            counts.add_lines(&segment.read_from(segment.folded)?);
        }
        Ok(counts)
    }
}

fn is_refused(locking: Result<(), TryLockError>) -> bool {
    matches!(locking, Err(TryLockError::WouldBlock))
}
