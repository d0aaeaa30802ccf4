//! Intel's drivers: the CPU runtime, and the compute runtime for its GPUs.

use super::{Driver, Support, UNKNOWN};

pub(super) const CPU: Driver = Driver {
    name: "Intel CPU",
    recognises: |platform| platform.name == "Intel(R) OpenCL",
    support: Support::Tested,
    signs_variable: |name| name.starts_with("CL_CONFIG_"),
    compiles_in_parallel: true,
    ..UNKNOWN
};

pub(super) const GPU: Driver = Driver {
    name: "Intel GPU",
    recognises: |platform| platform.vendor.starts_with("Intel"),
    signs_variable: |name| name.starts_with("IGC_"),
    late_libraries: &[
        "libigc.so.1",
        "libigc.so.2",
        "libigdfcl.so.1",
        "libigdfcl.so.2",
    ],
    cache_variable: Some("NEO_CACHE_DIR"),
    ..UNKNOWN
};
