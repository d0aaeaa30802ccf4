//! The one queue for all that is traded with the remote behind an app.
//!
//! A task is one *exchange* about one entry: it takes the code that is new on the remote, and sends
//! the code that is new here. An entry that the remote may lack is also marked on disk, until it has
//! been read back. So whatever one process cannot send, the next one does. An app's record is
//! sent as an entry is.
//!
//! With no remote, every function here does nothing. All may be called on any thread.

mod fetch_ahead;
mod task;
mod thread;
mod waiting;

use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::fetch_ahead::RecordRequests;
use self::task::Task;
pub(crate) use self::thread::times_gained;
pub(crate) use self::waiting::flush_at_exit;
use crate::common::digest::{Digest, Key};
use crate::entry::Entry;
use crate::host;
use crate::store::tiers::Tiers;
use crate::store::tiers::remote::Due;

/// New code waits this long for more, since an app's first launches come together.
const GATHERING: Duration = Duration::from_secs(1);

/// A transfer's three threads may reserve a tenth of this, in stacks and in heaps of their own.
const ADDRESSES_FOR_A_TRANSFER: u64 = 2 << 30;

/// To be called when the local entry under `key` has been stored or has gained code.
///
/// A node with a signing key sends it. Any other looks whether the fleet knows more, since having
/// to compile is a sign of that.
pub(crate) fn entry_grew(tiers: &Arc<Tiers>, key: Key) {
    if !tiers.exchanges_unasked() {
        tiers.mark_unsent(key);
        return;
    }
    let inherited = unsent_by_others(tiers);
    let task = Task::new(tiers, key, tiers.mark_unsent(key), GATHERING);
    add(inherited.chain([task]));
}

/// To be called on a hit with its `entry`, and now and then for a live program. It reads one small
/// file, and queues an exchange if one is due.
pub(crate) fn entry_used(tiers: &Arc<Tiers>, key: Key, entry: Option<&Entry>) {
    if !tiers.exchanges_unasked() {
        return;
    }
    let task = tiers.due(key, entry).map(|due| {
        let sends = due == Due::ByChange && tiers.mark_unsent(key);
        Task::new(tiers, key, sends, Duration::ZERO)
    });
    add(unsent_by_others(tiers).chain(task));
}

/// Sends all that is marked as unsent, whichever process marked it, and waits for that. A failure
/// is a warning, and leaves the marks.
pub(crate) fn send_waiting(tiers: &Arc<Tiers>) {
    add(unsent(tiers));
    waiting::until_sent(tiers);
}

/// To be called when the `local` record has gained a run that starts with `first_source`.
pub(crate) fn record_grew(tiers: &Arc<Tiers>, local: Key, first_source: Digest) {
    if let Some(key) = tiers.note_run_to_share(local, first_source) {
        entry_grew(tiers, key);
    }
}

/// Sets the handlers for exit and `fork`. Whoever calls this module while it holds a lock that it
/// also takes over `fork` must call this before setting its own, which then run first.
pub(crate) fn install_hooks() {
    static SET: std::sync::Once = std::sync::Once::new();
    SET.call_once(|| {
        host::at_exit(flush_at_exit);
        thread::hold_over_fork();
    });
}

/// How many transfers may run side by side without taking the addresses that the app needs.
fn room_for_transfers(most: u64) -> Option<NonZero<usize>> {
    let room = host::resources::address_limit() / ADDRESSES_FOR_A_TRANSFER;
    NonZero::new(most.min(room) as usize)
}

fn add(tasks: impl Iterator<Item = Task>) {
    let tasks = Vec::from_iter(tasks);
    if !tasks.is_empty() {
        install_hooks();
        thread::add(tasks);
    }
}

fn unsent(tiers: &Arc<Tiers>) -> impl Iterator<Item = Task> {
    let keys = tiers.unsent().into_iter();
    keys.map(|key| Task::new(tiers, key, true, Duration::ZERO))
}

/// What earlier processes have left unsent. Only a cache's first call finds any.
fn unsent_by_others(tiers: &Arc<Tiers>) -> impl Iterator<Item = Task> {
    let is_first = tiers.remote().is_some_and(|own| own.is_first_use());
    is_first.then(|| unsent(tiers)).into_iter().flatten()
}
