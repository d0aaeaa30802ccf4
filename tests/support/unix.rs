//! A lab on Unix.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Finish, Runtime};

pub fn set_up(command: &mut Command, _: &Path, runtime: Runtime) {
    runtime.select(command);
}

pub fn compile_c(source: &Path, flags: &[&str], folder: &Path) -> PathBuf {
    let built = folder.join(source.file_stem().unwrap());
    if !built.exists() {
        let mut cc = Command::new("cc");
        cc.arg(source).arg("-o").arg(&built).args(flags).run();
    }
    built
}

pub fn switch_driver(command: &mut Command, runtime: Runtime) -> &mut Command {
    command.env("OCL_ICD_VENDORS", runtime.vendor_file())
}

pub fn hide_drivers<'a>(command: &'a mut Command, empty_folder: &Path) -> &'a mut Command {
    command.env("OCL_ICD_VENDORS", empty_folder)
}

/// An orphan stays a zombie in a container whose first process reaps none.
pub fn has_ended(process: u32) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat"));
    stat.map_or(true, |stat| stat.contains(") Z "))
}
