//! One exchange with the remote behind a running app: take the code that is new there, and send
//! what is new here.

use std::fmt::Display;
use std::sync::RwLock;
use std::time::{Duration, Instant};

use super::link::{Caller, RemoteEntry, RemoteTier, Version};
use super::note::{AFTER_FAILURE, LONGEST_PAUSE, Note};
use super::offer::{Offered, unless_hidden};
use crate::common::digest::Key;
use crate::entry::Entry;
use crate::store::folder::{Kind, Store, Wait};
use crate::store::remote::{Failure, FailureKind, jitter};
use crate::store::signing::SigningKey;
use crate::store::tiers::Tiers;
use crate::store::tiers::origins::objection;

/// An upload is read back this soon, then [`SETTLED`] later, and then at pauses that grow eightfold.
/// A racer's put has mostly landed by the first look, and all but surely by the second.
pub(super) const FIRST_PAUSE: Duration = Duration::from_millis(200);
pub(crate) const SETTLED: Duration = Duration::from_secs(1);

/// Why an exchange is due.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Due {
    /// This machine's entry has changed since the last one.
    ByChange,
    /// The pause since the last one is over.
    ByTime,
}

/// What came of an exchange.
pub(crate) struct Exchanged {
    /// The time until the next one.
    pub pause: Duration,
    pub upload: Upload,
    /// Whether the local entry took code from the remote.
    pub has_gained: bool,
    /// Whether another writer has been at the object since the last exchange.
    pub has_met_others: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Upload {
    /// The remote has all that this machine can give it.
    Needless,
    Sent,
    /// It was sent before, and it is too soon to read it back.
    Unconfirmed,
    /// Another writer came first.
    Raced,
}

impl Exchanged {
    pub(super) fn new(pause: Duration) -> Self {
        Self {
            pause,
            upload: Upload::Needless,
            has_gained: false,
            has_met_others: false,
        }
    }
}

impl Tiers {
    /// The remote and the local folder, if code can be taken from the one or given to it.
    fn sharing(&self) -> Option<(&RemoteTier, &Store)> {
        let is_of_use =
            |remote: &&RemoteTier| remote.trust.is_some() || remote.signing_key.is_some();
        self.remote().filter(is_of_use).zip(self.writable())
    }

    /// Whether exchanges are made while the app runs.
    pub fn exchanges_unasked(&self) -> bool {
        self.sharing().is_some_and(|(own, _)| !own.holds_uploads)
    }

    fn note(&self, key: Key) -> Option<Note> {
        let (remote, store) = self.sharing()?;
        Note::read(store, remote, key)
    }

    /// Whether `key` needs an exchange, and why. This reads only its note. Without `entry` a change
    /// cannot be seen, and only the time counts.
    pub fn due(&self, key: Key, entry: Option<&Entry>) -> Option<Due> {
        match self.note(key) {
            Some(note) if entry.is_none_or(|entry| note.describes(entry)) => {
                note.time_left().is_zero().then_some(Due::ByTime)
            }
            _ => Some(Due::ByChange),
        }
    }

    pub(super) fn has_changed_since_exchange(&self, entry: &Entry) -> bool {
        self.due(entry.key(), Some(entry)) == Some(Due::ByChange)
    }

    /// False if the remote has been seen to hold an object under `key`, or there is none to send.
    pub fn may_be_new_on_remote(&self, key: Key) -> bool {
        let theirs = self.note(key).and_then(|note| note.theirs);
        let exists = |store: &Store| {
            store.path(Kind::Entry, &key).exists() || self.record_behind(key).is_some()
        };
        !matches!(theirs, Some(Version::Present(_))) && self.local().is_some_and(exists)
    }

    /// Adds `keys` to the remote's index, and says whether it had them. A failure is a warning too.
    pub fn announce(&self, keys: &[Key]) -> Result<bool, Failure> {
        self.remote().map_or(Ok(true), |remote| {
            let announced = remote.announce(keys, Caller::Queue);
            announced.inspect_err(|failure| self.warn_unsent(remote, &retried_later(failure)))
        })
    }

