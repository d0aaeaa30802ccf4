//! AMD's drivers: ROCm and its forerunners.

use super::description::{Driver, OwnCache, Support, Toolchain, Variables};
use crate::host::environment;

/// The flags of ROCm's runtime and compiler library that reach the compiler.
const SIGNED: &[&str] = &[
    "AMD_COMGR_DRIVER_OPTIONS_APPEND",
    "AMD_GPU_FORCE_SINGLE_FP_DENORM",
    "GPU_ENABLE_LC",
    "GPU_ENABLE_WAVE32_MODE",
    "GPU_ENABLE_WGP_MODE",
    "GPU_FORCE_64BIT_PTR",
    "GPU_FORCE_OCL20_32BIT",
    "OCL_STUB_PROGRAMS",
];

pub(super) const AMD: Driver = Driver {
    name: "AMD",
    recognises: |platform| platform.vendor.starts_with("Advanced Micro Devices"),
    variables: Variables {
        is_signed: |name| {
            name.starts_with("AMD_OCL_")
                || name.starts_with("GPU_MAX_WORKGROUP_SIZE")
                || SIGNED.contains(&name)
        },
        with_options: &[
            "AMD_OCL_BUILD_OPTIONS",
            "AMD_OCL_BUILD_OPTIONS_APPEND",
            "AMD_COMGR_DRIVER_OPTIONS_APPEND",
        ],
        is_known: |name| name.starts_with("AMD_OCL_LINK_OPTIONS") || SIGNED.contains(&name),
        ..Variables::DEFAULT
    },
    toolchain: Toolchain {
        system_folders,
        late_libraries: &["libamd_comgr.so.*", "libamdocl12cl*"],
        ..Toolchain::DEFAULT
    },
    cache: OwnCache::at("AMD_COMGR_CACHE_DIR"),
    ..Driver::DEFAULT
};

pub(super) const ATI_STREAM: Driver = Driver {
    name: "ATI Stream",
    recognises: |platform| platform.name == "ATI Stream",
    support: Support::Broken("ATI Stream does not reload its own binaries reliably"),
    ..AMD
};

/// ROCm compiles through clang's driver, which also takes folders from two variables.
fn system_folders() -> Vec<String> {
    let lists = ["CPATH", "C_INCLUDE_PATH"]
        .into_iter()
        .filter_map(environment::get);
    let named = lists.flat_map(|list| Vec::from_iter(std::env::split_paths(&list)));
    // An empty one is the working folder, which is searched anyway.
    let named = named
        .map(|path| path.to_string_lossy().into_owned())
        .filter(|path| !path.is_empty());
    named.chain(super::clang_system_folders()).collect()
}
