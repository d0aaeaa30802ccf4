//! The part of a signature that says who compiles: platform, devices, compiler and OS.

use std::collections::BTreeMap;

use super::{Field, host};
use crate::opencl::{DeviceIdentity, PlatformIdentity};

/// `devices` are distinct and sorted. `libraries` are names with their ids, and `settings` the
/// names of the driver's configuration files with their lines.
pub(crate) fn machine_fields(
    platform: &PlatformIdentity,
    devices: &[DeviceIdentity],
    libraries: &[(String, String)],
    settings: &[(String, String)],
    variables: &BTreeMap<String, String>,
) -> Vec<Field> {
    let mut fields = Vec::with_capacity(24);
    let mut add = |tag, subject: &str, value: &str| fields.push(Field::new(tag, subject, value));
    add("platform", "name", &platform.name);
    add("platform", "vendor", &platform.vendor);
    add("platform", "version", &platform.version);
    add("platform", "profile", &platform.profile);
    add("platform", "extensions", &platform.extensions);
    for device in devices {
        add("device", "name", &device.name);
        add("device", "vendor", &device.vendor);
        add("device", "driver", &device.driver_version);
        add("device", "profile", &device.profile);
        add("device", "version", &device.version);
        add("device", "extensions", &device.extensions);
        if let Some(architecture) = &device.architecture {
            add("device", "architecture", architecture);
        }
        if device.is_cpu() {
            add("device", "features", &host::cpu_features());
        }
    }
    for (name, id) in libraries {
        add("compiler", name, id);
    }
    for (file, line) in settings {
        add("setting", file, line);
    }
    for (name, value) in variables {
        add("variable", name, value);
    }
    add("os", "name", std::env::consts::OS);
    add("os", "architecture", std::env::consts::ARCH);
    add("os", "release", host::release());
    fields
}
