//! Adding an entry to the remote's: read, merge, sign, write.
//!
//! Another writer may come between the read and the write. A server with conditional puts refuses
//! ours then. On any other the later put wins, so a writer looks again after its put, and makes a
//! new offer if its code is gone.

use std::time::{Duration, Instant};

use super::link::{Caller, RemoteEntry, RemoteTier, Sighting, Version};
use crate::common::digest::Key;
use crate::entry::{Entry, Level};
use crate::store::remote::{Failure, FailureKind, MayReplace, Put, jitter, object_name};
use crate::store::signing::{SigningKey, Trust, envelope};
use crate::store::tiers::origins::{objection, repack};

/// A server may refuse a condition that holds, while another put is under way. The put is then made
/// this many times, at pauses that double.
const TRIES_IN_CONFLICT: u32 = 6;
const AFTER_CONFLICT: Duration = Duration::from_millis(50);

/// What came of offering an entry to the remote.
pub(crate) enum Offered {
    /// The remote's entry is as good.
    Needless,
    Sent {
        version: Version,
        size: u64,
    },
    /// Another writer came first.
    Raced,
    /// It was not sent, for this reason.
    Withheld(String),
}

/// What a writer found under a key, whoever signed it.
pub(crate) struct Seen {
    pub held: RemoteEntry,
    /// `None` if the server would not say, as when it hides absent objects.
    pub sighting: Option<Sighting>,
    /// Until then, a put follows the read about as closely as it would follow a new one.
    is_fresh_until: Instant,
}

impl Seen {
    pub fn version(&self) -> Option<Version> {
        self.sighting.as_ref().map(|own| own.version)
    }
}

/// A server may hide an absent object behind a refusal.
pub(super) fn unless_hidden<T>(read: Result<T, Failure>) -> Result<Option<T>, Failure> {
    match read {
        Err(failure) if failure.kind == FailureKind::Forbidden => Ok(None),
        read => read.map(Some),
    }
}

impl RemoteTier {
    pub fn see(&self, key: Key, caller: Caller) -> Result<Seen, Failure> {
        let started = Instant::now();
        let (held, sighting) = unless_hidden(self.fetch(key, &Trust::any(), caller))?.unzip();
        // A refusal or a bad object may be a passing fault, so it is read again before a put.
        let is_fresh_until = match held {
            None | Some(RemoteEntry::Rejected(_)) => started,
            Some(_) => Instant::now() + started.elapsed() / 2,
        };
        Ok(Seen {
            held: held.unwrap_or(RemoteEntry::Nothing),
            sighting,
            is_fresh_until,
        })
    }

    /// Sends the union of `ours` and what was `seen`, if that adds anything.
    ///
    /// An object that a stranger has signed stays, since the mistake may be ours: it could be the
    /// fleet's own. An unsigned one is replaced only by an offer that `is_new`, or two writers could
    /// take turns at it for ever.
    pub fn offer(
        &self,
        ours: &Entry,
        seen: &Seen,
        signer: Option<&SigningKey>,
        is_new: bool,
        caller: Caller,
    ) -> Result<Offered, Failure> {
        let public = signer.map(SigningKey::public_key);
        let RemoteEntry::Entry {
            entry: theirs,
            signer: their_signer,
            ..
        } = &seen.held
        else {
            return self.send(ours.clone(), Some(seen), signer, caller);
        };
        // `push` signs again, which is how a key is rotated.
        let signs_anew =
            is_new && caller == Caller::Bulk && public.is_some() && public != *their_signer;
        let mut union = Entry::clone(theirs);
        let adds = union.merge(ours);
        let may_merge = public == *their_signer || (public.is_some() && self.lists(*their_signer));
        let is_loadable = self.listed().is_none() || self.lists(*their_signer);
        let entry = match their_signer {
            _ if may_merge && (adds || signs_anew) => union,
            _ if may_merge => return Ok(Offered::Needless),
            // Where `any` is trusted, an unsigned object is of use, so none of its code may be lost.
            None if is_new && (self.trust != Some(Trust::any()) || ours.covers(theirs)) => {
                ours.clone()
            }
            _ if !adds && !signs_anew && (is_loadable || !is_new) => return Ok(Offered::Needless),
            stranger => {
                let why = match (stranger, public) {
                    (Some(key), Some(_)) => format!(
                        "is signed by {key}: list that key in CLSTASH_TRUST to merge with it, or"
                    ),
                    (Some(key), None) => format!(
                        "is signed by {key}, and there is no key to sign with: set CLSTASH_SIGNING_KEY, or"
                    ),
                    (None, _) => "is unsigned, and its code will not be signed here:".into(),
                };
                return Ok(Offered::Withheld(format!(
                    "the remote's entry {why} replace it with `clstash push --force`"
                )));
            }
        };
        self.send(entry, Some(seen), signer, caller)
    }

    /// Uploads `entry` over the version that was `seen`, or with `None` over any.
    pub fn send(
        &self,
        entry: Entry,
        seen: Option<&Seen>,
        signer: Option<&SigningKey>,
        caller: Caller,
    ) -> Result<Offered, Failure> {
        let key = entry.key();
        let object = match self.seal(entry, signer) {
            Ok(object) => object,
            Err(why) => return Ok(Offered::Withheld(why)),
        };
        let put = |may_replace: &MayReplace| {
            self.ask(caller, |backend, time_limit| {
                let put = backend.put(&object_name(&key), &object, may_replace, time_limit);
                put.map_err(Failure::of_writing)
            })
        };
        let sent = Offered::Sent {
            version: Version::of(&object),
            size: object.len() as u64,
        };
        let Some(seen) = seen else {
            return put(&MayReplace::Anything).map(|_| sent);
        };
        let (mut sighting, mut tries) = (seen.sighting.clone(), 0);
        loop {
            // Where conditions are ignored, a racer is safe only if it comes before this look.
            if tries > 0 || Instant::now() > seen.is_fresh_until {
                sighting = unless_hidden(self.peek(key, caller))?;
                let now = sighting.as_ref().map(|own| own.version);
                // The start of an oversized object is not oversized.
                if now != seen.version() && seen.version() != Some(Version::Oversized) {
                    return Ok(Offered::Raced);
                }
            }
            let condition = sighting.as_ref().map(|own| &own.may_replace);
            match put(condition.unwrap_or(&MayReplace::Nothing))? {
                Put::Stored => return Ok(sent),
                Put::ConditionUnsupported => return put(&MayReplace::Anything).map(|_| sent),
                Put::Conflict(why) if tries + 1 == TRIES_IN_CONFLICT => {
                    let text = format!("the object has not changed, yet {why}");
                    return Err(Failure::new(FailureKind::Forbidden, text));
                }
                Put::Conflict(_) => std::thread::sleep(jitter(AFTER_CONFLICT * (1 << tries))),
            }
            tries += 1;
        }
    }

    fn seal(&self, entry: Entry, signer: Option<&SigningKey>) -> Result<Vec<u8>, String> {
        let public = signer.map(SigningKey::public_key);
        if let Some(why) = public.and_then(|own| objection(&entry, own, self.trust.as_ref())) {
            return Err(why);
        }
        let key = entry.key();
        let archive = repack(entry, Level::Transport).map_err(|damage| damage.0)?;
        envelope::wrap(&key, &archive, signer).map_err(|why| format!("it {why}"))
    }
}
