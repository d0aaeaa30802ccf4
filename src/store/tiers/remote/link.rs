//! The way to the remote: entries, checked and signed, over a backend's bytes.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::common::digest::{Digest, Key};
use crate::common::outcome::{Cause, Reason};
use crate::entry::Entry;
use crate::host::mutex::lock;
use crate::store::remote::{
    self, Address, Backend, Backoff, Extent, Failure, FailureKind, MayReplace, Object, TimeLimit,
    WaitBudget, object_name,
};
use crate::store::settings::{Finishing, Settings};
use crate::store::signing::envelope::{self, HEADER_SIZE};
use crate::store::signing::{PublicKey, Rejection, Trust};
use crate::store::tiers::origins::unpack;

pub(crate) struct RemoteTier {
    pub address: Address,
    pub trust: Option<Trust>,
    pub signing_key: Option<PathBuf>,
    /// The user's timeout, if one is set.
    pub timeout: Option<Duration>,
    pub wait_budget: Arc<WaitBudget>,
    /// Whether nothing is to be uploaded until somebody asks for it.
    pub(super) holds_uploads: bool,
    is_used: AtomicBool,
    backoff: Backoff,
    /// Made at the first request, and again after a refusal: the settings may have been mended.
    backend: Mutex<Option<Arc<dyn Backend>>>,
}

/// Who is waiting for a request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Caller {
    /// A build, within the process's [`WaitBudget`].
    Build,
    /// The queue, behind an app that has its program already.
    Queue,
    /// `push` or `pull`, which try for longer.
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

/// The object under a key, at one moment.
#[derive(Clone)]
pub(crate) struct Sighting {
    pub version: Version,
    /// The condition for a put that replaces just this version.
    pub may_replace: MayReplace,
}

impl Sighting {
    fn of(answer: Result<Option<&Object>, &Failure>) -> Result<Self, Failure> {
        let (version, may_replace) = match answer {
            Ok(object) => (
                object.map_or(Version::Absent, |own| Version::of(&own.bytes)),
                MayReplace::only(object),
            ),
            Err(failure) if failure.kind == FailureKind::Oversized => {
                (Version::Oversized, MayReplace::Anything)
            }
            Err(failure) => return Err(failure.clone()),
        };
        Ok(Self {
            version,
            may_replace,
        })
    }
}

impl RemoteTier {
    pub(in crate::store::tiers) fn new(settings: &Settings) -> Option<Self> {
        let address = settings.remote.clone()?;
        remote::http_settings();
        Some(Self {
            wait_budget: WaitBudget::with(&address, settings.remote_timeout),
            address,
            trust: settings.trust.clone(),
            signing_key: settings.signing_key.clone(),
            timeout: settings.remote_timeout,
            holds_uploads: settings.signing_key.is_some() && settings.finishing == Finishing::Later,
            is_used: AtomicBool::new(false),
            backoff: Backoff::default(),
            backend: Mutex::default(),
        })
    }

    /// Names this remote in the local folder. It does not depend on a password or a token.
    pub(super) fn id(&self) -> Key {
        Key::of(self.address.to_string())
    }

    /// True at the first call only.
    pub fn is_first_use(&self) -> bool {
        !self.is_used.swap(true, Ordering::Relaxed)
    }

    pub fn ask<T>(
        &self,
        caller: Caller,
        request: impl Fn(&dyn Backend, TimeLimit) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let kept = &self.backend;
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
            Caller::Queue => self.wait_budget.ask_in_background(attempt),
            Caller::Bulk => self.backoff.retry(|| attempt(TimeLimit::Bulk)),
        }
    }

    /// Reads only the start of the object under `key`.
    pub fn peek(&self, key: Key, caller: Caller) -> Result<Sighting, Failure> {
        let start = self.ask(caller, |backend, time_limit| {
            backend.get(&object_name(&key), Extent::Start(HEADER_SIZE), time_limit)
        });
        Sighting::of(start.as_ref().map(Option::as_ref))
    }

    pub fn fetch(
        &self,
        key: Key,
        trust: &Trust,
        caller: Caller,
    ) -> Result<(RemoteEntry, Sighting), Failure> {
        let rejected =
            |why: Rejection| RemoteEntry::Rejected(Reason::new(why.cause(), why.to_string()));
        let extent = if caller == Caller::Build {
            Extent::Whole
        } else {
            Extent::Latest
        };
        let answer = self.ask(caller, |backend, time_limit| {
            backend.get(&object_name(&key), extent, time_limit)
        });
        let sighting = Sighting::of(answer.as_ref().map(Option::as_ref))?;
        let object = match answer {
            Ok(Some(object)) => object.bytes,
            Ok(None) => return Ok((RemoteEntry::Nothing, sighting)),
            Err(_) => return Ok((rejected(Rejection::Oversized(envelope::MAX_SIZE)), sighting)),
        };
        let size = object.len() as u64;
        let opened = match envelope::open(&key, object, trust) {
            Ok(opened) => opened,
            Err(why) => return Ok((rejected(why), sighting)),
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
        Ok((held, sighting))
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

    /// See [`Backend::announce`].
    pub fn announce(&self, keys: &[Key], caller: Caller) -> Result<bool, Failure> {
        self.ask(caller, |backend, time_limit| {
            backend
                .announce(keys, time_limit)
                .map_err(Failure::of_writing)
        })
    }
}
