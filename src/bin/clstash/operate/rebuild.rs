//! `clstash rebuild`.

use std::cmp::Reverse;
use std::collections::HashSet;

use clstash::{
    DeviceInfo, EntryInfo, EntryState, ErrorKind, Key, Rebuilder, Rebuilt, RecipeInfo, Shape,
};
use console::Style;
use serde::Serialize;

use super::words::{self, short, status};
use super::workers::{self, Workers};
use crate::args::{DeviceArgs, Global};
use crate::output::{self, Report, clean};

/// Compile stored recipes for this machine's driver, with neither the app nor its sources
#[derive(clap::Args)]
#[command(after_help = "Examples:
  clstash rebuild                              After a driver upgrade
  CLSTASH_READ_DIRS=kernels.clstash clstash rebuild --device gpu
  clstash import recipes.clstash && clstash rebuild
  clstash rebuild 3f2a9c --shape 16x16

Each new entry gets the shapes of the old one, which stays. Without --device, an entry whose \
driver is installed where this loader does not look, as in a conda environment, is rebuilt with \
that driver, and for the one that OCL_ICD_VENDORS names too, if that is set. An app's own binary for another driver is skipped. A damaged entry, one that the \
compiler refuses, and one that needs a header which has changed at its absolute path are reported \
as failed, and the rest are still rebuilt.

--json prints from, name, devices, result (rebuilt, current, skipped or failed), key, state and reason.")]
pub struct Args {
    /// Rebuild only these; keys may be abbreviated [default: all, in read-only tiers too]
    #[arg(value_name = "KEY")]
    keys: Vec<String>,
    /// A work-group shape to finish for, besides those that an entry had; may be repeated
    #[arg(long = "shape", value_name = "SHAPE")]
    shapes: Vec<Shape>,
    #[command(flatten)]
    devices: DeviceArgs,
    #[command(flatten)]
    workers: Workers,
}

#[derive(Serialize)]
struct RebuiltEntry<'a> {
    from: Key,
    name: &'a str,
    devices: Vec<&'a str>,
    result: Ending,
    key: Option<Key>,
    state: Option<EntryState>,
    reason: Option<String>,
    #[serde(skip)]
    driver: &'a str,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Ending {
    Rebuilt,
    Current,
    Skipped,
    Failed,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<bool> {
    let cache = global.cache()?;
    let mut entries = cache.all_entries()?;
    let mut progress = Progress {
        earlier: entries.iter().map(|entry| entry.key).collect(),
        ..Progress::default()
    };
    let mut recipes = cache.shipped_recipes()?;
    if !args.keys.is_empty() {
        (entries, recipes) = (workers::named(&cache, &args.keys)?, Vec::new());
    }
    // With the longest first, no worker is left with one at the end.
    recipes.sort_by_key(|recipe| Reverse(recipe.compile_time));
    workers::keep_nearest(&mut entries);
    // What was used last is the likeliest to be wanted next.
    entries.sort_by_key(|entry| Reverse(entry.used));
    let keeps_drivers = args.devices.selector()?.is_none();
    let has_chosen_driver = ["OCL_ICD_VENDORS", "OCL_ICD_FILENAMES"]
        .iter()
        .any(|name| std::env::var_os(name).is_some_and(|own| !own.is_empty()));
    let platforms = DeviceInfo::by_platform(&args.devices.select()?);
    for (index, devices) in platforms.into_iter().enumerate() {
        let shapes = args.shapes.iter().copied();
        let mut rebuilder = shapes.fold(cache.rebuilder(&devices)?, Rebuilder::shape);
        if keeps_drivers && !has_chosen_driver {
            rebuilder = rebuilder.keep_hidden_drivers();
        } else if keeps_drivers && index == 0 {
            let own_drivers = rebuilder.clone().keep_hidden_drivers();
            keep_current(&own_drivers, &entries, &args.workers, |entry, rebuilt| {
                tell(
                    (entry.key, &entry.name),
                    &devices,
                    progress.add(rebuilt),
                    rebuilt,
                )
            })?;
        }
        let work = |entry: &EntryInfo| rebuilder.rebuild(entry);
        args.workers
            .run("Rebuilding", &entries, work, |entry, rebuilt| {
                tell(
                    (entry.key, &entry.name),
                    &devices,
                    progress.add(&rebuilt),
                    &rebuilt,
                )
            })?;
        let work = |recipe: &RecipeInfo| rebuilder.rebuild_recipe(recipe);
        args.workers
            .run("Compiling", &recipes, work, |recipe, rebuilt| {
                tell(
                    (recipe.id, &recipe.name),
                    &devices,
                    progress.add(&rebuilt),
                    &rebuilt,
                )
            })?;
    }
    let counts = [
        (progress.rebuilt.len(), "rebuilt"),
        (progress.current.len(), "already current"),
        (progress.skipped, "skipped"),
        (progress.failed, "failed"),
    ];
    match entries.is_empty() && recipes.is_empty() {
        true => output::note("the cache has no entries to rebuild"),
        false => output::note(words::tally(&counts)),
    }
    if progress.has_generic {
        output::note(
            "a generic entry still compiles at its first launch; name the work-group shape, as in --shape 64x1x1",
        );
    }
    Ok(progress.failed == 0)
}

