//! Mesa's drivers. Rusticl's binary is SPIR-V, and its machine code lies in Mesa's shader cache.

mod cache;
mod code;
mod empty_launch;
mod flavour;

use super::{Driver, Support, UNKNOWN};
use crate::recipe::{Input, Step};
use flavour::libclc_file;

pub(super) const RUSTICL: Driver = Driver {
    name: "Rusticl",
    reads_quoted_folders: |_| true,
    recognises: |platform| platform.name == "rusticl",
    support: Support::Tested,
    signs_variable: |name| {
        matches!(
            name,
            "RUSTICL_FEATURES" | "RUSTICL_CL_VERSION" | "RUSTICL_DEBUG"
        )
    },
    knows_variable: |_| true,
    // Mesa 25 ignores an object's constants at the link, so they must not become its defaults.
    binary_loses: |recipe| {
        let has_constants =
            matches!(&recipe.input, Input::Il { constants, .. } if !constants.is_empty());
        (has_constants && recipe.step == Step::Compile).then_some("its specialization constants")
    },
    describe_compiler: super::Compiler::add_clangs_headers,
    variable_prefixes: flavour::PREFIXES,
    cache_variable: Some(cache::VARIABLE),
    code: &code::ShaderCache,
    ..UNKNOWN
};

pub(super) const CLOVER: Driver = Driver {
    name: "Clover",
    recognises: |platform| platform.name == "Clover",
    // Unlike Rusticl's, its binaries for AMD's GPUs hold machine code.
    signs_variable: |name| {
        name.starts_with("CLOVER_") || matches!(name, "AMD_DEBUG" | "R600_DEBUG")
    },
    option_variables: &["CLOVER_EXTRA_BUILD_OPTIONS", "CLOVER_EXTRA_COMPILE_OPTIONS"],
    knows_variable: |name| name.ends_with("_DEBUG") || name == "CLOVER_EXTRA_LINK_OPTIONS",
    variable_prefixes: &["LP_CL"],
    // Its binaries hold built-ins from libclc, a package of its own. These two stand for all of it.
    describe_compiler: |compiler| {
        compiler.add_clangs_headers();
        let files = ["tahiti-amdgcn-mesa-mesa3d.bc", "cedar-r600--.bc"].map(libclc_file);
        for file in files.into_iter().flatten() {
            compiler.add_file(file);
        }
    },
    cache_variable: Some(cache::VARIABLE),
    ..UNKNOWN
};
