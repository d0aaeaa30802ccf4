//! Adding an entry to the remote's: read, merge, sign, write.
//!
//! Another writer may come between the read and the write. A server with conditional puts refuses
//! ours then. On any other the later put wins, so a writer looks again after its put, and makes a
//! new offer if its code is gone.

use super::link::{Caller, RemoteEntry, RemoteTier, Version};
use crate::common::digest::Key;
use crate::entry::{Entry, Level};
use crate::store::remote::{Failure, FailureKind, MayReplace, object_name};
use crate::store::signing::{PublicKey, SigningKey, Trust, envelope};
use crate::store::tiers::origins::{objection, repack};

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
    pub version: Option<Version>,
}

impl RemoteTier {
    pub fn see(&self, key: Key, caller: Caller) -> Result<Seen, Failure> {
        let (held, version) = match self.fetch(key, &Trust::any(), caller) {
            Ok((held, version)) => (held, Some(version)),
            Err(failure) if failure.kind == FailureKind::Forbidden => (RemoteEntry::Nothing, None),
            Err(failure) => return Err(failure),
        };
        Ok(Seen { held, version })
    }

    /// Whether `ours` may sign code that `theirs` has signed. With no key, nothing is vouched for.
    fn may_merge(&self, ours: Option<PublicKey>, theirs: Option<PublicKey>) -> bool {
        ours.is_none() || ours == theirs || self.lists(theirs)
    }

    /// Sends the union of `ours` and what was `seen`, if that adds anything.
    ///
    /// Only an offer that `is_new` replaces a stranger's object, or two fleets that distrust each
    /// other would take turns at it for ever.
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
            return self.send(ours.clone(), seen.version, signer, caller);
        };
        // `push` signs again, which is how a key is rotated.
        let signs_anew =
            is_new && caller == Caller::Bulk && public.is_some() && public != *their_signer;
        let mut union = Entry::clone(theirs);
        let adds = union.merge(ours);
        // With no list, its signer may be one that readers trust, so none of its code may be lost.
        let is_distrusted = their_signer.is_none() || self.listed().is_some();
        let may_replace =
            is_new && (is_distrusted || ((adds || signs_anew) && ours.covers(theirs)));
        let entry = match (self.may_merge(public, *their_signer), their_signer) {
            (true, _) if adds || signs_anew => union,
            (true, _) => return Ok(Offered::Needless),
            (false, _) if may_replace => ours.clone(),
            (false, stranger) if adds => {
                return Ok(Offered::Withheld(match stranger {
                    Some(key) => format!(
                        "the remote's entry is signed by {key}: list that key in CLSTASH_TRUST to merge with it"
                    ),
                    None => "another writer has replaced it with an unsigned one".into(),
                }));
            }
            (false, _) => return Ok(Offered::Needless),
        };
        self.send(entry, seen.version, signer, caller)
    }

    /// Uploads `entry` over the version that is `expected`, or with `None` over any.
    pub fn send(
        &self,
        entry: Entry,
        expected: Option<Version>,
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
        // The remote is checked again after the packing, which takes a while. Another writer then
        // has only the time of one request to come in between.
        //
        // The second try has no condition. It is for a server that refuses a condition which holds,
        // and so does not support conditions.
        for is_conditional in [true, false] {
            let may_replace = match expected.map(|_| self.peek(key, caller)).transpose()? {
                Some((now, _)) if Some(now) != expected && expected != Some(Version::Oversized) => {
                    return Ok(Offered::Raced);
                }
                Some((_, may_replace)) if is_conditional => may_replace,
                _ => MayReplace::Anything,
            };
            if put(&may_replace)? {
                break;
            }
        }
        Ok(sent)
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