    /// Makes an exchange, unless another process just has. A failure is a warning too.
    ///
    /// One that `is_upload` does not wait out the pause after a failure. It holds `storing` while
    /// it stores.
    pub fn exchange(
        &self,
        key: Key,
        is_upload: bool,
        storing: &RwLock<()>,
    ) -> Result<Exchanged, Failure> {
        let local = self.local_entry(Kind::Entry, key);
        let is_local = local.is_some();
        let ours = local.or_else(|| self.nearby(key));
        let (Some((remote, store)), Some(ours)) = (self.sharing(), ours) else {
            return self.exchange_record(key);
        };
        let note = Note::read(store, remote, key);
        let current = note.as_ref().filter(|note| note.describes(&ours));
        if let Some(note) = current.filter(|own| own.theirs.is_some() || !is_upload)
            && !note.time_left().is_zero()
        {
            let mut exchanged = Exchanged::new(note.time_left());
            if is_upload && note.pause < SETTLED {
                exchanged.upload = Upload::Unconfirmed;
            }
            return Ok(exchanged);
        }
        let write = |note: Note| {
            let _storing = storing.read();
            note.write(store, remote, key);
        };
        // A look's note is written beforehand too. The exit may cut it short, and every later hit
        // would then start another.
        let is_settled = current.is_some_and(|note| note.pause > AFTER_FAILURE);
        if remote.signing_key.is_none() || is_settled {
            let theirs = note.as_ref().and_then(|note| note.theirs);
            write(Note::new(ours.fingerprint(), theirs, AFTER_FAILURE * 10));
        }
        // What lies in a read-only tier was not made here, and is not for this machine to send.
        let signer = remote.signing_key.as_ref().filter(|_| is_local);
        let (signer, key_error) = match signer.map(SigningKey::open).transpose() {
            Ok(signer) => (signer, None),
            Err(error) => (None, Some(error)),
        };
        let mut exchange = Exchange {
            storing,
            tiers: self,
            store,
            remote,
            signer,
            exchanged: Exchanged::new(next_pause(note.as_ref())),
            is_behind: false,
            ours,
            note,
        };
        // With a key that cannot be read, new code is still taken, and the upload stays owed.
        let theirs = exchange.run().and_then(|theirs| match key_error {
            Some(error) => Err(Failure::new(FailureKind::Forbidden, error.to_string())),
            None => Ok(theirs),
        });
        match &theirs {
            Err(failure) if self.signs() => self.warn_unsent(remote, &retried_later(failure)),
            Err(failure) => self.warn_unread(remote, failure),
            Ok(_) => {}
        }
        let ours = exchange.ours.fingerprint();
        write(match &theirs {
            Ok(theirs) => {
                let theirs = theirs.filter(|_| !exchange.is_behind);
                Note::new(ours, theirs, exchange.exchanged.pause)
            }
            Err(_) => {
                let failed_before = exchange.note.as_ref().filter(|own| own.theirs.is_none());
                let pause = failed_before.map(|note| next_pause(Some(note)));
                Note::new(ours, None, pause.unwrap_or_default().max(AFTER_FAILURE))
            }
        });
        theirs.map(|_| exchange.exchanged)
    }

    fn warn_unsent(&self, remote: &RemoteTier, why: &dyn Display) {
        let topic = format!("new code was not uploaded to {}", remote.address);
        self.reporter.warn(&topic, format_args!("{topic}: {why}"));
    }
}

fn retried_later(failure: &Failure) -> String {
    format!("{failure}; it waits on disk for another try, the next run or `clstash push`")
}

fn next_pause(note: Option<&Note>) -> Duration {
    match note.map_or(LONGEST_PAUSE, |note| note.pause) {
        pause if pause < SETTLED => SETTLED,
        pause => pause.saturating_mul(8).min(LONGEST_PAUSE),
    }
}

struct Exchange<'a> {
    storing: &'a RwLock<()>,
    tiers: &'a Tiers,
    store: &'a Store,
    remote: &'a RemoteTier,
    signer: Option<SigningKey>,
    /// Whether the remote's new code could not be stored, and so must be fetched again.
    is_behind: bool,
    /// The local entry as this exchange read it. Code that is collected meanwhile makes the next
    /// one due.
    ours: Entry,
    note: Option<Note>,
    exchanged: Exchanged,
}

