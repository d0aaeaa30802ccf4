//! The machine's part of a signature, for which the compiler's libraries are identified.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Read};
use std::path::Path;
use std::sync::{LazyLock, Mutex};
use std::time::UNIX_EPOCH;

use crate::common::digest::Key;
use crate::common::outcome::{Cause, Reason};
use crate::driver::Target;
use crate::host::mutex::lock;
use crate::key::signature::{Field, machine_fields};
use crate::opencl::{Library, Platform};
use crate::store::folder::Kind;
use crate::store::tiers::Tiers;

/// The fields of a signature that describe `target` as this process has it.
pub(super) fn machine(
    tiers: &Tiers,
    target: &Target,
    variables: &BTreeMap<String, String>,
) -> Result<Vec<Field>, Reason> {
    if let Some(name) = target.driver.changed_variable() {
        let text = format!(
            "the app changed {name} while it ran, and the driver may have kept an earlier value"
        );
        return Err(Reason::new(Cause::Unsettled, text));
    }
    type Pairs = Vec<(String, String)>;
    // A driver's libraries and settings are fixed once it is loaded, so they are identified once
    // for each platform.
    static KNOWN: LazyLock<Mutex<HashMap<Platform, [Pairs; 2]>>> = LazyLock::new(Mutex::default);
    let known = lock(&KNOWN).get(&target.platform).cloned();
    let [libraries, settings] = match known {
        Some(known) => known,
        None => {
            let compiler = (target.driver).compiler(target.platform, &target.platform_identity);
            let ids = compiler.files.into_iter().map(|file| identify(tiers, file));
            let found = [ids.collect::<Result<_, _>>()?, compiler.settings];
            lock(&KNOWN).insert(target.platform, found.clone());
            found
        }
    };
    Ok(machine_fields(
        &target.platform_identity,
        &target.kinds,
        &libraries,
        &settings,
        variables,
    ))
}

/// A library's name, less the version that depends on how it was opened, and its id.
fn identify(
    tiers: &Tiers,
    Library { path, build_id }: Library,
) -> Result<(String, String), Reason> {
    let file_name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = file_name.split(".so").next().unwrap_or_default().to_owned();
    let id = build_id
        .map_or_else(|| content_id(tiers, &path), Ok)
        .map_err(|error| {
            let text = format!(
                "cannot identify the compiler library {}: {error}",
                path.display()
            );
            Reason::new(Cause::Unsettled, text)
        })?;
    Ok((name, id))
}

/// The id of a library that was linked without one, as conda's and Intel's are. Hashing
/// LLVM takes tens of milliseconds, so a note keeps the answer for that size and time.
fn content_id(tiers: &Tiers, path: &Path) -> io::Result<String> {
    const PREFIX: &str = "content ";
    let metadata = path.metadata()?;
    // Whole seconds, because container images keep no more.
    let modified = metadata
        .modified()?
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs();
    let note = Key::of(format!(
        "library {} {} {modified}",
        path.display(),
        metadata.len()
    ));
    let noted = tiers.folders().find_map(|store| {
        let id = store.read_note(&note)?;
        Some(id).filter(|id| id.len() == PREFIX.len() + 32 && id.starts_with(PREFIX))
    });
    if let Some(id) = noted {
        return Ok(id);
    }
    let mut file = std::fs::File::open(path)?;
    let (mut hasher, mut buffer) = (twox_hash::XxHash3_128::new(), vec![0; 128 << 10]);
    while let count @ 1.. = file.read(&mut buffer)? {
        hasher.write(&buffer[..count]);
    }
    let id = format!("{PREFIX}{:032x}", hasher.finish_128());
    if let Some(store) = tiers.writable() {
        let _ = store.write(Kind::Note, &note, id.as_bytes());
    }
    Ok(id)
}
