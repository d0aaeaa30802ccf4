//! `clstash.toml`, as the library reads it.

mod building;
mod listing;
mod mistakes;
#[path = "../support/mod.rs"]
mod support;

use std::fs;

use clstash::Manifest;

/// Reads `text` as a manifest beside these empty files, in a folder whose name is a pattern.
fn read(text: impl AsRef<[u8]>, files: &[&str]) -> clstash::Result<Manifest> {
    let folder = tempfile::Builder::new()
        .prefix("my [app] ")
        .tempdir()
        .unwrap();
    for file in files {
        let path = folder.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "").unwrap();
    }
    fs::write(folder.path().join("clstash.toml"), text).unwrap();
    Manifest::open(folder.path())
}

#[track_caller]
fn labels(text: &str, files: &[&str]) -> Vec<String> {
    let manifest = read(text, files).unwrap();
    manifest
        .programs()
        .iter()
        .map(ToString::to_string)
        .collect()
}
