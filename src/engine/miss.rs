//! A miss: compile, check that the inputs held still, and store the base at once.

use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use super::built::BuildResult;
use super::compile::{CompilerOutput, compile};
use super::driver_questions::check_header_names;
use super::engine::Engine;
use super::first_entry::{carry_over, first_entry};
use super::request::{Keyed, Request};
use super::taint;
use crate::common::digest::{Key, nonce};
use crate::common::error::{Error, ErrorKind, Result};
use crate::common::outcome::{Cause, Outcome, Reason};
use crate::driver::Launches;
use crate::entry::{Entry, EntryState, Metadata};
use crate::launch_code::grow;
use crate::launch_code::load::{self, Loaded};
use crate::launch_code::watch::Watch;
use crate::store::folder::{Kind, Lock, Store, StoreError};
use crate::store::remote_queue;
use crate::store::settings::Finishing;

/// A build that the compiler refused, with what the cache had made of it.
pub(super) struct Failed {
    pub error: Error,
    pub outcome: Outcome,
}

impl Engine {
    pub(super) fn bypass(
        &self,
        request: &Arc<Request>,
        reason: Reason,
    ) -> Result<BuildResult, Failed> {
        let (outcome, began) = (Outcome::bypass(reason), SystemTime::now());
        match compile(&self.tiers, request, None) {
            Ok(compiled) => Ok(self.unstored(request, None, compiled, outcome, began)),
            Err(error) => Err(Failed { error, outcome }),
        }
    }

    pub(super) fn unstored(
        &self,
        request: &Arc<Request>,
        keyed: Option<Arc<Keyed>>,
        compiled: CompilerOutput,
        outcome: Outcome,
        began: SystemTime,
    ) -> BuildResult {
        let mut built = self.program(request, Some(compiled.handle));
        (built.keyed, built.logs) = (keyed, compiled.logs);
        BuildResult::new(self.share(built), outcome, began)
    }

    /// `lock` is let go if those who wait for it will find no entry.
    pub(super) fn miss(
        &self,
        request: &Arc<Request>,
        keyed: Arc<Keyed>,
        troubles: Vec<Reason>,
        lock: &mut Option<Lock>,
        began: SystemTime,
    ) -> Result<BuildResult, Failed> {
        let key = keyed.key();
        let pending = self.tiers.local_entry(Kind::Pending, key);
        let reason = self.reason_for_miss(request, &keyed, troubles, pending.is_some());
        let cause = reason.cause;
        let (store, outcome) = self.store_for_miss(reason);
        let pending = pending.filter(|_| cause != Cause::Refresh);
        let launches = request.target.known_launches();
        let launches = launches.filter(|_| store.is_some() && request.recipe.is_executable());
        if let Some(why) = launches
            .and(store)
            .and_then(|own| own.read_note(&trouble_note(key)))
        {
            *lock = None;
            return self.bypass(request, Reason::new(Cause::Limit, why));
        }
        // Whoever left the pending recipe has filled the driver's cache, so this compile is quick
        // and the others need not wait for it.
        if pending.is_some() && launches.is_none() && self.settings.finishing != Finishing::Now {
            *lock = None;
        }
        let is_tainted = store.is_some_and(|store| taint::is_set(store, key));
        let salt = match &pending {
            // Taking a base needs a folder in the driver's cache that nobody else knows.
            _ if is_tainted || launches.is_some() => nonce(),
            Some(pending) => pending.metadata.salt.clone(),
            None if needs_fresh_salt(request, &keyed, cause, store.is_some()) => nonce(),
            None => format!("{key:.16}"),
        };
        if let Some(Err(reason)) = store.map(|_| check_header_names(request, &keyed)) {
            *lock = None;
            return self.bypass(request, reason);
        }
        let watch = keyed.includes.watch(is_tainted);
        let compiled = match compile(&self.tiers, request, Some(&salt)) {
            Ok(compiled) => compiled,
            Err(error) => return Err(Failed { error, outcome }),
        };
        if watch.is_disturbed() || !self.key_maker.has_same_key(request, &keyed) {
            store.inspect(|store| taint::set(store, key));
            let reason = Reason::new(Cause::Unsettled, "a header changed during the compile");
            return Ok(self.unstored(request, None, compiled, Outcome::bypass(reason), began));
        }
        let Some(store) = store else {
            return Ok(self.unstored(request, Some(keyed), compiled, outcome, began));
        };

        let replaces = is_tainted || matches!(cause, Cause::Refresh | Cause::Refused);
        let earlier = replaces.then(|| self.tiers.nearby(key)).flatten();
        let metadata = Metadata {
            salt,
            follows_refusal: cause == Cause::Refused
                || pending.is_some_and(|own| own.metadata.follows_refusal),
            refreshed: if replaces {
                refresh_time(earlier.as_ref(), cause)
            } else {
                0
            },
            ..Metadata::default()
        };
        let mut entry = match first_entry(request, &keyed, &compiled, metadata) {
            Ok(entry) => entry,
            Err(error) => {
                let outcome = self.not_stored(request, store, outcome, &error);
                return Ok(self.unstored(request, Some(keyed), compiled, outcome, began));
            }
        };
        let loaded = match launches {
            None => Loaded {
                handle: compiled.handle,
                places: Vec::new(),
            },
            Some(launches) => match self.swap_for_base(request, launches, compiled, &mut entry) {
                Ok(loaded) => loaded,
                Err(error) => return self.do_without_base(request, store, entry, outcome, &error),
            },
        };
        if let Some((earlier, launches)) = earlier.as_ref().zip(request.target.driver.launches()) {
            let is_suspect = is_tainted || cause == Cause::Refused;
            carry_over(earlier, &mut entry, &request.target, launches, !is_suspect);
        }
        Ok(self.store_first(request, keyed, store, (entry, loaded), outcome, began))
    }

