//! Waiting for the queue, and for how long.

use std::panic::catch_unwind;
use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::task::{Purpose, Task};
use super::thread::{find_task, hurry};
use crate::host;
use crate::host::mutex::lock;
use crate::store::remote::{Health, last_sign_of_life};
use crate::store::tiers::Tiers;
use crate::store::tiers::remote::RemoteTier;

/// How long the exit waits for a remote that answers, unless the user has set a timeout.
const LONGEST_AT_EXIT: Duration = Duration::from_secs(5);

/// Under a timeout, the exit waits for this many.
const TIMEOUTS_AT_EXIT: u32 = 2;

/// At the exit, a look gets the builds' allowance divided by this. With no time at all,
/// a short-lived app would never get the remote's new code.
const SHARE_FOR_LOOKS: u32 = 10;

const POLL: Duration = Duration::from_micros(500);

/// Waits until the uploads of `tiers` have been made or have failed.
pub(super) fn until_sent(tiers: &Arc<Tiers>) {
    let Some(remote) = tiers.remote() else { return };
    let began = Instant::now();
    hurry();
    let is_unsent = |task: &Task| task.purpose == Purpose::Send && Arc::ptr_eq(&task.tiers, tiers);
    while find_task(is_unsent).is_some() && is_worth_waiting_for(remote, began) {
        sleep(POLL);
    }
}

/// Gives the queue a last while to send what is new, and to see that it was kept. It may run
/// several times, which then share the while.
pub(crate) extern "C" fn flush_at_exit() {
    static BEGAN: Mutex<Option<Instant>> = Mutex::new(None);
    if !host::can_work_at_exit() || find_task(|_| true).is_none() {
        return;
    }
    let _ = catch_unwind(|| {
        let began = *lock(&BEGAN).get_or_insert_with(Instant::now);
        let is_awaited = |task: &Task| {
            task.tiers
                .remote()
                .is_some_and(|remote| match task.purpose {
                    Purpose::Watch | Purpose::Retry => false,
                    Purpose::Look => {
                        began.elapsed() < remote.wait_budget.allowance() / SHARE_FOR_LOOKS
                            && is_worth_waiting_for(remote, began)
                    }
                    Purpose::ReadBack | Purpose::Send => {
                        let longest = remote.timeout.map(|timeout| timeout * TIMEOUTS_AT_EXIT);
                        began.elapsed() < longest.unwrap_or(LONGEST_AT_EXIT)
                            && is_worth_waiting_for(remote, began)
                    }
                })
        };
        hurry();
        while find_task(is_awaited).is_some() {
            sleep(POLL);
        }
        if let Some(task) = find_task(|task| task.purpose == Purpose::Send) {
            let warning = "the exit could not wait until the remote had all new code; \
                           the next run or `clstash push` sends it";
            task.tiers.reporter.warn("leaving the remote", warning);
        }
    });
}

/// False for a remote that has failed, or that has never answered and is silent for as long as
/// a build would wait.
fn is_worth_waiting_for(remote: &RemoteTier, began: Instant) -> bool {
    let budget = &remote.wait_budget;
    let last_sign = last_sign_of_life().map_or(began, |own| own.max(began));
    if budget.health() == Health::Unknown && last_sign.elapsed() >= budget.allowance() {
        budget.note_silence();
    }
    budget.health() != Health::Down
}
