//! The cache, app by app.
//!
//! There is no index of apps. An app's entries are those in its records, which outlast the journal,
//! and those that the journal has seen it build or pull, which include its earlier versions of a program.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use serde::Serialize;

use super::Collected;
use crate::common::error::{Error, ErrorKind, Result};
use crate::common::json;
use crate::event::{self, Event, Kind};
use crate::record::Record;
use crate::store::folder::{self as store, Wait};
use crate::{Cache, Key};

const MOST_SUGGESTED: usize = 5;

/// An app that has used the writable folder. Its JSON is what `clstash apps --json` prints.
///
/// An app has the name of its program or its script, unless `CLSTASH_APP` gives it another. Its
/// starts and times are those that the [event log](Cache::events) still holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct AppInfo {
    /// Its name.
    pub name: String,
    /// How many of its programs the writable folder holds.
    pub programs: u64,
    /// Their bytes. An entry that two apps use counts for both.
    pub size: u64,
    /// When it last built or loaded a program.
    #[serde(serialize_with = "json::optional_time")]
    pub used: Option<SystemTime>,
    /// How many of its processes have built or loaded one.
    pub starts: u64,
    /// How long the last of them waited for its builds; `wait_ms` in JSON.
    #[serde(rename = "wait_ms", with = "json::milliseconds")]
    pub last_wait: Duration,
    /// The compile time that its hits saved; `saved_ms` in JSON.
    #[serde(rename = "saved_ms", with = "json::milliseconds")]
    pub saved_time: Duration,
    /// The keys of its programs, also of those that lie elsewhere or have been removed.
    pub keys: BTreeSet<Key>,
    /// Those that its next start is expected to ask for.
    #[serde(skip)]
    pub(super) recorded_keys: BTreeSet<Key>,
}

impl Cache {
    /// The apps that have used the writable folder, the most used first.
    ///
    /// # Errors
    /// If the folder is unreadable or not trusted. One that does not exist has no apps.
    pub fn apps(&self) -> Result<Vec<AppInfo>> {
        let Some(store) = self.engine.tiers.local() else {
            return Ok(Vec::new());
        };
        let mut builds = BTreeMap::<String, Vec<Event>>::new();
        for event in self.read_journal(event::all)? {
            match event.kind {
                Kind::Build(_) | Kind::Pulled => {
                    builds.entry(event.app.clone()).or_default().push(event)
                }
                Kind::AppCleared => _ = builds.remove(&event.app),
                _ => {}
            }
        }
        let with_name = |(name, builds): (String, Vec<_>)| (name, AppInfo::of_builds(&builds));
        let mut apps = BTreeMap::from_iter(builds.into_iter().map(with_name));
        for record in self.engine.tiers.local_records()? {
            for run in &record.runs {
                let app = apps.entry(run.app.clone()).or_default();
                let keys = record.programs_of(run).flat_map(|own| own.key);
                app.recorded_keys.extend(keys);
            }
        }

        let files = [store::Kind::Pending, store::Kind::Entry].map(|kind| store.list(kind));
        let mut stored = BTreeMap::new();
        for listed in files {
            stored.extend(listed?.into_iter().map(|own| (own.key, own)));
        }
        let complete = |(name, mut app): (String, AppInfo)| {
            app.keys.extend(&app.recorded_keys);
            let files = Vec::from_iter(app.keys.iter().filter_map(|key| stored.get(key)));
            AppInfo {
                name,
                programs: files.len() as u64,
                size: files.iter().map(|own| own.size).sum(),
                used: app.used.or_else(|| files.iter().map(|own| own.used).max()),
                ..app
            }
        };
        // Shipped recipes that no app was seen to build have a run with no name.
        apps.remove("");
        let mut apps = Vec::from_iter(apps.into_iter().map(complete));
        apps.sort_by_key(|app| std::cmp::Reverse((app.starts, app.used)));
        Ok(apps)
    }

    /// The app of just this name.
    ///
    /// # Errors
    /// [`ErrorKind::NotFound`] if there is none, with the nearest names in its message. Otherwise
    /// as [`apps`](Self::apps).
    pub fn app(&self, name: &str) -> Result<AppInfo> {
        take(&mut self.apps()?, name)
    }