    /// Puts the base of a compiled program in `entry`, and gives a program that is loaded from
    /// it, as on a hit. The driver's own is unfit for launches by then.
    fn swap_for_base(
        &self,
        request: &Request,
        launches: &Launches,
        compiled: CompilerOutput,
        entry: &mut Entry,
    ) -> Result<Loaded> {
        let target = &request.target;
        let bases = (launches.take_bases)(compiled.handle, target)?;
        for (name, base) in target.archive_names().iter().zip(bases) {
            entry.set_binary(name, base);
        }
        grow::update_summary(entry, launches);
        load::load(entry, &request.recipe, target, &self.settings)
    }

    /// For a base that could not be taken or loaded: compiles again as a bypass. If later builds
    /// would only fail in the same way, it leaves them a note.
    fn do_without_base(
        &self,
        request: &Arc<Request>,
        store: &Store,
        mut entry: Entry,
        outcome: Outcome,
        error: &Error,
    ) -> Result<BuildResult, Failed> {
        if error.kind() == ErrorKind::InvalidInput {
            let why = error.to_string();
            let _ = store.write(Kind::Note, &trouble_note(entry.key()), why.as_bytes());
            return self.bypass(request, Reason::new(Cause::Limit, why));
        }
        let outcome = if entry.summary.state == EntryState::Pending {
            self.not_stored(request, store, outcome, error)
        } else {
            entry.metadata.follows_refusal = true;
            let _ = self.tiers.put(&entry);
            outcome.and(format_args!("the driver refused its new entry: {error}"))
        };
        self.bypass(request, Reason::new(Cause::Refused, ""))
            .map(|build| BuildResult { outcome, ..build })
    }

