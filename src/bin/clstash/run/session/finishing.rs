//! Generating what an app's entries lack, in children, while the app runs and after its end.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use clstash::plumbing::pool;
use clstash::{Cache, Key, PendingEntry};

use super::summary::Summary;
use crate::args::setting;
use crate::output;

/// How often the account is read for entries that have come due.
const PAUSE: Duration = Duration::from_millis(100);

pub struct Finishing {
    cache: Cache,
    finished: Arc<AtomicUsize>,
    /// Takes the keys that are due once the app has ended.
    last: Sender<Vec<Key>>,
    thread: Option<JoinHandle<()>>,
}

impl Finishing {
    pub fn start(cache: &Cache, account: &Path) -> Self {
        let (finished, (last, ended)) = (Arc::<AtomicUsize>::default(), mpsc::channel());
        let (own_cache, count) = (cache.clone(), finished.clone());
        let mut lines = File::open(account).map(BufReader::new).ok();
        let work = move || {
            let (mut done, mut failed) = (BTreeSet::new(), BTreeSet::new());
            let mut is_over = false;
            while !is_over {
                let mut due = match ended.recv_timeout(PAUSE) {
                    Err(RecvTimeoutError::Timeout) => Vec::new(),
                    Err(RecvTimeoutError::Disconnected) => return,
                    Ok(last) => {
                        is_over = true;
                        last
                    }
                };
                let lines = lines
                    .iter_mut()
                    .flat_map(|own| own.lines().map_while(Result::ok));
                due.extend(lines.filter_map(|line| line.strip_prefix("due ")?.parse::<Key>().ok()));
                // An entry comes due again when the app creates another of its kernels.
                let due = Vec::from_iter(&BTreeSet::from_iter(due) - &failed);
                if !due.is_empty() {
                    let finish = |key| (key, finish(&own_cache, key));
                    for (key, is_done) in pool::map(None, due, finish) {
                        if is_done { &mut done } else { &mut failed }.insert(key);
                    }
                    count.store(done.len(), Ordering::Relaxed);
                }
            }
        };
        Self {
            cache: cache.clone(),
            finished,
            last,
            thread: std::thread::Builder::new().spawn(work).ok(),
        }
    }

    /// Gives the number of entries that were finished. If the app `was_stopped`, whoever did that
    /// is not kept waiting: the children end with this process, and a later run takes up the rest.
    pub fn end(self, account: &Summary, was_stopped: bool) -> usize {
        if !was_stopped && !account.keys.is_empty() {
            // A child of the app that lives on may still be launching.
            let pending = pending(&self.cache, account).into_iter();
            let due = Vec::from_iter(pending.filter(|own| !own.in_use).map(|own| own.key));
            let _spinner =
                (!due.is_empty()).then(|| output::progress(due.len() as u64, "Finishing"));
            let _ = self.last.send(due);
            self.thread.map(JoinHandle::join);
            upload(&self.cache, account);
        }
        self.finished.load(Ordering::Relaxed)
    }
}

/// The app's entries that wait to be finished.
pub fn pending(cache: &Cache, account: &Summary) -> Vec<PendingEntry> {
    let all = account.keys.first().and_then(|_| cache.pending().ok());
    let all = all.into_iter().flatten();
    all.filter(|own| account.keys.contains(&own.key)).collect()
}

fn finish(cache: &Cache, key: Key) -> bool {
    let finished = cache.finish_entry(key).inspect_err(|error| {
        let name = cache.find_entry(&key.to_string()).map(|entry| entry.name);
        let name = name.unwrap_or_else(|_| key.to_string());
        output::warning(format_args!("{name} was not finished: {error}"));
    });
    finished.is_ok()
}

/// Offers what the app has added to the remote. Finishing a whole entry does only that.
fn upload(cache: &Cache, account: &Summary) {
    if !setting(cache, "remote").is_empty() && !setting(cache, "signing_key").is_empty() {
        let pending = pending(cache, account);
        let is_whole = |key: &&Key| pending.iter().all(|entry| entry.key != **key);
        for &key in account.grown.iter().filter(is_whole) {
            let _ = cache.finish_entry(key);
        }
    }
}
