//! `clstash attach`: what a running process must do to be as one that `run` had started. The
//! Python package asks this, so that the choice of way is made in one place.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::process::{Command, ExitCode};

use clstash::{Cache, LogLevel, Mode};

use super::{loader, scratch};
use crate::output;
use crate::run::session::layer;

/// Prints steps, each ended by a NUL: `set NAME=VALUE`, `load FILE` and `remove-at-exit FOLDER`.
pub fn attach(executable: &OsStr) -> anyhow::Result<ExitCode> {
    // The layer warns of a wrong setting itself.
    let cache = Cache::builder().log(LogLevel::Off).build();
    if cache.mode() == Mode::Off {
        return Ok(ExitCode::SUCCESS);
    }
    let (mut app, layer) = (Command::new(executable), layer::find()?);
    layer::add(&mut app, &layer)?;
    let mut steps = Vec::new();
    let mut step = |parts: &[&[u8]]| steps.extend(parts.concat().into_iter().chain([0]));
    let mut write_files = || {
        let folder = scratch::folder(&cache, false)?;
        let folder = folder.keep();
        step(&[b"remove-at-exit ", folder.as_os_str().as_bytes()]);
        for file in loader::reach(&mut app, &layer, &folder)? {
            step(&[b"load ", file.as_os_str().as_bytes()]);
        }
        anyhow::Ok(())
    };
    if let Err(error) = write_files() {
        output::warning(format_args!("{error:#}"));
    }
    for (name, value) in app.get_envs() {
        let value = value.unwrap_or_default();
        step(&[b"set ", name.as_bytes(), b"=", value.as_bytes()]);
    }
    std::io::stdout().write_all(&steps)?;
    Ok(ExitCode::SUCCESS)
}
