//! A folder for the files that one run gives its app.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Context;
use clstash::Cache;
use rustix::fs::{StatVfsMountFlags, statvfs};

/// A read-only container may have no `/tmp`, but it has `/dev/shm`. A folder that `holds_code`
/// avoids mounts with `noexec`, from which PoCL cannot load its kernels.
pub fn folder(cache: &Cache, holds_code: bool) -> anyhow::Result<tempfile::TempDir> {
    super::inherited_signals::survive_size_limit();
    let inside = |parent: &Path| {
        let parent = std::path::absolute(parent)?;
        tempfile::Builder::new()
            .prefix("clstash-run-")
            .tempdir_in(parent)
    };
    // An app that root starts may become another user, whom root's own folder would shut out.
    let usual = std::env::temp_dir();
    let is_shut = |folder: &Path| folder.metadata().is_ok_and(|own| own.mode() & 0o001 == 0);
    let is_private = rustix::process::geteuid().is_root() && usual.ancestors().any(is_shut);
    let first = if is_private { "/tmp".as_ref() } else { &*usual };
    let others = ["/dev/shm", "/var/tmp"]
        .map(Path::new)
        .into_iter()
        .chain(cache.dir());
    let mut parents = Vec::from_iter([first].into_iter().chain(others));
    let forbids_code = |parent: &&Path| {
        statvfs(*parent).is_ok_and(|own| own.f_flag.contains(StatVfsMountFlags::NOEXEC))
    };
    parents.sort_by_key(|parent| holds_code && forbids_code(parent));
    let made = parents.into_iter().find_map(|parent| inside(parent).ok());
    made.map_or_else(|| inside(&usual), Ok)
        .context("cannot make a temporary folder; set TMPDIR to one that can be written")
}
