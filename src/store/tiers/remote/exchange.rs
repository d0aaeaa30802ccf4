//! One visit to the remote behind a running app: take the code that is new there, and give what is
//! new here.

use std::sync::RwLock;
use std::time::{Duration, Instant};

use super::link::{Caller, RemoteEntry, RemoteTier, Version};
use super::note::{AFTER_FAILURE, LONGEST_PAUSE, Note};
use super::offer::{Offered, Seen};
use crate::common::digest::Key;
use crate::entry::Entry;
use crate::store::folder::{Kind, Store, Wait};
use crate::store::remote::{Failure, FailureKind, jitter};
use crate::store::signing::SigningKey;
use crate::store::tiers::origins::objection;
use crate::store::tiers::{Due, Tiers, Visit};

/// After an upload the remote is looked at this soon, then [`SETTLED`] later, and then at pauses that
/// grow eightfold. A racer's put has mostly landed by the first look, and all but surely by the second.
const FIRST_PAUSE: Duration = Duration::from_millis(200);
pub(crate) const SETTLED: Duration = Duration::from_secs(1);

/// A background transfer gets a second beyond the deadline for each so many bytes of the entry.
const BYTES_A_SECOND: u32 = 1 << 20;

impl Tiers {
    /// The remote and the local folder, if code can be taken from the one or given to it.
    fn sharing(&self) -> Option<(&RemoteTier, &Store)> {
        let is_of_use =
            |remote: &&RemoteTier| remote.trust.is_some() || remote.signing_key.is_some();
        self.remote().filter(is_of_use).zip(self.writable())
    }

    /// The deadline of a visit, if there is a remote to visit.
    pub fn visit_time(&self) -> Option<Duration> {
        Some(self.sharing()?.0.deadline)
    }

    /// Whether this machine has a key, and so uploads.
    pub fn signs(&self) -> bool {
        self.sharing()
            .is_some_and(|(remote, _)| remote.signing_key.is_some())
    }

    /// Whether `key` needs a visit, and why. This reads only its note. Without `entry` a change
    /// cannot be seen, and only the time counts.
    pub fn due(&self, key: Key, entry: Option<&Entry>) -> Option<Due> {
        let (remote, store) = self.sharing()?;
        due(Note::read(store, remote, key).as_ref(), entry)
    }

    /// Makes a visit if one is due. A failure is a warning.
    ///
    /// It ends by `end`, plus some time for the entry's size. One that `announces` also makes sure
    /// that the remote lists the key. It holds `gate` while it stores, to keep out `fork`.
    pub fn visit(&self, key: Key, announces: bool, end: Instant, gate: &RwLock<()>) -> Visit {
        let local = self.local_entry(Kind::Entry, key);
        let is_local = local.is_some();
        let ours = local.or_else(|| self.nearby(key));
        let (Some((remote, store)), Some(ours)) = (self.sharing(), ours) else {
            return Visit::after(LONGEST_PAUSE);
        };
        let note = Note::read(store, remote, key);
        if due(note.as_ref(), Some(&ours)).is_none() {
            return Visit::after(note.map_or(LONGEST_PAUSE, |note| note.time_left()));
        }
        let (name, address) = (ours.summary.name.clone(), &remote.address);
        let unsent = |why: &dyn std::fmt::Display| {
            let warning = format_args!("{name} was not uploaded to {address}: {why}");
            self.reporter
                .warn(&format!("uploading to {address}"), warning);
        };
        // What lies in a read-only tier was not made here, and is not for this machine to send.
        let signer = remote
            .signing_key
            .as_ref()
            .filter(|_| is_local)
            .map(SigningKey::open);
        let write = |note: Note| {
            let _gate = gate.read();
            note.write(store, remote, key);
        };
        // The note is written before the visit too. The exit may cut a look short, and every later
        // hit would then start another.
        let is_settled =
            |note: &Note| note.ours == ours.fingerprint() && note.pause > AFTER_FAILURE;
        if remote.signing_key.is_none() || note.as_ref().is_some_and(is_settled) {
            let theirs = note.as_ref().and_then(|note| note.theirs);
            write(Note::new(ours.fingerprint(), theirs, AFTER_FAILURE * 10));
        }
        let mut exchange = Exchange {
            gate,
            tiers: self,
            store,
            remote,
            signer: signer.and_then(|signer| signer.inspect_err(|error| unsent(error)).ok()),
            visit: Visit::after(next_pause(note.as_ref())),
            announces,
            is_behind: false,
            ours,
            note,
            end,
        };
        let theirs = exchange.run(&unsent).unwrap_or_else(|failure| {
            let pause = exchange.note.as_ref().filter(|note| note.theirs.is_none());
            exchange.visit =
                Visit::after(pause.map_or(AFTER_FAILURE, |note| next_pause(Some(note))));
            match exchange.signer {
                Some(_) => unsent(&format_args!("{failure}; `clstash push` tries again")),
                None => self.warn_unread(remote, &failure),
            }
            None
        });
        write(Note::new(
            exchange.ours.fingerprint(),
            theirs.filter(|_| !exchange.is_behind),
            exchange.visit.pause,
        ));
        exchange.visit
    }
}

