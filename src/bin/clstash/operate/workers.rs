//! Choosing entries, and working on several at once.

use std::collections::HashSet;
use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;

use clstash::{Cache, EntryInfo, ErrorKind};

use crate::output::{self, Usage, clean};

/// The entries of these abbreviated keys, each once.
pub fn named(cache: &Cache, keys: &[String]) -> anyhow::Result<Vec<EntryInfo>> {
    let find = |key: &String| match cache.find_entry(key) {
        Err(error) if error.kind() == ErrorKind::InvalidInput => {
            Err(Usage(error.to_string()).into())
        }
        found => Ok(found?),
    };
    let mut entries = keys.iter().map(find).collect::<anyhow::Result<Vec<_>>>()?;
    keep_nearest(&mut entries);
    Ok(entries)
}

/// Keeps the first entry of each key.
pub fn keep_nearest(entries: &mut Vec<EntryInfo>) {
    let mut seen = HashSet::new();
    entries.retain(|entry| seen.insert(entry.key));
}

#[derive(clap::Args)]
pub struct Workers {
    /// How many entries to work on at once [default: the number of cores]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZero<usize>>,
}

impl Workers {
    /// Does `work` for each entry under a progress bar, and reports each result as it comes.
    pub fn run<T: Send>(
        &self,
        verb: &'static str,
        entries: &[EntryInfo],
        work: impl Fn(&EntryInfo) -> T + Sync,
        mut report: impl FnMut(&EntryInfo, T) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let jobs = self.jobs.or_else(|| thread::available_parallelism().ok());
        let bar = output::progress(entries.len() as u64, verb);
        let (next, (sender, results)) = (AtomicUsize::new(0), mpsc::channel());
        thread::scope(|scope| {
            for _ in 0..jobs.map_or(1, NonZero::get).min(entries.len()) {
                let (sender, next, bar, work) = (sender.clone(), &next, &bar, &work);
                thread::Builder::new().spawn_scoped(scope, move || {
                    while let Some(entry) = entries.get(next.fetch_add(1, Ordering::Relaxed)) {
                        bar.set_message(clean(&entry.name));
                        if sender.send((entry, work(entry))).is_err() {
                            break;
                        }
                    }
                })?;
            }
            drop(sender);
            results.into_iter().try_for_each(|(entry, result)| {
                bar.inc(1);
                bar.suspend(|| report(entry, result))
            })
        })
    }
}
