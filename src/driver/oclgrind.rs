//! Oclgrind, a simulator that interprets LLVM's intermediate code.

use std::path::PathBuf;

use super::description::{Driver, Toolchain, Variables};
use crate::host::environment;

pub(super) const OCLGRIND: Driver = Driver {
    name: "Oclgrind",
    recognises: |platform| platform.name == "Oclgrind",
    variables: Variables {
        // Its debugger turns optimisation off, and the last two choose its built-in header.
        is_signed: |name| {
            let signed = ["BUILD_OPTIONS", "INTERACTIVE", "DISABLE_PCH", "PCH_DIR"];
            (name.strip_prefix("OCLGRIND_")).is_some_and(|rest| signed.contains(&rest))
        },
        with_options: &["OCLGRIND_BUILD_OPTIONS"],
        is_known: |_| true,
        ..Variables::DEFAULT
    },
    toolchain: Toolchain {
        add_files: |compiler| {
            let named = environment::get("OCLGRIND_PCH_DIR").map(PathBuf::from);
            let own = compiler.folder().into_iter();
            let usual = own.flat_map(|own| [own.join("../include/oclgrind"), own]);
            for folder in named.into_iter().chain(usual) {
                compiler.add_built_ins(&folder, |name| name.starts_with("opencl-c"));
            }
        },
        system_folders: Vec::new,
        ..Toolchain::DEFAULT
    },
    ..Driver::DEFAULT
};
