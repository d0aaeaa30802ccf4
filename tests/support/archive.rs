//! Entries that are altered by hand, following docs/format.md, and still pass as sound.

use std::io::{Cursor, Read, Write};

use flate2::{Compression, GzBuilder, read::GzDecoder};
use serde_json::Value;
use sha2::{Digest, Sha256};
use twox_hash::XxHash3_128;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

const SUMMARY: &str = "clstash/summary.json";
const METADATA: &str = "clstash/metadata.json";

/// The members of an entry, in order.
pub struct Members(pub Vec<(String, Vec<u8>)>);

impl Members {
    pub fn unpack(entry: &[u8]) -> Self {
        let mut zip = Vec::new();
        GzDecoder::new(entry).read_to_end(&mut zip).unwrap();
        let mut zip = ZipArchive::new(Cursor::new(zip)).unwrap();
        let count = zip.len();
        let read = |index| {
            let (mut member, mut bytes) = (zip.by_index(index).unwrap(), Vec::new());
            member.read_to_end(&mut bytes).unwrap();
            (
                String::from_utf8_lossy(member.name_raw()).into_owned(),
                bytes,
            )
        };
        Self((0..count).map(read).collect())
    }

    pub fn get(&self, name: &str) -> &[u8] {
        &self.0.iter().find(|(own, _)| own == name).unwrap().1
    }

    pub fn set(&mut self, name: &str, bytes: impl Into<Vec<u8>>) {
        match self.0.iter_mut().find(|(own, _)| own == name) {
            Some((_, old)) => *old = bytes.into(),
            None => self.0.push((name.into(), bytes.into())),
        }
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_slice(self.get(name)).unwrap()
    }

    /// The names of the binaries.
    fn devices(&self) -> Vec<String> {
        serde_json::from_value(self.json(SUMMARY)["devices"].take()).unwrap()
    }

    pub fn pack(mut self) -> Vec<u8> {
        let others = self.0.iter().filter(|(name, _)| name != METADATA);
        let digest = |bytes: &[u8]| format!("{:032x}", XxHash3_128::oneshot(bytes));
        let mut metadata = self.json(METADATA);
        metadata["digests"] = others.map(|(name, bytes)| (name, digest(bytes))).collect();
        self.set(METADATA, metadata.to_string());
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        let stored = SimpleFileOptions::DEFAULT.compression_method(CompressionMethod::Stored);
        for (name, bytes) in &self.0 {
            zip.start_file(name, stored).unwrap();
            zip.write_all(bytes).unwrap();
        }
        let header = GzBuilder::new().comment(self.get(SUMMARY));
        let mut gzip = header.write(Vec::new(), Compression::none());
        gzip.write_all(zip.finish().unwrap().get_ref()).unwrap();
        gzip.finish().unwrap()
    }
}

pub fn key_of(signature: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(signature))
}

/// An entry with the code of `donor`: what a driver's stale cache would leave.
pub fn with_code_of(entry: &[u8], donor: &[u8]) -> Vec<u8> {
    let (mut entry, donor) = (Members::unpack(entry), Members::unpack(donor));
    let devices = donor.devices();
    for (name, code) in donor.0 {
        if devices.contains(&name) || name.starts_with("clstash/launch/") {
            entry.set(&name, code);
        }
    }
    entry.pack()
}

pub fn with_native_code(entry: &[u8], code: &[u8]) -> Vec<u8> {
    let mut entry = Members::unpack(entry);
    for device in entry.devices() {
        entry.set(&format!("clstash/native/{device}"), code);
    }
    entry.pack()
}
