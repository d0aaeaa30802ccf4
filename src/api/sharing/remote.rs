//! Push and pull.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZero;
use std::thread::sleep;

use super::report::EntryOutcome;
use super::{Transfer, TransferReport};
use crate::common::digest::Key;
use crate::common::error::{Error, ErrorKind, Result};
use crate::common::pool;
use crate::event::{self, Event, Kind};
use crate::record::Record;
use crate::store::remote::{Failure, FailureKind, jitter};
use crate::store::signing::{SigningKey, Trust};
use crate::store::tiers::remote::{
    Caller, NO_TRUST, Offered, RemoteEntry, RemoteTier, SETTLED, Version,
};

/// Each round that is lost is won by another writer, so this outlasts as many that race at once.
const MOST_ROUNDS: usize = 64;

/// How far the push of one entry has come.
enum Step {
    Done(EntryOutcome),
    /// It was uploaded, but a racing writer may yet replace it.
    Sent(Version, u64),
    Raced,
}

impl Step {
    /// Whether the remote has the object.
    fn is_held(&self) -> bool {
        !matches!(
            self,
            Self::Raced | Self::Done(EntryOutcome::Gone | EntryOutcome::Rejected(_))
        )
    }
}

impl Transfer<'_> {
    /// Merges the local entries and records into the remote's, and signs again those under another signer.
    /// A second after an upload it looks again, and sends what a racing writer has replaced.
    /// Needs the `http` feature.
    ///
    /// # Errors
    /// [`ErrorKind::Setting`] with no remote, or with no signing key unless the trust is `any`.
    /// [`ErrorKind::Remote`] if the server refuses, or still fails after several tries.
    pub fn push(self) -> Result<TransferReport> {
        self.with_remote(Self::push_to)
    }

    fn push_to(&self, remote: &RemoteTier) -> Result<TransferReport> {
        let signer = self.signer()?;
        if signer.is_none() && remote.trust != Some(Trust::any()) {
            return Err(Error::new(
                ErrorKind::Setting,
                "there is no key to sign with: make one with `clstash keygen FILE` and set \
                 CLSTASH_SIGNING_KEY, or set CLSTASH_TRUST to `any` to push unsigned",
            ));
        }
        let failed = |failure| failed("push to", remote, failure);
        let (keys, pending) = self.local_keys()?;
        let first = |key| {
            self.offer(remote, key, signer.as_ref(), None)
                .map_err(failed)
        };
        let mut steps = BTreeMap::from_iter(self.for_each(&keys, keys.len(), first)?);
        steps.extend(self.push_records(remote, signer.as_ref())?);
        let mut is_listed = false;
        for _ in 0..MOST_ROUNDS {
            let keys_that = |test: &dyn Fn(&Step) -> bool| {
                Vec::from_iter(
                    steps
                        .iter()
                        .filter(|(_, step)| test(step))
                        .map(|(key, _)| *key),
                )
            };
            let announced = remote.announce(&keys_that(&Step::is_held), Caller::Bulk);
            is_listed = announced.map_err(failed)?;
            let open = keys_that(&|step| !matches!(step, Step::Done(_)));
            if open.is_empty() && is_listed {
                break;
            }
            let has_sent = steps.values().any(|step| matches!(step, Step::Sent(..)));
            sleep(if has_sent {
                SETTLED
            } else {
                jitter(SETTLED / 2)
            });
            let again = |key| {
                Ok((
                    key,
                    self.offer(remote, key, signer.as_ref(), steps.get(&key))?,
                ))
            };
            let further = pool::try_map(NonZero::new(self.jobs), open, again).map_err(failed)?;
            steps.extend(further);
        }
        if !is_listed {
            let text = "its index does not keep what is written to it";
            return Err(failed(Failure::new(FailureKind::Passing, text)));
        }
        if let Some(app) = &self.app {
            remote.add_keys_of_app(&app.name, &keys).map_err(failed)?;
        }
        for (&key, step) in &steps {
            if step.is_held() {
                self.engine.tiers.mark_pushed(key);
            }
        }
        let outcome = |step| match step {
            Step::Done(outcome) => outcome,
            _ => EntryOutcome::Rejected(
                "the remote does not keep it: other writers replace it every time".into(),
            ),
        };
        Ok(TransferReport {
            pending,
            signer: signer.as_ref().map(SigningKey::public_key),
            ..TransferReport::of(steps.into_iter().map(|(key, step)| (key, outcome(step))))
        })
    }

    /// Sends the apps' records, unless only some entries are wanted. A record only saves time, so
    /// one that cannot be sent is left out.
    fn push_records(
        &self,
        remote: &RemoteTier,
        signer: Option<&SigningKey>,
    ) -> Result<Vec<(Key, Step)>> {
        let (tiers, mut steps) = (&self.engine.tiers, Vec::new());
        let records = tiers.local_records()?;
        for local in records.take_while(|_| self.is_all_or_chosen(None)) {
            let keys = BTreeSet::from_iter(local.first_sources().map(Record::key_for));
            for ours in
                (keys.into_iter()).filter_map(|key| tiers.runs_to_share(&local, key, signer))
            {
                let offered = match self.forces {
                    true => remote.send(ours.to_archive()?, None, signer, Caller::Bulk),
                    false => remote.offer_record(&ours, signer, Caller::Bulk),
                };
                let outcome = match offered.map_err(|own| failed("push to", remote, own))? {
                    Offered::Sent { size, .. } => EntryOutcome::Recorded(ours.programs.len(), size),
                    Offered::Needless => EntryOutcome::KnownRecord,
                    Offered::Raced | Offered::Withheld(_) => continue,
                };
                steps.push((ours.key(), Step::Done(outcome)));
            }
        }
        Ok(steps)
    }

    fn offer(
        &self,
        remote: &RemoteTier,
        key: Key,
        signer: Option<&SigningKey>,
        last: Option<&Step>,
    ) -> Result<Step, Failure> {
        let mut outcome = EntryOutcome::Unchanged;
        if let Some(&Step::Sent(version, size)) = last {
            outcome = EntryOutcome::Copied(size);
            match remote.peek(key, Caller::Bulk) {
                Ok(now) if now.version != version => {}
                Err(failure) if failure.kind != FailureKind::Forbidden => return Err(failure),
                _ => return Ok(Step::Done(outcome)),
            }
        }
        let entry = match self.read_local(key) {
            Ok(entry) => entry,
            Err(outcome) => return Ok(Step::Done(outcome)),
        };
        let offered = match (self.forces, last) {
            (true, None) => remote.send(entry, None, signer, Caller::Bulk)?,
            _ => {
                let seen = remote.see(key, Caller::Bulk)?;
                remote.offer(
                    &entry,
                    &seen,
                    signer,
                    !matches!(last, Some(Step::Sent(..))),
                    Caller::Bulk,
                )?
            }
        };
        Ok(match offered {
            Offered::Needless => Step::Done(outcome),
            Offered::Withheld(why) => Step::Done(EntryOutcome::Rejected(why)),
            Offered::Sent { version, size } => Step::Sent(version, size),
            Offered::Raced => Step::Raced,
        })
    }

    /// Merges the remote's entries, for every kind of device, into the local ones. One that fails
    /// a check is reported as rejected, and the rest still arrive. Needs the `http` feature.
    ///
    /// # Errors
    /// [`ErrorKind::Setting`] with no remote or no trust. [`ErrorKind::Remote`] if the server
    /// refuses, or still fails after several tries. Also if the local folder cannot be written.
    pub fn pull(mut self) -> Result<TransferReport> {
        if let (Some(app), Some(remote)) = (&mut self.app, self.engine.tiers.remote()) {
            let listed = remote.keys_of_app(&app.name);
            let mut listed = listed.map_err(|failure| failed("pull from", remote, failure))?;
            if !listed.is_empty() {
                listed.extend(app.keys.iter().flatten());
                app.keys = Ok(listed);
            } else if let Err(unknown) = &app.keys {
                let hint = "the remote lists an app's entries once `push --app` has sent them";
                return Err(Error::new(
                    ErrorKind::NotFound,
                    format!("{unknown}; {hint}"),
                ));
            }
        }
        self.with_remote(Self::pull_from)
    }

    fn pull_from(&self, remote: &RemoteTier) -> Result<TransferReport> {
        let tiers = &self.engine.tiers;
        let trust = remote.trust.as_ref();
        let trust = trust.ok_or_else(|| Error::new(ErrorKind::Setting, NO_TRUST))?;
        tiers.require_writable()?.prepare()?;
        let failed = |failure| failed("pull from", remote, failure);
        let listed = remote.ask(Caller::Bulk, |backend, time_limit| backend.list(time_limit));
        let keys = self.choose(listed.map_err(failed)?.into_iter().collect())?;
        let mut outcomes = self.for_each(&keys, keys.len(), |key| {
            let taken = tiers.version_taken(key).filter(|_| !self.forces);
            if let Some(taken) = taken
                && remote.peek(key, Caller::Bulk).map_err(failed)?.version == taken
            {
                return Ok(EntryOutcome::Unchanged);
            }
            match remote.fetch(key, trust, Caller::Bulk).map_err(failed)? {
                (RemoteEntry::Nothing, _) => Ok(EntryOutcome::Gone),
                (RemoteEntry::Rejected(why), _) => Ok(EntryOutcome::Rejected(format!(
                    "the remote entry {}",
                    why.text
                ))),
                (RemoteEntry::Entry { entry, size, .. }, sighting) => {
                    tiers.keep_download(&entry, sighting.version, || self.receive(&entry, size))
                }
            }
        })?;
        self.check_kept(&mut outcomes)?;
        if let Some(app) = &self.app {
            for (key, outcome) in &outcomes {
                if matches!(outcome, EntryOutcome::Copied(_) | EntryOutcome::Unchanged) {
                    let mut event = Event::new(Kind::Pulled).of("", *key);
                    event.app.clone_from(&app.name);
                    event::write_for(None, tiers.writable(), event);
                }
            }
        }
        Ok(TransferReport::of(outcomes))
    }

    fn with_remote(
        &self,
        work: fn(&Self, &RemoteTier) -> Result<TransferReport>,
    ) -> Result<TransferReport> {
        let remote = self.engine.tiers.remote().ok_or_else(|| {
            let message =
                "there is no remote: set CLSTASH_REMOTE to an s3:// or http(s):// address";
            Error::new(ErrorKind::Setting, message)
        })?;
        work(self, remote)
    }
}

fn failed(action: &str, remote: &RemoteTier, failure: Failure) -> Error {
    let message = format!("cannot {action} {}: {failure}", remote.address);
    Error::new(ErrorKind::Remote, message)
}
