//! A folder for the files that one run gives its app.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Context;
use clstash::Cache;

/// A read-only container may have no `/tmp`, but it has `/dev/shm`.
pub fn folder(cache: &Cache) -> anyhow::Result<tempfile::TempDir> {
    super::inherited_signals::survive_size_limit();
    let inside = |parent: &Path| {
        let parent = std::path::absolute(parent)?;
        tempfile::Builder::new()
            .prefix("clstash-run-")
            .tempdir_in(parent)
    };
    let mut others = [Some(Path::new("/dev/shm")), cache.dir()]
        .into_iter()
        .flatten();
    // An app that root starts may become another user, whom root's own folder would shut out.
    let usual = std::env::temp_dir();
    let is_shut = |folder: &Path| folder.metadata().is_ok_and(|own| own.mode() & 0o001 == 0);
    let is_private = rustix::process::geteuid().is_root() && usual.ancestors().any(is_shut);
    let open = is_private.then(|| inside("/tmp".as_ref()).ok()).flatten();
    open.map_or_else(|| inside(&usual), Ok)
        .or_else(|error| others.find_map(|parent| inside(parent).ok()).ok_or(error))
        .context("cannot make a temporary folder; set TMPDIR to one that can be written")
}
