//! Mesa's drivers. Rusticl's binary is SPIR-V, and its machine code lies in Mesa's shader cache.

mod cache;
mod code;
mod empty_launch;
mod flavour;

use super::description::{Binaries, Driver, OwnCache, Quirks, Support, Toolchain, Variables};
use crate::recipe::{Input, Step};
use flavour::libclc_file;

pub(super) const RUSTICL: Driver = Driver {
    name: "Rusticl",
    recognises: |platform| platform.name == "rusticl",
    support: Support::Tested,
    variables: Variables {
        is_signed: |name| {
            matches!(
                name,
                "RUSTICL_FEATURES" | "RUSTICL_CL_VERSION" | "RUSTICL_DEBUG"
            )
        },
        is_known: |_| true,
        prefixes: flavour::PREFIXES,
        ..Variables::DEFAULT
    },
    toolchain: Toolchain {
        add_files: super::Compiler::add_clangs_headers,
        ..Toolchain::DEFAULT
    },
    cache: OwnCache::at(cache::VARIABLE),
    binaries: Binaries {
        describe_kernels: |target| target.kinds.iter().all(flavour::is_release_22),
        // Mesa 25 ignores an object's constants at the link, so they must not become its defaults.
        lose: |recipe| {
            let has_constants =
                matches!(&recipe.input, Input::Il { constants, .. } if !constants.is_empty());
            (has_constants && recipe.step == Step::Compile)
                .then_some("its specialization constants")
        },
        ..Binaries::DEFAULT
    },
    quirks: Quirks {
        reads_quoted_folders: |_| true,
        loads_in_parallel: true,
        ..Quirks::DEFAULT
    },
    code: &code::ShaderCache,
};

pub(super) const CLOVER: Driver = Driver {
    name: "Clover",
    recognises: |platform| platform.name == "Clover",
    variables: Variables {
        // Unlike Rusticl's, its binaries for AMD's GPUs hold machine code.
        is_signed: |name| name.starts_with("CLOVER_") || matches!(name, "AMD_DEBUG" | "R600_DEBUG"),
        with_options: &["CLOVER_EXTRA_BUILD_OPTIONS", "CLOVER_EXTRA_COMPILE_OPTIONS"],
        is_known: |name| name.ends_with("_DEBUG") || name == "CLOVER_EXTRA_LINK_OPTIONS",
        prefixes: &["LP_CL"],
        ..Variables::DEFAULT
    },
    toolchain: Toolchain {
        // Its binaries hold built-ins from libclc, a package of its own. These two stand for all of it.
        add_files: |compiler| {
            compiler.add_clangs_headers();
            let files = ["tahiti-amdgcn-mesa-mesa3d.bc", "cedar-r600--.bc"].map(libclc_file);
            for file in files.into_iter().flatten() {
                compiler.add_file(file);
            }
        },
        ..Toolchain::DEFAULT
    },
    cache: OwnCache::at(cache::VARIABLE),
    ..Driver::DEFAULT
};
