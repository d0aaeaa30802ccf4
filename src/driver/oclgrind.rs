//! Oclgrind, a simulator that interprets LLVM's intermediate code.

use super::{Driver, UNKNOWN};

pub(super) const OCLGRIND: Driver = Driver {
    name: "Oclgrind",
    recognises: |platform| platform.name == "Oclgrind",
    // Its debugger turns optimisation off, and the last two choose its built-in header.
    signs_variable: |name| {
        let signed = ["BUILD_OPTIONS", "INTERACTIVE", "DISABLE_PCH", "PCH_DIR"];
        (name.strip_prefix("OCLGRIND_")).is_some_and(|rest| signed.contains(&rest))
    },
    option_variables: &["OCLGRIND_BUILD_OPTIONS"],
    system_folders: Vec::new,
    ..UNKNOWN
};