    pub(super) fn store_first(
        &self,
        request: &Arc<Request>,
        keyed: Arc<Keyed>,
        store: &Store,
        (mut entry, loaded): (Entry, Loaded),
        mut outcome: Outcome,
        began: SystemTime,
    ) -> BuildResult {
        let key = entry.key();
        if let Some(launches) = request.target.driver.launches() {
            grow::want_shapes(&mut entry, launches, &request.shapes);
        }
        let mut store_now = || match entry.summary.state {
            EntryState::Pending => {
                store.remove(Kind::Entry, &key)?;
                self.finisher.mark_pending(request, &entry).map(|()| None)
            }
            state => {
                let work = self.finisher.native_job(request)?;
                if let Some(work) = work.filter(|_| state == EntryState::Unfinished) {
                    work.collect(&mut entry, began)?;
                }
                self.tiers
                    .adopt(&entry)
                    .map(|_| Some(store.path(Kind::Entry, &key)))
            }
        };
        let stored = store_now();
        let watch = Watch::new(
            self.tiers.clone(),
            &entry,
            request.target.driver,
            loaded.places,
            began,
        );
        remote_queue::entry_grew(&self.tiers, key);
        let mut built = self.program(request, Some(loaded.handle));
        (built.keyed, built.logs) = (Some(keyed), entry.metadata.logs.clone());
        built.watch_handle = Some(self.watch(watch));
        match stored {
            Ok(path) => {
                taint::clear(store, key);
                built.set_entry(entry, path);
            }
            Err(error) => {
                built.keep_unstored(entry);
                outcome = self.not_stored(request, store, outcome, &error);
            }
        }
        BuildResult::new(self.share(built), outcome, began)
    }

    pub(super) fn not_stored(
        &self,
        request: &Request,
        store: &Store,
        outcome: Outcome,
        error: &Error,
    ) -> Outcome {
        let warning = format_args!("{} was not stored: {error}", request.name);
        self.reporter.warn(&store.root().to_string_lossy(), warning);
        outcome.and(format_args!("not stored: {error}"))
    }

    /// The folder to store in, if there is one, and the outcome that says so.
    pub(super) fn store_for_miss(&self, reason: Reason) -> (Option<&Store>, Outcome) {
        let Some(store) = self.tiers.writable() else {
            return (
                None,
                Outcome::miss(reason).and("not stored: no folder may be written"),
            );
        };
        match store.prepare() {
            Ok(()) => (Some(store), Outcome::miss(reason)),
            // A prewarmed folder that is read-only is still a cache, and this is a miss in it.
            Err(error @ StoreError::Io { .. }) if store.root().is_dir() => {
                self.tiers.complain(store, &error);
                (
                    None,
                    Outcome::miss(reason).and(format_args!("not stored: {error}")),
                )
            }
            Err(error) => (None, Outcome::bypass(self.tiers.complain(store, &error))),
        }
    }
}

/// Whether the compile needs a random salt, to get past the driver's cache.
///
/// Mostly the key serves as the salt. But the driver's cache may hold wrong code under it: from a
/// header that was edited during an earlier compile, or from a load that failed. A build that
/// stores nothing keeps the key, so that the driver's cache still helps it.
fn needs_fresh_salt(request: &Request, keyed: &Keyed, cause: Cause, will_store: bool) -> bool {
    let hides_headers =
        !request.target.driver.cache_sees_headers && !keyed.includes.fields.is_empty();
    matches!(cause, Cause::Refresh | Cause::Refused) || (will_store && hides_headers)
}

/// The value of `refreshed` for an entry that replaces `earlier`. It must be the later one to win a
/// merge. All refreshes of one process share a time, so that a program that is built twice keeps
/// the launches of both.
pub(super) fn refresh_time(earlier: Option<&Entry>, cause: Cause) -> u64 {
    fn now() -> u64 {
        SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_millis() as u64
    }
    static FIRST: LazyLock<u64> = LazyLock::new(now);
    let before = earlier.map_or(0, |entry| entry.metadata.refreshed);
    match cause {
        Cause::Refresh if before <= *FIRST => *FIRST,
        _ => now().max(before.saturating_add(1)),
    }
}

/// The name of the note that says why no base can be taken for `key`.
fn trouble_note(key: Key) -> Key {
    Key::of(format!("no base for {key}"))
}
