//! `clstash rebuild`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use clstash::{
    Cache, DeviceInfo, EntryInfo, EntryState, ErrorKind, Key, Rebuilder, Rebuilt, RecipeInfo, Shape,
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

Each new entry gets the shapes of the old one, which stays. The most used app's entries come \
first. Without --device, an app's entry is rebuilt for the driver and device that the app used. An \
entry whose driver is installed where this loader does not look, as in a conda environment, is \
rebuilt with that driver, and for the one that OCL_ICD_VENDORS names too, if that is set.

An app's own binary for another driver is skipped. A damaged entry, one that the \
compiler refuses, and one that needs a header which has changed at its absolute path are reported \
as failed, and the rest are still rebuilt.

--json prints from, name, devices, result (rebuilt, current, skipped or failed), key, state and reason.")]
pub struct Args {
    /// Rebuild only these; keys may be abbreviated [default: all, in CLSTASH_READ_DIRS too]
    #[arg(value_name = "KEY")]
    keys: Vec<String>,
    /// Rebuild only the programs of this app, as `clstash apps` names it
    #[arg(long, value_name = "NAME", conflicts_with = "keys")]
    app: Option<String>,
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
    let rank_of = ranks(&cache, args.app.as_deref())?;
    if let Some(name) = &args.app {
        entries.retain(|entry| rank_of.contains_key(&entry.key));
        recipes.retain(|recipe| recipe.apps.contains(name));
    }
    // What is used most, and was used last, is the likeliest to be wanted next.
    let rank = |entry: &EntryInfo| rank_of.get(&entry.key).copied();
    entries.sort_by_key(|entry| (rank(entry).unwrap_or(usize::MAX), Reverse(entry.used)));

    let keeps_drivers = args.devices.selector()?.is_none();
    let has_chosen_driver = ["OCL_ICD_VENDORS", "OCL_ICD_FILENAMES"]
        .iter()
        .any(|name| std::env::var_os(name).is_some_and(|own| !own.is_empty()));
    let with_rebuilder = |devices: Vec<DeviceInfo>| {
        let shapes = args.shapes.iter().copied();
        let rebuilder = shapes.fold(cache.rebuilder(&devices)?, Rebuilder::shape);
        anyhow::Ok(match keeps_drivers && !has_chosen_driver {
            true => (devices, rebuilder.keep_hidden_drivers()),
            false => (devices, rebuilder),
        })
    };
    let all = DeviceInfo::all()?;
    let devices_of_app = |entry: &EntryInfo| {
        rank(entry).filter(|_| keeps_drivers)?;
        devices_like(entry, &all)
    };
    let mut new_keys = BTreeMap::new();
    for chosen in DeviceInfo::by_platform(&args.devices.select()?) {
        let mut rebuilders = vec![with_rebuilder(chosen)?];
        for devices in entries.iter().filter_map(devices_of_app) {
            if rebuilders.iter().all(|own| own.0 != devices) {
                rebuilders.push(with_rebuilder(devices)?);
            }
        }
        let (chosen, usual) = &rebuilders[0];
        if keeps_drivers && has_chosen_driver {
            let own_drivers = usual.clone().keep_hidden_drivers();
            new_keys = keep_current(&own_drivers, &entries, &args.workers, |entry, rebuilt| {
                tell(
                    (entry.key, &entry.name),
                    chosen,
                    progress.add(rebuilt),
                    rebuilt,
                )
            })?;
        }
        let work = |entry: &EntryInfo| {
            let wanted = devices_of_app(entry);
            let found = rebuilders
                .iter()
                .find(|own| Some(&own.0) == wanted.as_ref());
            let (devices, rebuilder) = found.unwrap_or(&rebuilders[0]);
            (devices, rebuilder.rebuild(entry))
        };
        args.workers
            .run("Rebuilding", &entries, work, |entry, (devices, rebuilt)| {
                if let Ok(made) = &rebuilt {
                    new_keys.entry(entry.key).or_insert(made.key);
                }
                tell(
                    (entry.key, &entry.name),
                    devices,
                    progress.add(&rebuilt),
                    &rebuilt,
                )
            })?;
        let work = |recipe: &RecipeInfo| usual.rebuild_recipe(recipe);
        args.workers
            .run("Compiling", &recipes, work, |recipe, rebuilt| {
                tell(
                    (recipe.id, &recipe.name),
                    chosen,
                    progress.add(&rebuilt),
                    &rebuilt,
                )
            })?;
    }
    if keeps_drivers {
        cache.move_apps_to(&new_keys)?;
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
/// that need nothing are not told of, since each gets its turn on the chosen driver too. Gives
/// the key that each now has on its own driver.
fn keep_current(
    rebuilder: &Rebuilder,
    entries: &[EntryInfo],
    workers: &Workers,
    mut tell: impl FnMut(&EntryInfo, &clstash::Result<Rebuilt>) -> anyhow::Result<()> + Send,
) -> anyhow::Result<BTreeMap<Key, Key>> {
    let mut hidden = entries.to_vec();
    hidden.retain(|entry| rebuilder.uses_hidden_driver(entry));
    let work = |entry: &EntryInfo| rebuilder.rebuild(entry);
    let mut new_keys = BTreeMap::new();
    workers.run("Rebuilding", &hidden, work, |entry, rebuilt| {
        new_keys.insert(entry.key, rebuilt.as_ref().map_or(entry.key, |own| own.key));
        match &rebuilt {
            Ok(made) if !made.compiled => Ok(()),
            Err(error) if error.kind() == ErrorKind::NoDevice => Ok(()),
            _ => tell(entry, &rebuilt),
        }
    })?;
    Ok(new_keys)
}

/// For each key of the app called `name`, or of any app, the place of its most used app.
fn ranks(cache: &Cache, name: Option<&str>) -> clstash::Result<HashMap<Key, usize>> {
    let apps = match name {
        Some(name) => vec![cache.app(name)?],
        None => cache.apps()?,
    };
    let least_first = apps.iter().enumerate().rev();
    Ok(least_first
        .flat_map(|(rank, app)| app.keys.iter().map(move |key| (*key, rank)))
        .collect())
}

/// The devices that `entry` was built for, or else the first of its platform, which an upgrade may
/// have renamed.
fn devices_like(entry: &EntryInfo, all: &[DeviceInfo]) -> Option<Vec<DeviceInfo>> {
    let mut of_platform = all.iter().filter(|own| own.platform == entry.platform);
    let named = |name: &String| of_platform.clone().find(|own| own.name == *name).cloned();
    let same: Option<Vec<_>> = entry.devices.iter().map(named).collect();
    let same = same.filter(|own| DeviceInfo::by_platform(own).len() == 1);
    same.or_else(|| Some(vec![of_platform.next()?.clone()]))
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