/// Rebuilds for their own drivers the entries that the user's choice of a driver passes over. Those
/// that need nothing are not told of, since each gets its turn on the chosen driver too.
fn keep_current(
    rebuilder: &Rebuilder,
    entries: &[EntryInfo],
    workers: &Workers,
    mut tell: impl FnMut(&EntryInfo, &clstash::Result<Rebuilt>) -> anyhow::Result<()> + Send,
) -> anyhow::Result<()> {
    let mut hidden = entries.to_vec();
    hidden.retain(|entry| rebuilder.uses_hidden_driver(entry));
    let work = |entry: &EntryInfo| rebuilder.rebuild(entry);
    workers.run(
        "Rebuilding",
        &hidden,
        work,
        |entry, rebuilt| match &rebuilt {
            Ok(made) if !made.compiled => Ok(()),
            Err(error) if error.kind() == ErrorKind::NoDevice => Ok(()),
            _ => tell(entry, &rebuilt),
        },
    )
}

/// Counts by the new keys, since the entries of several drivers may hold one recipe.
#[derive(Default)]
struct Progress {
    /// The keys from before this run. A link may make its objects before their own turn comes.
    earlier: HashSet<Key>,
    rebuilt: HashSet<Key>,
    current: HashSet<Key>,
    skipped: usize,
    failed: usize,
    has_generic: bool,
}

impl Progress {
    fn add(&mut self, result: &clstash::Result<Rebuilt>) -> Ending {
        match result {
            Err(error) if error.kind() == ErrorKind::NoDevice => {
                self.skipped += 1;
                Ending::Skipped
            }
            Err(_) => {
                self.failed += 1;
                Ending::Failed
            }
            Ok(made) if self.rebuilt.contains(&made.key) => Ending::Current,
            Ok(made) if made.compiled || !self.earlier.contains(&made.key) => {
                self.current.remove(&made.key);
                self.rebuilt.insert(made.key);
                self.has_generic |= made.state == EntryState::GenericOnly;
                Ending::Rebuilt
            }
            Ok(made) => {
                self.current.insert(made.key);
                Ending::Current
            }
        }
    }
}

fn tell(
    (from, name): (Key, &str),
    devices: &[DeviceInfo],
    result: Ending,
    rebuilt: &clstash::Result<Rebuilt>,
) -> anyhow::Result<()> {
    if let (Ending::Failed, Err(error)) = (result, rebuilt) {
        output::error(format_args!(
            "{}  {} cannot be rebuilt: {error}",
            short(from),
            clean(name)
        ));
    }
    output::report(&RebuiltEntry {
        from,
        name,
        devices: devices.iter().map(|device| device.name.as_str()).collect(),
        result,
        key: rebuilt.as_ref().ok().map(|rebuilt| rebuilt.key),
        state: rebuilt.as_ref().ok().map(|rebuilt| rebuilt.state),
        reason: rebuilt.as_ref().err().map(ToString::to_string),
        driver: devices[0].driver,
    })
}

impl Report for RebuiltEntry<'_> {
    fn print(&self) {
        let (from, name, driver) = (short(self.from), clean(self.name), self.driver);
        match (self.result, self.key.zip(self.state), &self.reason) {
            (Ending::Rebuilt, Some((key, state)), _) => {
                let text = format!("{from} → {}  {name}  ({driver}, {state})", short(key));
                status(Style::new().green(), "rebuilt", text);
            }
            (Ending::Skipped, _, Some(why)) => {
                let text = format!("{from}  {name}  {}", clean(why));
                status(Style::new().yellow(), "skipped", text);
            }
            _ => {}
        }
    }
}
