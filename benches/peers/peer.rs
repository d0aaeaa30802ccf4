//! Running the other caches. Each has a small program that starts once and prints its time:
//!
//! ```text
//! PROGRAM FILE FOLDER [KERNEL ITEMS GROUP OUTPUT]    prints "MILLISECONDS loaded|compiled"
//! ```
//!
//! It builds FILE with `-I FOLDER`, perhaps launches KERNEL on a buffer of a `uint` for each item,
//! and writes that to OUTPUT. With `PEER_SEED` naming a file, it answers a miss with that binary.
//! Both peers store what the driver returns straight after the build, so seeding them with that
//! saves minutes of code generation and changes nothing in what they load.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};
use sha2::{Digest, Sha256};

use crate::rig::report::Report;
use crate::rig::{HEAVY_GROUP, HEAVY_ITEMS, Runtime, stem};

/// Each driver's own cache. A peer's process sees one runtime, so all can share a folder.
const DRIVER_CACHES: [&str; 4] = [
    "POCL_CACHE_DIR",
    "MESA_SHADER_CACHE_DIR",
    "CUDA_CACHE_PATH",
    "NEO_CACHE_DIR",
];

pub struct Peer {
    pub name: &'static str,
    command: Vec<OsString>,
    /// The variable that moves its cache.
    home: &'static str,
}

/// One program for one peer on one runtime.
pub struct Case<'a> {
    pub peer: &'a Peer,
    pub runtime: &'a Runtime,
    pub file: &'a Path,
    /// What `clstash bench` made of the program.
    pub report: &'a Report,
    pub keep: &'a Path,
}

pub struct Start {
    pub ms: f64,
    pub compiled: bool,
}

impl Peer {
    pub const BOOST: &str = "Boost.Compute";
    pub const PYOPENCL: &str = "PyOpenCL";

    /// Compiles its program into `keep`, unless one is given or is there and up to date.
    pub fn boost(given: Option<&Path>, keep: &Path) -> anyhow::Result<Self> {
        const SOURCE: &str = "benches/peers/boost_compute.cpp";
        let program = given.map_or(keep.join("boost_compute"), Path::to_owned);
        let changed = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).ok();
        if given.is_none() && changed(&program) <= changed(SOURCE.as_ref()) {
            let mut compiler = Command::new("c++");
            compiler
                .args(["-std=c++17", "-O2", SOURCE, "-o"])
                .arg(&program);
            // With Boost linked in, the program can be copied to a machine that lacks it.
            compiler.args(["-l:libboost_filesystem.a", "-lOpenCL"]);
            succeed(&mut compiler)
                .context("needs g++, ocl-icd-opencl-dev and libboost-filesystem-dev")?;
        }
        Ok(Self {
            name: Self::BOOST,
            command: vec![std::path::absolute(program)?.into()],
            home: "HOME",
        })
    }

    pub fn pyopencl(python: &Path) -> anyhow::Result<Self> {
        succeed(Command::new(python).args(["-c", "import pyopencl"]))
            .context("needs python3-pyopencl")?;
        Ok(Self {
            name: Self::PYOPENCL,
            command: vec![python.into(), "benches/peers/pyopencl_cache.py".into()],
            home: "XDG_CACHE_HOME",
        })
    }
}

impl Case<'_> {
    /// Fills the peer's cache, then the driver's for later runs.
    pub fn prime(&self, may_seed: bool) -> anyhow::Result<()> {
        let (folder, paths) = (
            self.folder()?,
            format!("{:?}", (self.file, &self.peer.command)),
        );
        let mark = folder.join("primed");
        if fs::read_to_string(&mark).is_ok_and(|primed_for| primed_for == paths) {
            return Ok(());
        }
        fs::create_dir_all(folder.join("driver"))?;
        // Without a launch, an entry's binary is the one from straight after the build.
        let seed = (may_seed && !self.launches()).then(|| folder.join("seed"));
        if let Some(seed) = &seed {
            let archive = clstash::Archive::read(fs::File::open(self.entry()?)?)?;
            fs::write(seed, archive.binaries().next().context("no binary")?.1)?;
        }
        self.run(false, seed.as_deref())?;
        self.run(true, None)?;
        Ok(fs::write(mark, paths)?)
    }

    /// One start, with the driver's cache empty or as an earlier start left it.
    pub fn run(&self, is_later: bool, seed: Option<&Path>) -> anyhow::Result<Start> {
        let (folder, peer) = (self.folder()?, self.peer);
        let scratch = tempfile::tempdir_in(&folder)?;
        let (driver, output) = (folder.join("driver"), scratch.path().join("output"));
        let driver = if is_later { &driver } else { scratch.path() };
        let mut command = self.runtime.command(&peer.command[0]);
        command.args(&peer.command[1..]).arg(self.file);
        command.args(self.file.parent()).env(peer.home, &folder);
        command.envs(DRIVER_CACHES.map(|name| (name, driver)));
        command.envs(seed.map(|seed| ("PEER_SEED", seed)));
        if self.launches() {
            let sizes = [HEAVY_ITEMS, HEAVY_GROUP].map(|size| size.to_string());
            command.arg(stem(self.file)).args(sizes).arg(&output);
        }
        let printed = succeed(command.env_remove("PYOPENCL_NO_CACHE"))?;
        if let Some(ours) = &self.report.output_sha256 {
            let theirs = hex::encode(Sha256::digest(fs::read(output)?));
            ensure!(theirs == *ours, "its output differs from a source build's");
        }
        let last = printed.lines().last().and_then(|line| line.split_once(' '));
        let (ms, how) = last.context("it printed no time")?;
        Ok(Start {
            ms: ms.parse()?,
            compiled: how == "compiled",
        })
    }

    fn launches(&self) -> bool {
        self.report.work != "build"
    }

    fn entry(&self) -> anyhow::Result<&Path> {
        self.report.entry.as_deref().context("there is no entry")
    }

    /// Named after clstash's key, which stands for the program's content and the driver.
    fn folder(&self) -> anyhow::Result<PathBuf> {
        let peers = std::path::absolute(self.keep)?.join("peers");
        Ok(peers.join(stem(self.entry()?)).join(self.peer.name))
    }
}

/// What `command` prints, or the last line of its complaint.
fn succeed(command: &mut Command) -> anyhow::Result<String> {
    let output = command.output();
    let output = output.with_context(|| format!("cannot run {:?}", command.get_program()))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    let last = complaint.trim_end().lines().last().unwrap_or_default();
    ensure!(output.status.success(), "{last} ({})", output.status);
    Ok(String::from_utf8(output.stdout)?)
}
