//! The way to the remote: entries, checked and signed, over a backend's bytes.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::common::digest::{Digest, Key};
use crate::common::outcome::{Cause, Reason};
use crate::entry::Entry;
use crate::host::mutex::lock;
use crate::store::remote::{
    self, Address, Backend, Backoff, Extent, Failure, FailureKind, MayReplace, TimeLimit,
    WaitBudget, object_name,
};
use crate::store::settings::Settings;
use crate::store::signing::envelope::{self, HEADER_SIZE};
use crate::store::signing::{PublicKey, Rejection, Trust};
use crate::store::tiers::origins::unpack;

pub(crate) struct RemoteTier {
    pub address: Address,
    pub trust: Option<Trust>,
    pub signing_key: Option<PathBuf>,
    pub deadline: Duration,
    pub(super) wait_budget: Arc<WaitBudget>,
    backoff: Backoff,
    /// Made at the first request, and again after a refusal: the settings may have been mended.
    backend: Mutex<Option<Arc<dyn Backend>>>,
    /// The same for bulk work, which alone keeps connections open.
    bulk_backend: Mutex<Option<Arc<dyn Backend>>>,
}

/// Who is waiting for a request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Caller {
    /// A build: one try, within the process's deadline.
    Build,
    /// An app that has its program already: one try, which ends by this moment.
    Background(Instant),
    /// `push` or `pull`: several tries.
    Bulk,
}

/// Tells one object under a key from another.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Version {
    Absent,
    /// The digest of its envelope's header. An `ETag` will not do: nginx makes it from the size and
    /// the time in seconds, which two uploads can share.
    Present(Digest),
    /// Past the size limit, and so unread.
    Oversized,
}

impl Version {
    pub(super) fn of(object: &[u8]) -> Self {
        Self::Present(Digest::of(object.get(..HEADER_SIZE).unwrap_or(object)))
    }
}

/// What the remote holds under a key.
pub(crate) enum RemoteEntry {
    Nothing,
    /// The reason's text completes a sentence that starts with "the entry".
    Rejected(Reason),
    Entry {
        entry: Box<Entry>,
        signer: Option<PublicKey>,
        size: u64,
    },
}

impl RemoteTier {
    pub(in crate::store::tiers) fn new(settings: &Settings) -> Option<Self> {
        let address = settings.remote.clone()?;
        let fixed = |path: &PathBuf| std::path::absolute(path).unwrap_or_else(|_| path.clone());
        Some(Self {
            wait_budget: WaitBudget::with(&address, settings.remote_timeout),
            address,
            trust: settings.trust.clone(),
            signing_key: settings.signing_key.as_ref().map(fixed),
            deadline: settings.remote_timeout,
            backoff: Backoff::default(),
            backend: Mutex::default(),
            bulk_backend: Mutex::default(),
        })
    }

    /// Closes the connections of bulk work, which must not lie idle in an app.
    pub fn hang_up(&self) {
        *lock(&self.bulk_backend) = None;
    }

    pub fn ask<T>(
        &self,
        caller: Caller,
        request: impl Fn(&dyn Backend, TimeLimit) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let kept = match caller {
            Caller::Bulk => &self.bulk_backend,
            _ => &self.backend,
        };
        let attempt = |time_limit| {
            // No lock is held over the reading of settings, in case the app forks meanwhile.
            let made = lock(kept).clone();
            let backend = match made {
                Some(backend) => backend,
                None => {
                    let new = remote::connect(&self.address)?.into();
                    lock(kept).get_or_insert(new).clone()
                }
            };
            request(&*backend, time_limit).inspect_err(|failure| {
                if matches!(failure.kind, FailureKind::Lasting | FailureKind::Forbidden) {
                    *lock(kept) = None;
                }
            })
        };
        match caller {
            Caller::Build => self.wait_budget.ask(attempt),
            Caller::Background(end) => self
                .wait_budget
                .ask_in_background(|| attempt(TimeLimit::Until(end))),
            Caller::Bulk => self.backoff.retry(|| attempt(TimeLimit::Bulk)),
        }
    }

    /// Reads only the start of the object under `key`. Gives its version, and the condition for a
    /// put that replaces just that version.
    pub fn peek(&self, key: Key, caller: Caller) -> Result<(Version, MayReplace), Failure> {
        let start = self.ask(caller, |backend, time_limit| {
            backend.get(&object_name(&key), Extent::Start(HEADER_SIZE), time_limit)
        });
        Ok(match start {
            Ok(Some(start)) => (
                Version::of(&start.bytes),
                start.tag.map_or(MayReplace::Anything, MayReplace::Tagged),
            ),
            Ok(None) => (Version::Absent, MayReplace::Nothing),
            Err(failure) if failure.kind == FailureKind::Oversized => {
                (Version::Oversized, MayReplace::Anything)
            }
            Err(failure) => return Err(failure),
        })
    }

    pub fn fetch(
        &self,
        key: Key,
        trust: &Trust,
        caller: Caller,
    ) -> Result<(RemoteEntry, Version), Failure> {
        let rejected =
            |why: Rejection| RemoteEntry::Rejected(Reason::new(why.cause(), why.to_string()));
        let extent = if caller == Caller::Build {
            Extent::Whole
        } else {
            Extent::Latest
        };
        let object = match self.ask(caller, |backend, time_limit| {
            backend.get(&object_name(&key), extent, time_limit)
        }) {
            Ok(Some(object)) => object.bytes,
            Ok(None) => return Ok((RemoteEntry::Nothing, Version::Absent)),
            Err(failure) if failure.kind == FailureKind::Oversized => {
                return Ok((
                    rejected(Rejection::Oversized(envelope::MAX_SIZE)),
                    Version::Oversized,
                ));
            }
            Err(failure) => return Err(failure),
        };
        let (size, version) = (object.len() as u64, Version::of(&object));
        let opened = match envelope::open(&key, object, trust) {
            Ok(opened) => opened,
            Err(why) => return Ok((rejected(why), version)),
        };
        let held = match unpack(&opened, key, !self.lists(opened.signer)) {
            Ok(entry) => RemoteEntry::Entry {
                entry: Box::new(entry),
                signer: opened.signer,
                size,
            },
            Err(damage) => {
                RemoteEntry::Rejected(Reason::new(Cause::Damaged, format!("is damaged: {damage}")))
            }
        };
        Ok((held, version))
    }

    /// The keys that the trust names. `None` if it is `any`, or is not set.
    pub(super) fn listed(&self) -> Option<&[PublicKey]> {
        self.trust.as_ref()?.signers()
    }

    pub(super) fn lists(&self, signer: Option<PublicKey>) -> bool {
        self.listed()
            .zip(signer)
            .is_some_and(|(keys, signer)| keys.contains(&signer))
    }

    pub fn announce(&self, keys: &[Key], caller: Caller) -> Result<(), Failure> {
        self.ask(caller, |backend, time_limit| {
            backend
                .announce(keys, time_limit)
                .map_err(Failure::of_writing)
        })
    }
}
