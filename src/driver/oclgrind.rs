//! Oclgrind, a simulator that interprets LLVM's intermediate code.

use std::path::PathBuf;

use super::{Driver, UNKNOWN};
use crate::host::environment;

pub(super) const OCLGRIND: Driver = Driver {
    name: "Oclgrind",
    recognises: |platform| platform.name == "Oclgrind",
    // Its debugger turns optimisation off, and the last two choose its built-in header.
    signs_variable: |name| {
        let signed = ["BUILD_OPTIONS", "INTERACTIVE", "DISABLE_PCH", "PCH_DIR"];
        (name.strip_prefix("OCLGRIND_")).is_some_and(|rest| signed.contains(&rest))
    },
    option_variables: &["OCLGRIND_BUILD_OPTIONS"],
    knows_variable: |_| true,
    describe_compiler: |compiler| {
        let named = environment::get("OCLGRIND_PCH_DIR").map(PathBuf::from);
        let own = compiler.folder().into_iter();
        let usual = own.flat_map(|own| [own.join("../include/oclgrind"), own]);
        for folder in named.into_iter().chain(usual) {
            compiler.add_built_ins(&folder, |name| name.starts_with("opencl-c"));
        }
    },
    system_folders: Vec::new,
    ..UNKNOWN
};
