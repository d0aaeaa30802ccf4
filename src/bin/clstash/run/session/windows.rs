//! The app's process on Windows, where Khronos's loader is the only one and takes layers itself.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Context;
use clstash::plumbing::child::Family;
use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;
use windows_sys::core::BOOL;

pub const WHY_NOT_LOADED: &str = "it clears its environment, has an OpenCL.dll without layers, or \
    runs as administrator; the loader then takes layers only from the registry, under \
    HKLM\\SOFTWARE\\Khronos\\OpenCL\\Layers";

/// The layer keeps itself loaded.
pub const LAYER_FLAGS: &[&str] = &[];

static WAS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub fn describe_way() -> String {
    "for a loader that takes layers".to_owned()
}

pub fn reach(_: &mut Command, _: &Path, _: &Path) -> anyhow::Result<Vec<PathBuf>> {
    Ok(Vec::new())
}

pub fn attach(_: &std::ffi::OsStr) -> anyhow::Result<ExitCode> {
    anyhow::bail!("on Windows, start the program with `clstash run`")
}

pub fn scratch_folder(_: &clstash::Cache, _: bool) -> anyhow::Result<tempfile::TempDir> {
    let folder = tempfile::Builder::new().prefix("clstash-run-").tempdir();
    folder.context("cannot make a temporary folder; set TMP to one that can be written")
}

/// A process cannot become another user.
pub fn let_anyone_write(_: &Path, _: &Path) -> io::Result<()> {
    Ok(())
}

/// Whether the status is that of an exception, such as an access violation.
pub fn has_crashed(status: ExitStatus) -> bool {
    status.code().is_some_and(|code| code < 0)
}

/// Runs the app to its end, and says whether somebody wanted it stopped. The console tells the
/// app of Ctrl-C too. Ending this process, which nothing can pass on, ends the app with it.
pub fn run(app: &mut Command) -> io::Result<(ExitStatus, bool)> {
    extern "system" fn note(_: u32) -> BOOL {
        WAS_INTERRUPTED.store(true, Ordering::Relaxed);
        true.into()
    }
    // SAFETY: the handler only sets a flag.
    let handle_keys = |is_on: bool| unsafe { SetConsoleCtrlHandler(Some(note), is_on.into()) };
    let family = Family::found();
    handle_keys(true);
    let status = app.status();
    handle_keys(false);
    // What the app has left running is its own affair.
    family.inspect(Family::disband);
    Ok((status?, WAS_INTERRUPTED.load(Ordering::Relaxed)))
}

/// A status has 32 bits here, and an `ExitCode` only 8.
pub fn end_as(status: ExitStatus) -> ExitCode {
    std::process::exit(status.code().unwrap_or(1))
}