    /// Removes an app's records, and those of its entries that no other app uses. A dry run only
    /// says what would go. The whole cache's statistics and the event log stay.
    ///
    /// # Errors
    /// As [`app`](Self::app) and [`remove_entries`](Self::remove_entries).
    pub fn clear_app(&self, name: &str, dry_run: bool) -> Result<Collected> {
        let keys = Vec::from_iter(self.app_and_own_keys(name)?.1);
        let collected = self.remove_entries(&keys, dry_run)?;
        if !dry_run {
            self.edit_records(|record| {
                let count = record.runs.len();
                record.runs.retain(|run| run.app != name);
                record.runs.len() < count
            })?;
            let mut event = Event::new(Kind::AppCleared);
            event.app = name.into();
            event::write(self.engine.tiers.writable(), event);
        }
        Ok(collected)
    }

    /// Gives the apps that used each old key the [rebuilt](crate::Rebuilt::key) entry in its place.
    /// `new_keys` maps the one to the other.
    ///
    /// # Errors
    /// If the folder may not be written.
    pub fn move_apps_to(&self, new_keys: &BTreeMap<Key, Key>) -> Result<()> {
        self.edit_records(|record| {
            let mut has_changed = false;
            for key in record.programs.values_mut().flat_map(|own| &mut own.key) {
                let new = *new_keys.get(key).unwrap_or(key);
                has_changed |= std::mem::replace(key, new) != new;
            }
            has_changed
        })
    }

    /// An app, and the keys that no other app has.
    pub(super) fn app_and_own_keys(&self, name: &str) -> Result<(AppInfo, BTreeSet<Key>)> {
        let mut others = self.apps()?;
        let app = take(&mut others, name)?;
        let mut own = app.keys.clone();
        (others.iter().flat_map(|other| &other.keys)).for_each(|key| _ = own.remove(key));
        Ok((app, own))
    }

    /// Stores each record of which `edit` says that it has changed it.
    pub(super) fn edit_records(&self, edit: impl Fn(&mut Record) -> bool) -> Result<()> {
        let tiers = &self.engine.tiers;
        let edited = |mut record: Record| edit(&mut record).then_some(record);
        for record in tiers.local_records()?.filter_map(edited) {
            tiers.update_record(record.key(), Wait::WhileAlive, |now| {
                Ok(now.and_then(edited))
            })?;
        }
        Ok(())
    }
}

impl AppInfo {
    /// From the builds and pulls of one app, oldest first.
    fn of_builds(builds: &[Event]) -> Self {
        let mut app = Self::default();
        // For each process, its hits, how long it has waited, and until when.
        let mut processes = BTreeMap::new();
        for event in builds {
            app.keys.extend(event.key);
            let Kind::Build(build) = &event.kind else {
                continue;
            };
            // In containers every start has the same process id. Only the first hit on a key in a
            // process saves time, so another such hit shows a new start.
            let is_again = |(keys, ..): &(BTreeSet<Key>, _, _)| {
                !build.saved_time.is_zero() && event.key.is_some_and(|key| keys.contains(&key))
            };
            if processes.get(&event.pid).is_none_or(is_again) {
                processes.insert(event.pid, (BTreeSet::new(), Duration::ZERO, event.time));
                app.starts += 1;
            }
            if let Some((keys, wait, until)) = processes.get_mut(&event.pid) {
                keys.extend(event.key);
                // Threads that wait together lose that time only once.
                *wait += (event.end().duration_since(event.time.max(*until))).unwrap_or_default();
                (*until, app.last_wait) = (event.end().max(*until), *wait);
            }
            app.used = Some(event.time);
            app.saved_time = app.saved_time.saturating_add(build.saved_time);
        }
        app
    }
}

fn take(apps: &mut Vec<AppInfo>, name: &str) -> Result<AppInfo> {
    if let Some(index) = apps.iter().position(|app| app.name == name) {
        return Ok(apps.remove(index));
    }
    let typed = name.to_lowercase();
    let mut near = Vec::from_iter(apps.iter().map(|app| app.name.as_str()));
    near.sort_by_cached_key(|own| {
        let own = own.to_lowercase();
        let is_part = own.contains(&typed) || typed.contains(&own);
        (!is_part, strsim::levenshtein(&own, &typed))
    });
    near.truncate(MOST_SUGGESTED);
    let help = match near.is_empty() {
        true => "no app has used this cache yet".to_owned(),
        false => format!("the nearest names are {}", near.join(", ")),
    };
    let message = format!("there is no app called {name:?}; {help}");
    Err(Error::new(ErrorKind::NotFound, message))
}
