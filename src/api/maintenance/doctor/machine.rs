//! Whether the stored entries, and each app's, are for this machine as it is now.

use super::Findings;
use crate::Cache;
use crate::api::maintenance::absent_drivers::{Drivers, Whereabouts};
use crate::entry::Entry;
use crate::key::signature::{Field, Signature, machine_change};
use crate::store::folder::{Kind, Listed, Store};
use std::collections::BTreeMap;

/// Warns if there are entries and none of them can hit, as after an upgrade.
pub(super) fn check(cache: &Cache, findings: &mut Findings) {
    let signatures = cache.engine.tiers.some_signatures();
    if signatures.is_empty() {
        return;
    }
    let stored = Vec::from_iter(signatures.iter().map(Signature::machine));
    let Ok(drivers) = Drivers::find(cache) else {
        return;
    };
    check_apps(cache, &drivers, findings.about("apps"));
    let here = drivers.machines;
    // An entry may have more fields: those of other devices, or variables that its app sets.
    let fits = |entry: &Vec<Field>| {
        let mut devices = here.iter();
        devices.any(|device| device.iter().all(|field| entry.contains(field)))
    };
    if !stored.iter().any(fits)
        && let Some(change) = machine_change(&stored, &here)
    {
        findings.about("entries").warning(
            format_args!("none of the entries examined can hit on this machine: {change}"),
            "run `clstash rebuild`, which compiles the stored programs for this machine",
        );
    }
}

/// Names each app whose next start will ask for programs that an upgrade has outdated.
fn check_apps(cache: &Cache, drivers: &Drivers, findings: &mut Findings) -> Option<()> {
    let store = cache.engine.tiers.local()?;
    let files = store.list(Kind::Entry).ok()?.into_iter();
    let files = BTreeMap::from_iter(files.map(|file| (file.key, file)));
    for app in cache.apps().ok()? {
        let stored = app.recorded_keys.iter().filter_map(|key| files.get(key));
        let outdated = stored.filter(|file| is_outdated(store, file, drivers) == Some(true));
        let (name, count, all) = (&app.name, outdated.count(), app.recorded_keys.len());
        if count > 0 {
            findings.warning(
                format_args!("{name} will compile {count} of its {all} programs, since the driver or the system has changed"),
                "run `clstash rebuild`, which warms the most used app first; --app picks one",
            );
        }
    }
    Some(())
}

fn is_outdated(store: &Store, file: &Listed, drivers: &Drivers) -> Option<bool> {
    match drivers.whereabouts(store, file)? {
        Whereabouts::Gone | Whereabouts::Unknown => return Some(true),
        Whereabouts::Here | Whereabouts::Installed => {}
    }
    // The driver is the same. The app's variables, and the devices that they show, are its own.
    let stored = store.open(file.kind, &file.key).ok()??;
    let fields = Entry::read_signature(stored.file, file.key).ok()?.machine();
    let mut of_system = drivers
        .machines
        .first()?
        .iter()
        .filter(|own| own.tag == "os");
    Some(!of_system.all(|own| fields.contains(own)))
}
