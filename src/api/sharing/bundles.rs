//! Export and import.

use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::report::EntryOutcome;
use super::{Transfer, TransferReport};
use crate::common::error::{Error, ErrorKind, Result};
use crate::entry::{Entry, Level};
use crate::store::bundle::{Bundle, Fault, Writer};
use crate::store::folder::platform;
use crate::store::signing::envelope::Opened;
use crate::store::signing::{Rejection, SigningKey, Trust};
use crate::store::tiers::origins::{objection, repack, unpack};

impl Transfer<'_> {
    /// Writes the local folder's entries as one bundle, which appears whole or not at all.
    /// The same entries and signing key give the same bytes. Entries contain their source.
    ///
    /// # Errors
    /// If there is no entry to export, the signing key cannot be read, or `path` cannot be
    /// written or holds something other than a bundle.
    pub fn export(self, path: impl AsRef<Path>) -> Result<TransferReport> {
        let path = path.as_ref();
        let unwritable = |error| Error::io("write", path, error);
        let signer = self.signer()?;
        let records = self
            .has_only_recipes
            .then(|| self.records_to_ship())
            .transpose()?;
        let (keys, pending) = match &records {
            Some(records) => (records.keys().copied().collect(), 0),
            None => self.local_keys()?,
        };
        let record = |key| records.as_ref().and_then(|own| own.get(&key));
        if keys.is_empty() {
            let why = match pending {
                0 => "the cache holds no entries",
                _ => "the cache holds only pending recipes; `clstash finish` completes them",
            };
            return Err(Error::new(
                ErrorKind::NotFound,
                format!("nothing to export: {why}"),
            ));
        }
        let destination = destination(path, self.forces).map_err(unwritable)?;
        let mut file = temporary_beside(&destination).map_err(unwritable)?;
        let out = BufWriter::new(file.as_file());
        let mut writer = Writer::new(out, signer.as_ref()).map_err(unwritable)?;
        let mut outcomes = Vec::new();
        for batch in keys.chunks(self.jobs.saturating_mul(2)) {
            for (key, archive) in self.for_each(batch, keys.len(), |key| {
                let entry = match record(key) {
                    Some(record) => Ok(record.to_archive()?),
                    None => self.read_local(key),
                };
                Ok(entry.and_then(|entry| self.repack(entry, signer.as_ref())))
            })? {
                if let Ok(archive) = &archive {
                    writer.add(key, archive).map_err(unwritable)?;
                }
                let copied = |archive: Vec<u8>| match record(key) {
                    Some(own) => EntryOutcome::Recorded(own.programs.len(), archive.len() as u64),
                    None => EntryOutcome::Copied(archive.len() as u64),
                };
                outcomes.push((key, archive.map_or_else(|outcome| outcome, copied)));
            }
        }
        writer.finish().map_err(unwritable)?;
        file.as_file().sync_all().map_err(unwritable)?;
        platform::persist(&mut file, &destination).map_err(unwritable)?;
        Ok(TransferReport {
            pending,
            #[cfg(feature = "signing")]
            signer: signer.map(|signer| signer.public_key()),
            ..TransferReport::of(outcomes)
        })
    }

    fn repack(&self, entry: Entry, signer: Option<&SigningKey>) -> Result<Vec<u8>, EntryOutcome> {
        let level = if self.compresses {
            Level::Transport
        } else {
            Level::Local
        };
        let trust = self.engine.settings.trust.as_ref();
        if let Some(why) = signer.and_then(|own| objection(&entry, own.public_key(), trust)) {
            return Err(EntryOutcome::Rejected(why));
        }
        repack(entry, level).map_err(|damage| EntryOutcome::Rejected(damage.0))
    }

    /// Verifies every byte of the bundle at `path`, then merges its entries into the local ones.
    /// If the cache's trust names keys, one of them must have signed the bundle.
    ///
    /// # Errors
    /// [`ErrorKind::Archive`], with nothing changed, if the bundle is damaged or not trusted.
    /// Also if it cannot be read, or the local folder cannot be written.
    pub fn import(self, path: impl AsRef<Path>) -> Result<TransferReport> {
        let path = path.as_ref();
        self.engine.tiers.require_writable()?;
        let trust = self.engine.settings.trust.clone().unwrap_or(Trust::any());
        let unsound = |trouble: String| {
            Error::new(
                ErrorKind::Archive,
                format!("the bundle {} {trouble}", path.display()),
            )
        };
        let faulty = |fault| match fault {
            Fault::Io(error) => Error::io("read", path, error),
            fault => unsound(fault.to_string()),
        };
        let read = |key, opened: &Opened| {
            unpack(opened, key, false)
                .map_err(|damage| unsound(format!("holds a damaged entry, {key:.12}: {damage}")))
        };

        let bundle = Bundle::open(path).map_err(faulty)?;
        let mut verdicts = Vec::new();
        let check = |key, opened: Opened| verdicts.push(read(key, &opened).map(|_| key));
        let signer = bundle.verify(&trust, check).map_err(faulty)?;
        let keys = self.choose(verdicts.into_iter().collect::<Result<_>>()?)?;

        let mut outcomes = self.for_each(&keys, keys.len(), |key| {
            let opened = bundle.get(&key, &trust).map_err(faulty)?;
            let opened = opened.ok_or_else(|| unsound("changed while it was read".into()))?;
            self.receive(&read(key, &opened)?, opened.archive.len() as u64)
        })?;
        self.check_kept(&mut outcomes)?;
        Ok(TransferReport {
            signer,
            ..TransferReport::of(outcomes)
        })
    }
}

/// The file that an export to `path` replaces: never a device, nor by mistake a user's own work.
fn destination(path: &Path, forces: bool) -> io::Result<PathBuf> {
    let Ok(existing) = path.metadata() else {
        return std::path::absolute(path);
    };
    if !existing.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let is_foreign = matches!(Bundle::open(path), Err(Fault::Whole(Rejection::Foreign)));
    if is_foreign && existing.len() > 0 && !forces {
        return Err(io::Error::other(
            "it exists and is not a bundle; --force replaces it",
        ));
    }
    path.canonicalize()
}

/// A new bundle follows the umask, since others will read it. One that replaces another gets that
/// one's permissions, before it holds any source.
fn temporary_beside(path: &Path) -> io::Result<NamedTempFile> {
    let (mut names, folder) = (tempfile::Builder::new(), path.parent().unwrap_or(path));
    names.prefix(".clstash-export-");
    let Ok(replaced) = path.metadata() else {
        return names.make_in(folder, |path| std::fs::File::create_new(path));
    };
    let private = names.tempfile_in(folder)?;
    private.as_file().set_permissions(replaced.permissions())?;
    Ok(private)
}
