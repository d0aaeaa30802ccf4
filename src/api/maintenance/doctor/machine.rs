//! Whether any stored entry is for this machine as it is now.

use super::Findings;
use crate::Cache;
use crate::api::maintenance::absent_drivers::Drivers;
use crate::key::signature::{Field, Signature, machine_change};

/// Warns if there are entries and none of them can hit, as after an upgrade.
pub(super) fn check(cache: &Cache, findings: &mut Findings) {
    let signatures = cache.engine.tiers.some_signatures();
    if signatures.is_empty() {
        return;
    }
    let stored = Vec::from_iter(signatures.iter().map(Signature::machine));
    let here = Drivers::find(cache).map_or(Vec::new(), |drivers| drivers.machines);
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
