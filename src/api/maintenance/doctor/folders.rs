//! The writable folder, what it holds, and the read-only tiers.

use std::io;
use std::path::Path;

use bytesize::ByteSize;

use super::Findings;
use crate::Cache;
use crate::api::maintenance::absent_drivers::{Drivers, Whereabouts};
use crate::store::folder::{Kind, Store, StoreError};

pub(super) fn check(cache: &Cache, findings: &mut Findings) {
    let tiers = &cache.engine.tiers;
    findings.about("folder");
    match tiers.local() {
        Some(store) => check_local(cache, store, findings),
        None => findings.error("there is no cache folder", "set HOME or CLSTASH_DIR"),
    }
    for store in tiers.folders().skip(usize::from(tiers.local().is_some())) {
        let root = store.root().display();
        match store.usage() {
            Ok(usage) if usage.entries == 0 => findings.warning(
                format_args!("the read-only folder {root} has no entries"),
                "check CLSTASH_READ_DIRS: it names folders that were once a CLSTASH_DIR, or bundles",
            ),
            Ok(usage) => findings.ok(format_args!("{root}, read-only: {}", entries(usage.entries))),
            Err(error) => findings.error(&error, fix_for(&error)),
        }
    }
    for (place, keys) in tiers.bundled_keys() {
        match keys {
            Ok(keys) => findings.ok(format_args!("{place}: {}", entries(keys.len() as u64))),
            Err(reason) => findings.error(reason.text, "export it again, and check CLSTASH_TRUST"),
        }
    }
    if let Some(store) = tiers.local() {
        check_entries(cache, store, findings.about("entries"));
    }
}

fn check_local(cache: &Cache, store: &Store, findings: &mut Findings) {
    let root = store.root().display();
    let usage = match store.usage() {
        Ok(usage) => usage,
        Err(error) => return findings.error(&error, fix_for(&error)),
    };
    let (size, cap) = (ByteSize(usage.size), ByteSize(store.max_size()));
    let holds = format!("{root}: {}, {size} of {cap}", entries(usage.entries));
    let written = match cache.engine.tiers.writable() {
        None => Ok(()),
        Some(_) if usage.entries > 0 => store.prepare().map_err(|error| error.to_string()),
        Some(_) => {
            check_writable(store.root()).map_err(|error| format!("cannot write {root}: {error}"))
        }
    };
    match written {
        Err(why) if usage.entries > 0 => findings.warning(
            format_args!("{why}; its entries hit, but a miss is not stored"),
            "if that is meant, set CLSTASH_MODE=read-only; else list it in CLSTASH_READ_DIRS, and name another in CLSTASH_DIR",
        ),
        Err(why) => findings.error(why, "set CLSTASH_DIR to a folder that can be written"),
        Ok(()) if usage.size > store.max_size() / 10 * 8 => findings.warning(
            format_args!("{holds}, so entries are being evicted or soon will be"),
            "raise CLSTASH_MAX_SIZE",
        ),
        Ok(()) => findings.ok(holds),
    }
}

fn check_entries(cache: &Cache, store: &Store, findings: &mut Findings) {
    let pending = cache.pending().unwrap_or_default();
    let waiting = pending.iter().filter(|entry| !entry.in_use).count() as u64;
    if waiting > 0 {
        findings.warning(
            format_args!("{} left unfinished", entries(waiting)),
            "run `clstash finish`",
        );
    }
    let listed = cache.entries().unwrap_or_default();
    let damaged = listed.iter().filter(|entry| entry.damage.is_some()).count() as u64;
    if damaged > 0 {
        findings.warning(
            format_args!("{} damaged or unreadable", entries(damaged)),
            "run `clstash verify --repair`",
        );
    }
    let (Ok(drivers), Ok(files)) = (Drivers::find(cache), store.list(Kind::Entry)) else {
        return;
    };
    let all = Vec::from_iter(
        files
            .iter()
            .flat_map(|file| drivers.whereabouts(store, file)),
    );
    let count = |wanted| {
        let count = all.iter().filter(|own| **own == wanted).count();
        (count > 0).then(|| entries(count as u64))
    };
    if let Some(count) = count(Whereabouts::Installed) {
        findings.ok(format_args!(
            "{count} for drivers that are installed, but that this loader does not list"
        ));
    }
    if let Some(count) = count(Whereabouts::Gone) {
        findings.warning(
            format_args!("{count} for drivers that have been removed or upgraded"),
            "run `clstash rebuild`, then `clstash gc --absent-drivers`",
        );
    }
    if let Some(count) = count(Whereabouts::Unknown) {
        findings.warning(
            format_args!("{count} for drivers that are not found here"),
            "if apps here need them, run `clstash rebuild`; `clstash gc --older-than 30d` removes those that nothing uses",
        );
    }
}

fn entries(count: u64) -> String {
    format!("{count} {}", if count == 1 { "entry" } else { "entries" })
}

fn fix_for(error: &StoreError) -> &'static str {
    match error {
        StoreError::Untrusted { .. } => {
            "entries are native code: let only those whom you trust write there"
        }
        _ => "make it a folder that this user can read, or name another",
    }
}

/// Whether a file can be made in `folder` or, if that is not there yet, where it would be made.
pub(super) fn check_writable(folder: &Path) -> io::Result<()> {
    let folder = std::path::absolute(folder)?;
    let nearest = folder.ancestors().find(|path| path.exists());
    tempfile::tempfile_in(nearest.unwrap_or(&folder)).map(drop)
}
