//! The archive readers end without a panic on any input, and a sound entry survives repacking.
#![no_main]

use std::io::Write;

use clstash::Archive;
use clstash::internals::{repack_entry, verify_entry};
use flate2::Compression;
use flate2::write::GzEncoder;

fn read(bytes: &[u8]) {
    let archive = Archive::read(bytes);
    if let Ok(repacked) = repack_entry(bytes, false) {
        assert_eq!(verify_entry(&repacked), verify_entry(bytes));
        let again = Archive::read(repacked.as_slice()).unwrap();
        assert_eq!(again.source(), archive.unwrap().source());
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    read(input);
    // Inside sound gzip, a change reaches the zip reader and not only gzip's checksum.
    let mut gzip = GzEncoder::new(Vec::new(), Compression::none());
    gzip.write_all(input).unwrap();
    read(&gzip.finish().unwrap());
});
