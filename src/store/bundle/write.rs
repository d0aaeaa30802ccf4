//! Writes a bundle in one pass, holding one entry at a time.

use std::io::{self, Write};

use sha2::{Digest as _, Sha256};

use super::{Fault, MAX_ENTRIES, Row, START};
use crate::Key;
use crate::store::signing::{SigningKey, envelope, seal};

pub(crate) struct Writer<'a, W> {
    out: W,
    signer: Option<&'a SigningKey>,
    hasher: Sha256,
    written: u64,
    rows: Vec<Row>,
}

impl<'a, W: Write> Writer<'a, W> {
    pub fn new(out: W, signer: Option<&'a SigningKey>) -> io::Result<Self> {
        let mut writer = Self {
            out,
            signer,
            hasher: Sha256::new(),
            written: 0,
            rows: Vec::new(),
        };
        writer.write(START)?;
        Ok(writer)
    }

    /// Adds an entry. Keys must come in ascending order.
    pub fn add(&mut self, key: Key, archive: &[u8]) -> io::Result<()> {
        assert!(self.rows.last().is_none_or(|last| last.key < key));
        let refuse = |fault: Fault| io::Error::other(format!("the bundle {fault}"));
        if self.rows.len() as u64 == MAX_ENTRIES {
            return Err(refuse(Fault::TooManyEntries));
        }
        let envelope = envelope::wrap(&key, archive, self.signer)
            .map_err(|rejection| refuse(Fault::Entry(key, rejection)))?;
        self.rows.push(Row {
            key,
            offset: self.written,
            size: envelope.len() as u64,
        });
        self.write(&envelope)
    }

    pub fn finish(mut self) -> io::Result<()> {
        let rows = std::mem::take(&mut self.rows);
        for row in &rows {
            self.write(&row.to_bytes())?;
        }
        let count = (rows.len() as u64).to_le_bytes();
        let signed = [&START[..], &count, &self.hasher.finalize()].concat();
        self.out.write_all(&signed)?;
        self.out.write_all(&seal(&signed, self.signer))?;
        self.out.flush()
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.hasher.update(bytes);
        self.written += bytes.len() as u64;
        self.out.write_all(bytes)
    }
}
