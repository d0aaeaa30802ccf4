//! Whether any stored entry is for this machine as it is now.

use super::Findings;
use crate::key::signature::{Field, Signature, machine_change};
use crate::{Cache, DeviceInfo};

/// Warns if there are entries and none of them can hit, as after an upgrade.
pub(super) fn check(cache: &Cache, findings: &mut Findings) {
    let devices = DeviceInfo::all().unwrap_or_default();
    let machine = |device: &DeviceInfo| cache.engine.machine_at(&[device.index]).ok();
    let here = Vec::from_iter(devices.iter().filter_map(machine));
    // An app may set variables of its own, so those that this process has prove nothing.
    let without_variables = |signature: &Signature| {
        let mut fields = signature.machine();
        fields.retain(|field| field.tag != "variable");
        fields
    };
    let signatures = cache.engine.tiers.some_signatures();
    let stored = Vec::from_iter(signatures.iter().map(without_variables));
    // An entry for several kinds of device has the fields of each.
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
