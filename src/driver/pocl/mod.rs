//! PoCL. It generates a kernel's code at each first launch with a new work-group shape, and
//! keeps it as a file in the program's folder.

#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod binary;
mod built_ins;
#[cfg_attr(not(target_os = "linux"), path = "no_cache.rs")]
mod cache;
mod code;
#[cfg(target_os = "linux")]
mod folder;
#[cfg(target_os = "linux")]
mod internals;
mod linker;
mod options;
#[cfg(target_os = "linux")]
mod placeholder;
mod variables;

use super::{Driver, Support, UNKNOWN};

pub(super) const POCL: Driver = Driver {
    name: "PoCL",
    recognises: |platform| platform.vendor == "The pocl project",
    support: Support::Tested,
    signs_variable: variables::signs_variable,
    option_variables: &["POCL_EXTRA_BUILD_FLAGS"],
    late_variables: &["POCL_EXTRA_BUILD_FLAGS"],
    knows_variable: variables::knows_variable,
    keeps_constants: true,
    describe_compiler: built_ins::add,
    system_folders: Vec::new,
    variable_prefixes: &["POCL_"],
    cache_variable: Some("POCL_CACHE_DIR"),
    cache_sees_headers: true,
    options_hide_arguments: true,
    has_one_build_state: true,
    skips_unbuilt_devices: |platform| platform.version.contains("PoCL 3"),
    // PoCL 3 takes the quotes for part of the name. Those between it and 7 were not tried.
    reads_quoted_folders: |platform| platform.version.contains("PoCL 7"),
    options_as_reported: Some(options::as_reported),
    code: &code::LaunchCode,
    ..UNKNOWN
};
