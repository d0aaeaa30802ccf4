//! Records on the remote. A run lies there under the key of its own first program, and holds only
//! programs whose entries this machine would upload too.

use std::collections::BTreeSet;

use super::exchange::{Exchanged, FIRST_PAUSE, Upload};
use super::link::{Caller, RemoteEntry, RemoteTier};
use super::note::LONGEST_PAUSE;
use super::offer::Offered;
use crate::common::digest::{Digest, Key};
use crate::entry::Damage;
use crate::record::{Program, Record, Run};
use crate::store::folder::Kind;
use crate::store::remote::{Failure, FailureKind, jitter};
use crate::store::signing::SigningKey;
use crate::store::tiers::Tiers;
use crate::store::tiers::origins::objection;

/// Fewer programs leave nothing to fetch ahead.
const FEWEST_PROGRAMS: usize = 2;

impl Tiers {
    /// Notes that the local record under `local` has a new run, and gives its key on the remote.
    pub fn note_run_to_share(&self, local: Key, first_source: Digest) -> Option<Key> {
        let (store, key) = (self.writable()?, Record::key_for(first_source));
        let text = self.signs().then(|| local.to_string())?;
        store.write(Kind::Note, &note(key), text.as_bytes()).ok()?;
        Some(key)
    }

    /// The local record that has runs for the remote's under `key`.
    pub(super) fn record_behind(&self, key: Key) -> Option<Key> {
        self.local()?.read_note(&note(key))?.parse().ok()
    }

    /// What the remote's record under `key` is to have of `local`.
    pub fn runs_to_share(
        &self,
        local: &Record,
        key: Key,
        signer: Option<&SigningKey>,
    ) -> Option<Record> {
        let first = (local.first_sources()).find(|own| Record::key_for(*own) == key)?;
        let starts_so = |run: &&Run| local.sources_of(run).next() == Some(first);
        let (mut shared, trust) = (Record::new(first), self.remote()?.trust.as_ref());
        for run in local.runs.iter().filter(starts_so) {
            let mut run = run.clone();
            run.compiles.retain(|own| own.unused == 0);
            // The recipe is the entry's, so that its origin is known.
            let mut add = |program: &Program| {
                let entry = |kind| self.local_entry(kind, program.key?);
                let entry = entry(Kind::Entry).or_else(|| entry(Kind::Pending))?;
                let objects = |own: &SigningKey| objection(&entry, own.public_key(), trust);
                let program = Program {
                    recipe: entry.recipe().ok()?,
                    key: None,
                    is_shipped: false,
                };
                signer.and_then(objects).is_none().then_some(())?;
                let id = shared.add_program(program, &entry).ok()?;
                shared.lines.insert(id, entry.signature.program_lines());
                Some(id)
            };
            let ids = BTreeSet::from_iter(local.programs_of(&run).filter_map(&mut add));
            run.compiles.retain(|own| ids.contains(&own.program));
            shared
                .runs
                .extend((ids.len() >= FEWEST_PROGRAMS).then_some(run));
        }
        (!shared.runs.is_empty()).then_some(shared)
    }

    /// The queue's exchange about a record. It only sends, and a later one reads the upload back.
    pub(super) fn exchange_record(&self, key: Key) -> Result<Exchanged, Failure> {
        let local = (self.record_behind(key)).and_then(|own| self.local_record(own));
        let (mut exchanged, remote) = (Exchanged::new(LONGEST_PAUSE), self.remote());
        let path = remote.and_then(|own| own.signing_key.as_ref());
        let (Some(local), Some(remote), Some(path)) = (local, remote, path) else {
            return Ok(exchanged);
        };
        let unreadable = |error| Failure::new(FailureKind::Forbidden, format!("{error}"));
        let signer = SigningKey::open(path).map_err(unreadable)?;
        let Some(ours) = self.runs_to_share(&local, key, Some(&signer)) else {
            return Ok(exchanged);
        };
        (exchanged.upload, exchanged.pause) =
            match remote.offer_record(&ours, Some(&signer), Caller::Queue)? {
                Offered::Sent { .. } => (Upload::Sent, FIRST_PAUSE),
                Offered::Raced => (Upload::Raced, jitter(FIRST_PAUSE)),
                Offered::Needless => (Upload::Needless, LONGEST_PAUSE),
                Offered::Withheld(why) => {
                    let remark = format_args!("an app's record was not uploaded: {why}");
                    self.reporter.debug(remark);
                    (Upload::Needless, LONGEST_PAUSE)
                }
            };
        Ok(exchanged)
    }

    /// The remote's record under `key`, which is merged into the local one. A record only saves
    /// time, so trouble is left for the entries' downloads to report.
    pub fn download_record(&self, key: Key) -> Option<Record> {
        let remote = self.remote()?;
        let fetched = remote.fetch(key, remote.trust.as_ref()?, Caller::Build);
        let (RemoteEntry::Entry { entry, .. }, _) = fetched.ok()? else {
            return None;
        };
        let record = Record::read(*entry).ok()?;
        let _ = self.adopt_record(&record);
        Some(record)
    }
}

impl RemoteTier {
    /// Sends the union of `ours` and the remote's record, if that adds anything. One that is
    /// damaged or unsigned is replaced, and a stranger's stays.
    pub fn offer_record(
        &self,
        ours: &Record,
        signer: Option<&SigningKey>,
        caller: Caller,
    ) -> Result<Offered, Failure> {
        let (seen, public) = (
            self.see(ours.key(), caller)?,
            signer.map(SigningKey::public_key),
        );
        let (theirs, their_signer) = match &seen.held {
            RemoteEntry::Entry { entry, signer, .. } => (Some(entry), *signer),
            _ => (None, None),
        };
        let may_merge = public == their_signer || (public.is_some() && self.lists(their_signer));
        if let Some(stranger) = their_signer.filter(|_| !may_merge) {
            let why = format!("the remote's record is signed by {stranger}");
            return Ok(Offered::Withheld(why));
        }
        let theirs = theirs.filter(|_| may_merge);
        let theirs = theirs.and_then(|entry| Record::read(*entry.clone()).ok());
        let signs_anew = caller == Caller::Bulk && public != their_signer;
        let mut union = theirs.unwrap_or_else(|| ours.emptied());
        let added = union.add_shared(ours);
        let archive =
            added.and_then(|adds| (adds || signs_anew).then(|| union.to_archive()).transpose());
        match archive {
            Ok(Some(archive)) => self.send(archive, Some(&seen), signer, caller),
            Ok(None) => Ok(Offered::Needless),
            Err(Damage(why)) => Ok(Offered::Withheld(why)),
        }
    }
}

fn note(key: Key) -> Key {
    Key::of(format!("local record for the remote's {key}"))
}