impl Exchange<'_> {
    /// Takes and sends code. Returns the version of the remote's object that this machine is now
    /// level with, or `None` if that is not known.
    fn run(&mut self) -> Result<Option<Version>, Failure> {
        let (remote, key, started) = (self.remote, self.ours.key(), Instant::now());
        let noted = self.note.as_ref().and_then(|note| note.theirs);
        let is_grown = |note: &Note| note.ours != self.ours.fingerprint();
        let has_news = noted.is_none() || self.note.as_ref().is_some_and(is_grown);
        // With nothing to send, the object's start tells whether there is anything to take.
        if noted.is_some() && !(has_news && self.signer.is_some()) {
            match unless_hidden(remote.peek(key, Caller::Queue))? {
                Some(now) if Some(now.version) != noted => {}
                _ => return Ok(noted),
            }
        }
        let seen = remote.see(key, Caller::Queue)?;
        let version = seen.version().unwrap_or(Version::Absent);
        self.exchanged.has_met_others = Some(version) != noted && version != Version::Absent;
        self.take(&seen.held);
        if self.signer.is_none() {
            return Ok(Some(version));
        }
        let signer = self.signer.as_ref();
        let offered = remote.offer(&self.ours, &seen, signer, has_news, Caller::Queue)?;
        // A racer who read before our put has needed about as long for its own.
        let soon = started.elapsed().clamp(FIRST_PAUSE, SETTLED * 9 / 10);
        let exchanged = &mut self.exchanged;
        Ok(match offered {
            Offered::Needless => Some(version),
            Offered::Withheld(why) => {
                let name = &self.ours.summary.name;
                self.tiers
                    .warn_unsent(remote, &format_args!("{name}: {why}"));
                Some(version)
            }
            Offered::Raced => {
                (exchanged.upload, exchanged.pause) = (Upload::Raced, jitter(soon));
                exchanged.has_met_others = true;
                None
            }
            Offered::Sent { version, .. } => {
                (exchanged.upload, exchanged.pause) = (Upload::Sent, soon);
                Some(version)
            }
        })
    }

    /// Merges the remote's entry into ours, if this machine would load it.
    fn take(&mut self, held: &RemoteEntry) {
        let (remote, public) = (
            self.remote,
            self.signer.as_ref().map(SigningKey::public_key),
        );
        let RemoteEntry::Entry {
            entry: theirs,
            signer,
            ..
        } = held
        else {
            return;
        };
        let objects_to =
            |entry| public.and_then(|own| objection(entry, own, remote.trust.as_ref()));
        let is_trusted =
            remote.trust.is_some() && (remote.listed().is_none() || remote.lists(*signer));
        // A writer takes no code that it would refuse to sign, or it could never upload this entry
        // again.
        if !is_trusted || objects_to(theirs).is_some() {
            return;
        }
        // After a key's rotation the same code comes under the new key, and may be signed again.
        let is_vouched_anew = objects_to(&self.ours).is_some() && theirs.covers(&self.ours);
        let mut union = self.ours.clone();
        if !union.merge(theirs) && !is_vouched_anew {
            return;
        }
        let _storing = self.storing.read();
        Note::expect(self.store, remote, theirs);
        let stored = if is_vouched_anew {
            union = Entry::clone(theirs);
            let replace = |entry: &mut Entry| match theirs.covers(entry) {
                true => entry.clone_from(theirs),
                false => _ = entry.merge(theirs),
            };
            self.tiers
                .update(union.key(), Wait::WhileAlive, replace)
                .map(drop)
        } else {
            self.tiers.adopt(&union).map(drop)
        };
        match stored {
            Ok(()) => (self.ours, self.exchanged.has_gained) = (union, true),
            Err(error) => {
                self.is_behind = true;
                self.tiers.warn_unkept(&error);
            }
        }
    }
}
