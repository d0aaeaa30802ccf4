//! A bundle as a read-only tier.

use std::path::{Path, PathBuf};

use super::{Found, unpack};
use crate::bundle::{Bundle, Fault};
use crate::digest::Key;
use crate::outcome::{Cause, Reason};
use crate::report::Reporter;
use crate::settings::Settings;
use crate::signing::Trust;

pub(super) struct BundleTier {
    source: Source,
    /// With no trust set, a bundle counts as a folder does: the user named it.
    trust: Trust,
    reporter: Reporter,
}

enum Source {
    /// Opened for each lookup, so that a long-lived process sees it replaced.
    File(PathBuf),
    Embedded(&'static [u8]),
}

impl BundleTier {
    /// The bundles in `files`, then those that the app holds.
    pub fn all(files: &[&PathBuf], settings: &Settings) -> Vec<Self> {
        let fixed = |path: &&PathBuf| std::path::absolute(path).unwrap_or_else(|_| path.into());
        let tier = |source| Self {
            source,
            trust: settings.trust.clone().unwrap_or(Trust::any()),
            reporter: Reporter(settings.log),
        };
        let embedded = settings.bundles.iter().copied().map(Source::Embedded);
        let files = files.iter().map(fixed).map(Source::File);
        files.chain(embedded).map(tier).collect()
    }

    pub fn read(&self, key: Key) -> Result<Option<Found>, Reason> {
        let (bundle, place) = match &self.source {
            Source::File(path) => (Bundle::open(path), format!("the bundle {}", path.display())),
            Source::Embedded(bytes) => (Bundle::embedded(bytes), "the embedded bundle".into()),
        };
        let complain = |cause, trouble: &dyn std::fmt::Display| {
            let text = format!("{place} {trouble}");
            self.reporter.warn(&place, &text);
            Reason::new(cause, text)
        };
        if let (Source::File(path), None) = (&self.source, self.trust.signers())
            && anyone_can_write(path)
        {
            let trouble = "is not trusted, as anyone can write to it: run chmod o-w on it";
            return Err(complain(Cause::Untrusted, &trouble));
        }
        let archive = bundle
            .and_then(|bundle| bundle.get(&key, &self.trust))
            .map_err(|fault| complain(cause_of(&fault), &fault))?;
        let entry = archive.map(|archive| unpack(&archive, key)).transpose();
        let entry = entry.map_err(|damage| {
            complain(Cause::Damaged, &format!("holds a damaged entry: {damage}"))
        })?;
        Ok(entry.map(|entry| Found {
            entry,
            path: None,
            place,
        }))
    }
}

fn cause_of(fault: &Fault) -> Cause {
    match fault {
        Fault::Whole(rejection) | Fault::Entry(_, rejection) => rejection.cause(),
        Fault::TooManyEntries => Cause::Limit,
        Fault::Io(_) => Cause::NoFolder,
    }
}

#[cfg(unix)]
fn anyone_can_write(path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    path.metadata().is_ok_and(|file| file.mode() & 0o002 != 0)
}

#[cfg(not(unix))]
fn anyone_can_write(_path: &Path) -> bool {
    false
}
