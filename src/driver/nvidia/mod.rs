//! NVIDIA. Its binary is PTX, which the driver compiles again on every load that its own cache
//! misses. A source build leaves the result in that cache, from where it is collected. The driver
//! also loads the bare cubin, which is quicker, though no document says so.

mod cache;
mod code;
mod jit;

use super::{Driver, Support, UNKNOWN};

pub(super) const NVIDIA: Driver = Driver {
    name: "NVIDIA",
    reads_quoted_folders: |_| true,
    recognises: |platform| platform.name == "NVIDIA CUDA",
    support: Support::Tested,
    signs_variable: |name| {
        matches!(
            name,
            "CUDA_FORCE_C_COMPILE" | "CUDA_PREFER_FAMILY_CONDITIONAL_BINARY"
        )
    },
    variable_prefixes: &["CUDA_CACHE_", "CUDA_VISIBLE_DEVICES"],
    late_libraries: &["libnvidia-nvvm.so.4", "libnvidia-ptxjitcompiler.so.1"],
    // It opens NVVM for any binary, which takes longer than all the rest of a hit.
    wakes_for: Some(b".version 6.0\n.target sm_30\n.address_size 64\n\0"),
    cache_variable: Some("CUDA_CACHE_PATH"),
    compiles_in_parallel: true,
    code: &code::Cubins,
    ..UNKNOWN
};
