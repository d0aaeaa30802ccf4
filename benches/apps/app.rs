//! The apps, all from Debian's packages: how each is started, and what is asked of it.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, ensure};

use crate::rig::report::Kind;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum App {
    /// CLBlast's SGEMM, from a small C program
    Clblast,
    /// PyOpenCL's arrays, reductions and scan
    Pyopencl,
    /// hashcat, on the MD5 of a five-letter word
    Hashcat,
}

/// Of "stash".
const MD5: &str = "5bb2990fc95ada8c7bbb0e6f3036e6b3";

impl App {
    pub fn title(self) -> &'static str {
        match self {
            Self::Clblast => "CLBlast SGEMM",
            Self::Pyopencl => "PyOpenCL",
            Self::Hashcat => "hashcat MD5",
        }
    }

    /// How many times faster than each kind of start a hit has to be.
    pub fn targets(self) -> &'static [(Kind, f64)] {
        match self {
            Self::Clblast => &[
                (Kind::Cold, 80.0),
                (Kind::Plain, 10.0),
                (Kind::DriverWarm, 1.0),
            ],
            Self::Pyopencl | Self::Hashcat => &[(Kind::Cold, 10.0)],
        }
    }

    /// Its command line. What has to be compiled first goes in `folder`.
    pub fn command(self, folder: &Path) -> anyhow::Result<Vec<OsString>> {
        let words = |line: &str| line.split(' ').map(OsString::from).collect();
        Ok(match self {
            Self::Clblast => compile(&folder.join("sgemm"), &["sgemm.c"])?,
            // Debian's packages are for Debian's Python.
            Self::Pyopencl => words("/usr/bin/python3 benches/apps/arrays.py"),
            Self::Hashcat => words(&format!("hashcat --quiet -m 0 -a 3 {MD5} ?l?l?l?l?l")),
        })
    }

    /// The same with a cache of plain binaries, if a target needs that.
    pub fn plain_command(self, folder: &Path) -> anyhow::Result<Option<Vec<OsString>>> {
        let build = || compile(&folder.join("sgemm-plain"), &["sgemm.c", "plain.c"]);
        (self == Self::Clblast).then(build).transpose()
    }
}

fn compile(program: &Path, sources: &[&str]) -> anyhow::Result<Vec<OsString>> {
    let status = Command::new("cc")
        .args(sources.iter().map(|name| format!("benches/apps/{name}")))
        .args(["-O2", "-lclblast", "-lOpenCL", "-ldl", "-o"])
        .arg(program)
        .status()
        .context("cannot run cc")?;
    ensure!(
        status.success(),
        "cannot compile it; run `scripts/install-packages bench`"
    );
    Ok(vec![program.into()])
}
