//! Looks up one entry of a bundle, or verifies them all.

use std::cmp::Ordering;
use std::fs::{self, File};
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Mutex;

use sha2::{Digest as _, Sha256};

use super::{Fault, MAX_ENTRIES, ROW_SIZE, Row, SIGNED_SIZE, START, TRAILER_SIZE, field};
use crate::Key;
use crate::host::mutex::lock;
use crate::store::signing::envelope::Opened;
use crate::store::signing::{PublicKey, Rejection, Trust, check_seal, envelope};

pub(super) trait Source: Read + Seek + Send {}
impl<T: Read + Seek + Send> Source for T {}

/// An open bundle. Opening reads only its start and its trailer, and verifies no entry.
pub(crate) struct Bundle {
    source: Mutex<Box<dyn Source>>,
    trailer: [u8; TRAILER_SIZE],
    count: u64,
    index_offset: u64,
}

impl Bundle {
    pub fn open(path: &Path) -> Result<Self, Fault> {
        // Opening a pipe would wait for a writer.
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("not a regular file").into());
        }
        Self::new(Box::new(File::open(path)?))
    }

    pub fn embedded(bytes: &'static [u8]) -> Result<Self, Fault> {
        Self::new(Box::new(Cursor::new(bytes)))
    }

    pub(super) fn new(mut source: Box<dyn Source>) -> Result<Self, Fault> {
        let mut start = Vec::new();
        (&mut source)
            .take(START.len() as u64)
            .read_to_end(&mut start)?;
        if !start.starts_with(&START[..START.len() - 1]) {
            return Err(Rejection::Foreign.into());
        }
        let size = source.seek(SeekFrom::End(0))?;
        let body_size = size
            .checked_sub((START.len() + TRAILER_SIZE) as u64)
            .ok_or(Rejection::Truncated)?;
        if start != START {
            return Err(Rejection::UnknownVersion.into());
        }
        let mut trailer = [0; TRAILER_SIZE];
        source.seek(SeekFrom::End(-(TRAILER_SIZE as i64)))?;
        source.read_exact(&mut trailer)?;
        if !trailer.starts_with(START) {
            return Err(Rejection::Truncated.into());
        }
        let count = u64::from_le_bytes(field(&trailer, START.len()));
        if count > MAX_ENTRIES {
            return Err(Fault::TooManyEntries);
        }
        let envelopes_size = body_size
            .checked_sub(count * ROW_SIZE as u64)
            .ok_or(Rejection::Altered)?;
        Ok(Self {
            source: Mutex::new(source),
            trailer,
            count,
            index_offset: START.len() as u64 + envelopes_size,
        })
    }

    /// The archive filed under `key`, checked against its own seal.
    pub fn get(&self, key: &Key, trust: &Trust) -> Result<Option<Opened>, Fault> {
        let (mut low, mut high) = (0, self.count);
        while low < high {
            let middle = low.midpoint(high);
            let row = self.row(middle)?;
            match row.key.cmp(key) {
                Ordering::Less => low = middle + 1,
                Ordering::Greater => high = middle,
                Ordering::Equal => return unwrap(&row, self.envelope(&row)?, trust).map(Some),
            }
        }
        Ok(None)
    }

    /// The keys that the index claims, unverified.
    pub fn keys(&self) -> Result<Vec<Key>, Fault> {
        let index = self.index()?;
        Ok(rows(&index).map(|row| row.key).collect())
    }

    /// Up to `size` first bytes of each of the first `count` archives, unverified.
    pub fn starts(&self, count: u64, size: u64) -> impl Iterator<Item = (Key, Vec<u8>)> {
        (0..self.count.min(count)).filter_map(move |place| {
            let (row, header) = (self.row(place).ok()?, envelope::HEADER_SIZE as u64);
            let size = row.size.checked_sub(header)?.min(size);
            let start = self.read(row.offset.checked_add(header)?, size).ok()?;
            Some((row.key, start))
        })
    }

    /// Checks every byte of the file and returns its signer.
    ///
    /// `each` sees the archives in order of key, before the verdict on the whole is known.
    pub fn verify(
        &self,
        trust: &Trust,
        mut each: impl FnMut(Key, Opened),
    ) -> Result<Option<PublicKey>, Fault> {
        let signed = &self.trailer[..SIGNED_SIZE];
        let signer = check_seal(signed, &field(&self.trailer, SIGNED_SIZE), trust)?;
        let index = self.index()?;
        let mut hasher = Sha256::new_with_prefix(START);
        let (mut offset, mut last_key) = (START.len() as u64, None);
        for row in rows(&index) {
            if row.offset != offset || last_key >= Some(row.key) {
                return Err(Rejection::Altered.into());
            }
            let envelope = self.envelope(&row)?;
            hasher.update(&envelope);
            each(row.key, unwrap(&row, envelope, trust)?);
            (offset, last_key) = (offset + row.size, Some(row.key));
        }
        hasher.update(&index);
        if offset != self.index_offset || !signed.ends_with(&hasher.finalize()) {
            return Err(Rejection::Altered.into());
        }
        Ok(signer)
    }

    fn index(&self) -> io::Result<Vec<u8>> {
        self.read(self.index_offset, self.count * ROW_SIZE as u64)
    }

    fn row(&self, place: u64) -> io::Result<Row> {
        let size = ROW_SIZE as u64;
        let bytes = self.read(self.index_offset + place * size, size)?;
        Ok(Row::from_bytes(&field(&bytes, 0)))
    }

    fn envelope(&self, row: &Row) -> Result<Vec<u8>, Fault> {
        if row.offset.saturating_add(row.size) > self.index_offset {
            return Err(Rejection::Altered.into());
        }
        if row.size > envelope::MAX_SIZE {
            return Err(Fault::Entry(
                row.key,
                Rejection::Oversized(envelope::MAX_SIZE),
            ));
        }
        Ok(self.read(row.offset, row.size)?)
    }

    fn read(&self, offset: u64, size: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; size as usize];
        let mut source = lock(&self.source);
        source.seek(SeekFrom::Start(offset))?;
        source.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}

fn rows(index: &[u8]) -> impl Iterator<Item = Row> {
    index.as_chunks().0.iter().map(Row::from_bytes)
}

fn unwrap(row: &Row, envelope: Vec<u8>, trust: &Trust) -> Result<Opened, Fault> {
    envelope::open(&row.key, envelope, trust).map_err(|rejection| Fault::Entry(row.key, rejection))
}
