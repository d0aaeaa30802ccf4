//! AMD's drivers: ROCm and its forerunners.

use super::{Driver, Support, UNKNOWN};

pub(super) const AMD: Driver = Driver {
    name: "AMD",
    recognises: |platform| platform.vendor.starts_with("Advanced Micro Devices"),
    signs_variable: |name| name.starts_with("AMD_OCL_"),
    option_variables: &["AMD_OCL_BUILD_OPTIONS", "AMD_OCL_BUILD_OPTIONS_APPEND"],
    late_libraries: &["libamd_comgr.so.2", "libamd_comgr.so.3"],
    cache_variable: Some("AMD_COMGR_CACHE_DIR"),
    ..UNKNOWN
};

pub(super) const ATI_STREAM: Driver = Driver {
    name: "ATI Stream",
    recognises: |platform| platform.name == "ATI Stream",
    support: Support::Broken("ATI Stream does not reload its own binaries reliably"),
    ..AMD
};
