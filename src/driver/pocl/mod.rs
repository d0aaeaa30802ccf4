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
mod trial;
mod variables;

use super::description::{Binaries, Driver, OwnCache, Quirks, Support, Toolchain, Variables};

pub(super) const POCL: Driver = Driver {
    name: "PoCL",
    recognises: |platform| platform.vendor == "The pocl project",
    support: Support::Tested,
    variables: Variables {
        is_signed: variables::signs_variable,
        with_options: &["POCL_EXTRA_BUILD_FLAGS"],
        read_late: &["POCL_EXTRA_BUILD_FLAGS"],
        outdated: cache::outdated_variable,
        is_known: variables::knows_variable,
        prefixes: &["POCL_"],
        ..Variables::DEFAULT
    },
    toolchain: Toolchain {
        add_files: built_ins::add,
        system_folders: Vec::new,
        ..Toolchain::DEFAULT
    },
    cache: OwnCache {
        variable: Some("POCL_CACHE_DIR"),
        sees_headers: true,
    },
    binaries: Binaries {
        keep_constants: true,
        ..Binaries::DEFAULT
    },
    quirks: Quirks {
        options_hide_arguments: true,
        has_one_build_state: true,
        skips_unbuilt_devices: |platform| platform.version.contains("PoCL 3"),
        // PoCL 3 takes the quotes for part of the name. Those between it and 7 were not tried.
        reads_quoted_folders: |platform| platform.version.contains("PoCL 7"),
        loads_in_parallel: true,
        heap_under_lock: 12,
        options_as_reported: Some(options::as_reported),
        ..Quirks::DEFAULT
    },
    code: &code::LaunchCode,
};
