//! Choosing entries, and working on several at once.

use std::collections::HashSet;
use std::num::NonZero;
use std::sync::Mutex;

use clstash::plumbing::mutex::lock;
use clstash::plumbing::pool;
use clstash::{Cache, EntryInfo, ErrorKind, RecipeInfo};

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

/// What a progress bar can name.
pub trait Named {
    fn name(&self) -> &str;
}

impl Named for EntryInfo {
    fn name(&self) -> &str {
        &self.name
    }
}

impl Named for RecipeInfo {
    fn name(&self) -> &str {
        &self.name
    }
}

#[derive(clap::Args)]
pub struct Workers {
    /// How many entries to work on at once [default: the number of cores]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZero<usize>>,
}

impl Workers {
    /// Does `work` for each entry under a progress bar, and reports each result as it comes.
    pub fn run<E: Named + Sync, T>(
        &self,
        verb: &'static str,
        entries: &[E],
        work: impl Fn(&E) -> T + Sync,
        report: impl FnMut(&E, T) -> anyhow::Result<()> + Send,
    ) -> anyhow::Result<()> {
        let bar = output::progress(entries.len() as u64, verb);
        let report = Mutex::new(report);
        let each = |entry: &E| {
            bar.set_message(clean(entry.name()));
            let result = work(entry);
            bar.inc(1);
            bar.suspend(|| lock(&report)(entry, result))
        };
        pool::try_map(self.jobs, entries, each).map(drop)
    }
}
