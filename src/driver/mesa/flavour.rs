//! What shapes Mesa's machine code without shaping the binary, and so is not in the key.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::common::digest::Digest;
use crate::opencl::DeviceIdentity;

/// How the variables of Rusticl and of Mesa's back ends begin.
pub(super) const PREFIXES: &[&str] = &[
    "ACO_",
    "AMD_DEBUG",
    "ASAHI_",
    "FD_MESA_",
    "GALLIUM_",
    "GALLIVM_",
    "INTEL_DEBUG",
    "INTEL_SIMD",
    "IR3_",
    "LP_",
    "NIR_",
    "PAN_MESA_",
    "RUSTICL_",
    "V3D_",
    "ZINK_",
];

pub(super) fn is_release_22(device: &DeviceIdentity) -> bool {
    device.driver_version.starts_with("22.")
}

fn shapes_code(variable: &str) -> bool {
    PREFIXES.iter().any(|start| variable.starts_with(start))
        && !matches!(variable, "LP_CL" | "LP_NUM_THREADS" | "RUSTICL_ENABLE")
}

pub(super) fn of(device: &DeviceIdentity) -> String {
    // Mesa reads all of this once, too.
    static OF_ANY: LazyLock<String> = LazyLock::new(|| {
        let variables = crate::driver::variables(shapes_code);
        serde_json::json!([built_ins(), variables]).to_string()
    });
    static OF_CPU: LazyLock<String> = LazyLock::new(|| cores().unwrap_or_default());
    let cores = if device.is_cpu() { &**OF_CPU } else { "" };
    format!("{:.12}", Digest::of(format!("{} {cores}", *OF_ANY)))
}

/// The size and time that libclc's package gave its file. A kernel's code holds these built-ins,
/// and Mesa's key for that code does not.
fn built_ins() -> Option<(u64, u64)> {
    let file = libclc_file("spirv64-mesa3d-.spv")?.metadata().ok()?;
    let time = file.modified().ok()?.duration_since(std::time::UNIX_EPOCH);
    Some((file.len(), time.ok()?.as_secs()))
}

/// Those that this process may use, and those that there are. llvmpipe's key holds both counts.
fn cores() -> Option<String> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let mask = (status.lines()).find_map(|line| line.strip_prefix("Cpus_allowed:"))?;
    let allowed = mask.chars().filter_map(|digit| digit.to_digit(16));
    let all = fs::read_to_string("/sys/devices/system/cpu/possible").unwrap_or_default();
    Some(format!(
        "{} of {all}",
        allowed.map(u32::count_ones).sum::<u32>()
    ))
}

/// Mesa fixes libclc's folder when it is built. These are the distributions' choices.
pub(super) fn libclc_file(name: &str) -> Option<PathBuf> {
    let folders = ["/usr/lib/clc", "/usr/lib64/clc", "/usr/share/clc"];
    let places = folders.map(|folder| Path::new(folder).join(name));
    places.into_iter().find(|path| path.is_file())
}
