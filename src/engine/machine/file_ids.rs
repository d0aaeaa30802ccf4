//! Facts about a driver's files that take long to find out, and are therefore kept in notes.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use crate::common::digest::Key;
use crate::opencl::Library;
use crate::store::folder::Kind;
use crate::store::tiers::Tiers;

/// The id that a library was linked with or, as conda's and Intel's have none, that of its content.
pub(super) fn library_id(tiers: &Tiers, library: &Library) -> io::Result<String> {
    let by_content = || {
        let path = std::slice::from_ref(&library.path);
        content_id(
            tiers,
            &format!("library {}", describe(&library.path)?),
            path,
        )
    };
    library.build_id.clone().map_or_else(by_content, Ok)
}

/// An id for the content of `files`. `subject` must change whenever they do.
pub(super) fn content_id(tiers: &Tiers, subject: &str, files: &[PathBuf]) -> io::Result<String> {
    const PREFIX: &str = "content ";
    let is_whole = |id: &str| id.len() == PREFIX.len() + 32 && id.starts_with(PREFIX);
    let hash = || {
        let (mut hasher, mut buffer) = (twox_hash::XxHash3_128::new(), vec![0; 128 << 10]);
        for path in files {
            let mut file = File::open(path)?;
            while let count @ 1.. = file.read(&mut buffer)? {
                hasher.write(&buffer[..count]);
            }
        }
        Ok(format!("{PREFIX}{:032x}", hasher.finish_128()))
    };
    // Hashing a little is quicker than a note, and sees an edit within the same second.
    let size: u64 = files
        .iter()
        .flat_map(|path| path.metadata())
        .map(|file| file.len())
        .sum();
    match size < 256 << 10 {
        true => hash(),
        false => noted(tiers, subject, is_whole, hash),
    }
}

/// The names of variables and files that a library holds. Empty if it cannot be read.
pub(super) fn mentions(tiers: &Tiers, library: &Library) -> String {
    const END: &str = "end of the list\n";
    let search = || Ok(crate::driver::mentions_in(&library.path)? + END);
    let list = library_id(tiers, library).and_then(|id| {
        noted(
            tiers,
            &format!("mentions {id}"),
            |list| list.ends_with(END),
            search,
        )
    });
    let mut list = list.unwrap_or_default();
    list.truncate(list.len().saturating_sub(END.len()));
    list
}

fn noted(
    tiers: &Tiers,
    subject: &str,
    is_whole: impl Fn(&str) -> bool,
    find_out: impl Fn() -> io::Result<String>,
) -> io::Result<String> {
    const LONGEST: u64 = 16 << 20;
    let key = Key::of(subject);
    let known = tiers.folders().find_map(|store| {
        let note = store.open(Kind::Note, &key).ok()??;
        io::read_to_string(note.file.take(LONGEST))
            .ok()
            .filter(|text| is_whole(text))
    });
    if let Some(text) = known {
        return Ok(text);
    }
    let text = find_out()?;
    if let Some(store) = tiers.writable() {
        let _ = store.write(Kind::Note, &key, text.as_bytes());
    }
    Ok(text)
}

fn describe(path: &Path) -> io::Result<String> {
    let file = path.metadata()?;
    Ok(format!(
        "{} {} {}",
        path.display(),
        file.len(),
        seconds(&file)
    ))
}

/// A file's time in whole seconds, because container images keep no more.
pub(super) fn seconds(file: &Metadata) -> u64 {
    let time = file.modified().unwrap_or(UNIX_EPOCH);
    time.duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs()
}
