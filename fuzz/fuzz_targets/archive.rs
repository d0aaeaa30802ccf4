//! The archive readers end without a panic on any input, and a sound entry survives repacking.
#![no_main]

use std::fs;
use std::io::Write;
use std::sync::LazyLock;

use clstash::{Cache, Inspection};
use flate2::Compression;
use flate2::write::GzEncoder;
use tempfile::TempDir;

static FOLDER: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().unwrap());

fn read(bytes: &[u8]) {
    let input = FOLDER.path().join("input");
    fs::write(&input, bytes).unwrap();
    let Ok(Inspection {
        archive,
        entry: Some(entry),
        ..
    }) = Inspection::open(&input)
    else {
        return;
    };
    let key = entry.info.key.to_string();
    let shard = FOLDER.path().join("v1/entries").join(&key[..2]);
    let stored = shard.join(format!("{key}.zip.gz"));
    fs::create_dir_all(&shard).unwrap();
    fs::rename(&input, &stored).unwrap();
    let cache = Cache::builder().isolated().dir(FOLDER.path()).build();
    let listed = cache.find_entry(&key).unwrap();
    let _ = cache.verify_entry(&listed);
    // An entry of a cache is packed again in order to be inspected.
    let repacked = cache.inspect_entry(&listed).unwrap();
    assert_eq!(repacked.archive.source(), archive.source());
    fs::remove_file(stored).unwrap();
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    read(input);
    // Inside sound gzip, a change reaches the zip reader and not only gzip's checksum.
    let mut gzip = GzEncoder::new(Vec::new(), Compression::none());
    gzip.write_all(input).unwrap();
    read(&gzip.finish().unwrap());
});
