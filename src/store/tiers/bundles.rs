//! A bundle as a read-only tier.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use super::origins::unpack;
use super::{Found, Tiers};
use crate::common::digest::Key;
use crate::common::outcome::{Cause, Reason};
use crate::common::report::Reporter;
use crate::entry::Entry;
use crate::key::signature::Signature;
use crate::store::bundle::{Bundle, Fault};
use crate::store::folder::platform;
use crate::store::settings::Settings;
use crate::store::signing::Trust;

/// These bound what a miss reads of a bundle in order to find its reason.
const MOST_HEADS: u64 = 256;
const HEAD_SIZE: u64 = 16 << 10;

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
        let opened = self.open()?.get(&key, &self.trust);
        let Some(opened) = opened.map_err(|fault| self.complain_of(&fault))? else {
            return Ok(None);
        };
        let entry = unpack(&opened, key, false).map_err(|damage| {
            self.complain(Cause::Damaged, format!("holds a damaged entry: {damage}"))
        })?;
        Ok(Some(Found {
            entry,
            path: None,
            place: self.place(),
        }))
    }

    /// The name and signature of each entry, for explaining a miss. Only their keys vouch for
    /// the signatures, and nothing for the names.
    pub fn heads(&self) -> Vec<(String, Signature)> {
        let Ok(bundle) = self.open() else {
            return Vec::new();
        };
        let starts = bundle.starts(MOST_HEADS, HEAD_SIZE);
        let heads = starts.filter_map(|(key, start)| Entry::read_head(start.as_slice(), key).ok());
        let heads = heads.filter(|(signature, _)| !signature.is_record());
        Vec::from_iter(heads.map(|(signature, summary)| (summary.name, signature)))
    }

    pub fn record_keys(&self) -> Vec<Key> {
        let Ok(bundle) = self.open() else {
            return Vec::new();
        };
        let is_record = |(key, start): &(Key, Vec<u8>)| {
            Entry::read_signature(start.as_slice(), *key).is_ok_and(|own| own.is_record())
        };
        // A bundle holds only records or only entries.
        let starts = bundle.starts(u64::MAX, HEAD_SIZE);
        starts.take_while(is_record).map(|(key, _)| key).collect()
    }

    fn open(&self) -> Result<Bundle, Reason> {
        let bundle = match &self.source {
            Source::File(path) if self.trust.signers().is_none() && anyone_can_write(path) => {
                let trouble = "is not trusted, as anyone can write to it: run chmod o-w on it";
                return Err(self.complain(Cause::Untrusted, trouble));
            }
            Source::File(path) => Bundle::open(path),
            Source::Embedded(bytes) => Bundle::embedded(bytes),
        };
        bundle.map_err(|fault| self.complain_of(&fault))
    }

    fn place(&self) -> String {
        match &self.source {
            Source::File(path) => format!("the bundle {}", path.display()),
            Source::Embedded(_) => "the embedded bundle".into(),
        }
    }

    fn complain_of(&self, fault: &Fault) -> Reason {
        let cause = match fault {
            Fault::Whole(rejection) | Fault::Entry(_, rejection) => rejection.cause(),
            Fault::TooManyEntries => Cause::Limit,
            Fault::Io(_) => Cause::NoFolder,
        };
        self.complain(cause, fault)
    }

    fn complain(&self, cause: Cause, trouble: impl Display) -> Reason {
        let place = self.place();
        let text = format!("{place} {trouble}");
        self.reporter.warn(&place, &text);
        Reason::new(cause, text)
    }
}

impl Tiers {
    /// Each bundle's place, as [`Found`] names it, with its entries' keys or what is wrong with it.
    pub fn bundled_keys(&self) -> Vec<(String, Result<Vec<Key>, Reason>)> {
        let keys = |tier: &BundleTier| {
            let mut keys = (tier.open()?.keys()).map_err(|fault| tier.complain_of(&fault))?;
            keys.drain(..tier.record_keys().len().min(keys.len()));
            Ok(keys)
        };
        self.bundles
            .iter()
            .map(|tier| (tier.place(), keys(tier)))
            .collect()
    }
}

fn anyone_can_write(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|file| platform::anyone_can_write(&file))
}