fn due(note: Option<&Note>, entry: Option<&Entry>) -> Option<Due> {
    match note {
        Some(note) if entry.is_none_or(|entry| note.describes(entry)) => {
            note.time_left().is_zero().then_some(Due::ByTime)
        }
        _ => Some(Due::ByChange),
    }
}

fn next_pause(note: Option<&Note>) -> Duration {
    match note.map_or(LONGEST_PAUSE, |note| note.pause) {
        pause if pause < SETTLED => SETTLED,
        pause => pause.saturating_mul(8).min(LONGEST_PAUSE),
    }
}

struct Exchange<'a> {
    gate: &'a RwLock<()>,
    tiers: &'a Tiers,
    store: &'a Store,
    remote: &'a RemoteTier,
    signer: Option<SigningKey>,
    announces: bool,
    /// Whether the remote's new code could not be stored, and so must be fetched again.
    is_behind: bool,
    /// The local entry as this visit read it. Code that is collected meanwhile makes the next visit
    /// due.
    ours: Entry,
    note: Option<Note>,
    end: Instant,
    visit: Visit,
}

impl Exchange<'_> {
    /// Takes and gives code. Returns the version of the remote's object that this machine is now
    /// level with, or `None` if that is not known.
    fn run(&mut self, unsent: &dyn Fn(&dyn std::fmt::Display)) -> Result<Option<Version>, Failure> {
        let (remote, key, started) = (self.remote, self.ours.key(), Instant::now());
        let noted = self.note.as_ref().filter(|note| note.theirs.is_some());
        let has_news = noted.is_none_or(|note| note.ours != self.ours.fingerprint());
        // This first request gets no time for size, so a dead server costs one deadline.
        let version = match remote.peek(key, Caller::Background(self.end)) {
            Ok((version, _)) => Some(version),
            Err(failure) if failure.kind == FailureKind::Forbidden => None,
            Err(failure) => return Err(failure),
        };
        let is_as_noted = noted
            .zip(version)
            .is_some_and(|(note, version)| note.theirs == Some(version));
        let gives = self.signer.is_some() && (has_news || version.is_some());
        let size = Duration::from_secs(self.ours.size() as u64) / BYTES_A_SECOND;
        let caller = Caller::Background(self.end + size);
        self.visit.has_met_others = !is_as_noted && matches!(version, Some(Version::Present(_)));
        self.visit.has_asked = true;
        if is_as_noted && !(has_news && gives) {
            if self.announces {
                remote.announce(&[key], caller)?;
            }
            return Ok(version);
        }
        let seen = match version {
            Some(Version::Present(_)) => remote.see(key, caller)?,
            _ => Seen {
                held: RemoteEntry::Nothing,
                version,
            },
        };
        self.take(&seen.held);
        if !gives {
            return Ok(seen.version.or(Some(Version::Absent)));
        }
        let soon = (started.elapsed() * 2).clamp(FIRST_PAUSE, SETTLED * 9 / 10);
        let version =
            match remote.offer(&self.ours, &seen, self.signer.as_ref(), has_news, caller)? {
                Offered::Needless => seen.version,
                Offered::Withheld(why) => {
                    unsent(&why);
                    seen.version.or(Some(Version::Absent))
                }
                Offered::Raced => {
                    (self.visit.pause, self.visit.has_met_others) = (jitter(soon), true);
                    self.visit.is_unconfirmed = true;
                    return Ok(None);
                }
                Offered::Sent { version, .. } => {
                    (self.visit.pause, self.visit.is_unconfirmed) = (soon, true);
                    self.visit.has_created = matches!(seen.held, RemoteEntry::Nothing);
                    Some(version)
                }
            };
        if self.announces || self.visit.has_created {
            remote.announce(&[key], caller)?;
        }
        Ok(version)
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
        let _gate = self.gate.read();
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
            Ok(()) => (self.ours, self.visit.has_gained) = (union, true),
            Err(error) => {
                self.is_behind = true;
                self.tiers.warn_unkept(&error);
            }
        }
    }
}
