//! NVIDIA. Its binary is PTX, which the driver compiles again on every load that its own cache
//! misses. A source build leaves the result in that cache, from where it is collected. The driver
//! also loads the bare cubin, which is quicker, though no document says so.

mod cache;
mod code;
mod context_code;
mod jit;
mod memory;

use super::description::{Binaries, Driver, OwnCache, Quirks, Support, Toolchain, Variables};

pub(super) const NVIDIA: Driver = Driver {
    name: "NVIDIA",
    recognises: |platform| platform.name == "NVIDIA CUDA",
    support: Support::Tested,
    variables: Variables {
        is_signed: |name| {
            matches!(
                name,
                "CUDA_FORCE_C_COMPILE" | "CUDA_PREFER_FAMILY_CONDITIONAL_BINARY"
            )
        },
        prefixes: &["CUDA_CACHE_", "CUDA_VISIBLE_DEVICES"],
        ..Variables::DEFAULT
    },
    toolchain: Toolchain {
        late_libraries: &["libnvidia-nvvm.so.4", "libnvidia-ptxjitcompiler.so.1"],
        ..Toolchain::DEFAULT
    },
    cache: OwnCache::at("CUDA_CACHE_PATH"),
    binaries: Binaries {
        // It opens NVVM for any binary, which takes longer than all the rest of a hit.
        for_warm_up: Some(b".version 6.0\n.target sm_30\n.address_size 64\n\0"),
        ..Binaries::DEFAULT
    },
    quirks: Quirks {
        reads_quoted_folders: |_| true,
        compiles_in_parallel: true,
        loads_in_parallel: true,
        ..Quirks::DEFAULT
    },
    code: &code::Cubins,
};
