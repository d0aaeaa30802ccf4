//! `clstash finish`.

use std::collections::HashSet;

use clstash::{Cache, EntryInfo, EntryState, ErrorKind, Key};
use console::Style;
use serde::Serialize;

use super::words::{self, label, status};
use super::workers::{self, Workers};
use crate::args::Global;
use crate::output::{self, Report, clean};

/// Put the driver's final code in the entries that still wait for it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  clstash finish
  CLSTASH_FINISH=later ./my-app && clstash finish

It needs no source files. It skips other machines' entries.

--json prints key, name, result (finished, skipped or failed), state and reason.")]
pub struct Args {
    /// Finish only these, even if their app still runs; keys may be abbreviated
    #[arg(value_name = "KEY")]
    keys: Vec<String>,
    #[command(flatten)]
    workers: Workers,
}

#[derive(Serialize)]
struct Finished<'a> {
    key: Key,
    name: &'a str,
    result: Ending,
    state: Option<EntryState>,
    reason: Option<String>,
    #[serde(skip)]
    label: String,
}

impl Report for Finished<'_> {
    fn print(&self) {
        let (label, reason) = (&self.label, self.reason.as_deref().unwrap_or_default());
        let (green, yellow) = (Style::new().green(), Style::new().yellow());
        match (self.result, self.state) {
            (Ending::Finished, Some(EntryState::Finished) | None) => {
                status(green, "finished", label)
            }
            (Ending::Finished, Some(state)) => {
                status(green, "finished", format!("{label}  ({state})"))
            }
            (Ending::Skipped, _) => {
                status(yellow, "skipped", format!("{label}  {}", clean(reason)))
            }
            (Ending::Failed, _) => {}
        }
    }
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Ending {
    Finished,
    Skipped,
    Failed,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<bool> {
    let (cache, are_named) = (global.cache()?, !args.keys.is_empty());
    let (entries, in_use) = match are_named {
        true => (workers::named(&cache, &args.keys)?, HashSet::new()),
        false => waiting(&cache)?,
    };
    let work = |entry: &EntryInfo| {
        let skipped = |why: &str| (Ending::Skipped, entry.state, Some(why.to_owned()));
        if in_use.contains(&entry.key) {
            return skipped("its app still runs");
        } else if let Some(damage) = &entry.damage {
            let why = format!("it is damaged ({damage}); `clstash verify --repair` removes it");
            return (Ending::Failed, None, Some(why));
        } else if entry.read_only {
            return skipped("it lies in a read-only tier; `clstash rebuild` finishes a copy");
        }
        match cache.finish_entry(entry.key) {
            Ok(EntryState::Unfinished) => skipped("native code is switched off"),
            Ok(state) => (Ending::Finished, Some(state), None),
            // Other machines may share the folder.
            Err(error) if error.kind() == ErrorKind::NoDevice && !are_named => {
                skipped(&error.to_string())
            }
            Err(error) => (Ending::Failed, entry.state, Some(error.to_string())),
        }
    };
    let mut endings = Vec::new();
    let tell = |entry: &EntryInfo, (result, state, reason): (_, _, Option<String>)| {
        endings.push(result);
        if let (Ending::Failed, Some(why)) = (result, &reason) {
            output::error(format_args!("{}: {why}", label(entry)));
        }
        output::report(&Finished {
            key: entry.key,
            name: &entry.name,
            result,
            state,
            reason,
            label: label(entry),
        })
    };
    args.workers.run("Finishing", &entries, work, tell)?;
    let count = |ending| endings.iter().filter(|own| **own == ending).count();
    let counts = [
        (count(Ending::Finished), "finished"),
        (count(Ending::Skipped), "skipped"),
        (count(Ending::Failed), "failed"),
    ];
    match endings.len() {
        0 => output::note("no entry waits to be finished"),
        1 => {}
        _ => output::note(words::tally(&counts)),
    }
    Ok(count(Ending::Failed) == 0)
}

/// The entries that wait, whether built here or imported, and the keys of those still in use.
fn waiting(cache: &Cache) -> anyhow::Result<(Vec<EntryInfo>, HashSet<Key>)> {
    let (pending, mut entries) = (cache.pending()?, cache.entries()?);
    let keys: HashSet<_> = pending.iter().map(|entry| entry.key).collect();
    entries
        .retain(|entry| keys.contains(&entry.key) || entry.state == Some(EntryState::Unfinished));
    let in_use = pending.iter().filter(|entry| entry.in_use);
    Ok((entries, in_use.map(|entry| entry.key).collect()))
}
