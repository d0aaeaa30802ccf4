//! The caches that are compared. Each has a small program that starts once and prints its time:
//!
//! ```text
//! PROGRAM FILE[:FILE...] FOLDER [KERNEL ITEMS GROUP OUTPUT]    prints "MILLISECONDS loaded|compiled"
//! ```
//!
//! It builds each FILE with `-I FOLDER`. Given one file, it may create KERNEL, launch it on a buffer
//! of a `uint` for each item, and write that to OUTPUT. The clock runs from reading the first file
//! to the end of the launch. The context, the queue and the buffer are made before.
//!
//! With `PEER_SEEDS` naming the folder of plain binaries, PyOpenCL's and Boost.Compute's answer a
//! miss from there. Both store what the driver returns straight after the build, so this saves
//! minutes of code generation and changes nothing in what they load.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, ensure};
use clstash::plumbing::pool;

use crate::rig::{HEAVY_GROUP, HEAVY_ITEMS, Runtime, UPGRADE, stem};
use crate::start;

pub const DRIVER: &str = "the driver alone";
pub const PLAIN: &str = "a plain binary";
pub const PYOPENCL: &str = "PyOpenCL";
pub const BOOST: &str = "Boost.Compute";
pub const CLSTASH: &str = "clstash";

/// Each driver's own cache. A contender's process sees one runtime, so all can share a folder.
const DRIVER_CACHES: [&str; 4] = [
    "POCL_CACHE_DIR",
    "MESA_SHADER_CACHE_DIR",
    "CUDA_CACHE_PATH",
    "NEO_CACHE_DIR",
];

pub struct Contender {
    pub name: &'static str,
    command: Vec<OsString>,
    /// The variable that moves its cache.
    home: &'static str,
}

/// What a start finds.
#[derive(Clone, Copy, PartialEq)]
pub enum State {
    /// No cache holds anything.
    First,
    /// The contender's cache is primed, and the driver's is empty, as in a fresh container.
    Empty,
    /// Both are as earlier starts left them.
    Filled,
    /// The contender has run once, on another driver.
    Upgraded,
}

impl State {
    pub fn is_cold(self) -> bool {
        matches!(self, Self::First | Self::Upgraded)
    }
}

/// The programs of one process on one runtime.
#[derive(Clone)]
pub struct Case<'a> {
    pub runtime: &'a Runtime,
    pub files: Vec<PathBuf>,
    pub has_one_core: bool,
    /// The `clstash` command, which the library finds on the `PATH`.
    pub command: &'a Path,
    pub launches: bool,
    /// Holds a folder for each contender's primed caches.
    pub folder: PathBuf,
}

pub struct Start {
    /// Of the whole process for a cold start; else as the contender's own clock has it.
    pub ms: f64,
    pub compiled: bool,
    /// What the kernel wrote, if one was launched.
    pub output: Vec<u8>,
}

impl Contender {
    /// One of those in `start.rs`.
    pub fn own(name: &'static str, way: &str, home: &'static str) -> anyhow::Result<Self> {
        let command = vec![
            std::env::current_exe()?.into(),
            start::COMMAND.into(),
            way.into(),
        ];
        Ok(Self {
            name,
            command,
            home,
        })
    }

    /// Compiles its program into `keep`, unless one is given or is there and up to date.
    pub fn boost(given: Option<&Path>, keep: &Path) -> anyhow::Result<Self> {
        const SOURCE: &str = "benches/peers/boost_compute.cpp";
        let program = given.map_or(keep.join("boost_compute"), Path::to_owned);
        if given.is_none() && changed(&program) <= changed(SOURCE.as_ref()) {
            let mut compiler = Command::new("c++");
            compiler
                .args(["-std=c++17", "-O2", SOURCE, "-o"])
                .arg(&program);
            // With Boost linked in, the program can be copied to a machine that lacks it.
            compiler.args(["-l:libboost_filesystem.a", "-lOpenCL"]);
            succeed(&mut compiler).context(
                "Boost.Compute needs g++, ocl-icd-opencl-dev and libboost-filesystem-dev",
            )?;
        }
        Ok(Self {
            name: BOOST,
            command: vec![std::path::absolute(program)?.into()],
            home: "HOME",
        })
    }

    pub fn pyopencl(python: &Path) -> anyhow::Result<Self> {
        succeed(Command::new(python).args(["-c", "import pyopencl"]))
            .context("PyOpenCL needs python3-pyopencl")?;
        Ok(Self {
            name: PYOPENCL,
            command: vec![python.into(), "benches/peers/pyopencl_cache.py".into()],
            home: "XDG_CACHE_HOME",
        })
    }

    /// Fills its cache, then the driver's. [`PLAIN`] goes first, since its binaries are the seeds.
    pub fn prime(&self, case: &Case, jobs: usize, may_seed: bool) -> anyhow::Result<()> {
        let (home, seeds) = (case.folder.join(self.name), case.folder.join(PLAIN));
        // Another build of clstash may store something else.
        let build = (self.name == CLSTASH).then(|| changed(self.command[0].as_ref()));
        let (mark, build) = (home.join("primed"), format!("{build:?}"));
        if fs::read_to_string(&mark).is_ok_and(|primed_by| primed_by == build) {
            return Ok(());
        }
        let _ = fs::remove_dir_all(&home);
        fs::create_dir_all(home.join("driver"))?;
        if self.name != DRIVER {
            let seeds = may_seed.then_some(("PEER_SEEDS", seeds.as_os_str()));
            let later = (case.launches).then_some(("CLSTASH_FINISH", "later".as_ref()));
            pool::try_map(jobs.try_into().ok(), case.files.clone(), |file| {
                let one = Case {
                    files: vec![file],
                    ..case.clone()
                };
                self.start(&one, State::Empty, seeds.into_iter().chain(later))
            })?;
        }
        if self.name == CLSTASH {
            // As a deployment would. Only on Mesa is anything left for it.
            let mut finish = case.runtime.command(case.command);
            finish.arg("finish").env(self.home, &home);
            succeed(finish.envs(DRIVER_CACHES.map(|name| (name, home.join("driver")))))?;
        }
        self.start(case, State::Filled, [])?;
        Ok(fs::write(mark, build)?)
    }

    pub fn start<'a>(
        &self,
        case: &Case,
        state: State,
        variables: impl IntoIterator<Item = (&'a str, &'a OsStr)>,
    ) -> anyhow::Result<Start> {
        let (scratch, kept) = (
            tempfile::tempdir_in(&case.folder)?,
            case.folder.join(self.name),
        );
        let is_cold = state.is_cold();
        let home = if is_cold { scratch.path() } else { &kept };
        let driver = if state == State::Filled {
            &kept
        } else {
            scratch.path()
        }
        .join("driver");
        fs::create_dir_all(&driver)?;
        let pinned = ["taskset", "-c", "0"].map(OsString::from);
        let pinned = pinned.iter().filter(|_| case.has_one_core);
        let words = Vec::from_iter(pinned.chain(&self.command));
        let mut command = case.runtime.command(words[0]);
        command.args(&words[1..]);
        command.arg(std::env::join_paths(&case.files)?);
        command.args(case.files[0].parent()).env(self.home, home);
        command.env(start::PLAIN_FOLDER, home);
        command.envs(DRIVER_CACHES.map(|name| (name, &driver)));
        command.envs(variables);
        let output = scratch.path().join("output");
        if case.launches {
            let sizes = [HEAVY_ITEMS, HEAVY_GROUP].map(|size| size.to_string());
            command.arg(stem(&case.files[0])).args(sizes).arg(&output);
        }
        let usual = std::env::var_os("PATH").unwrap_or_default();
        let folders = case.command.parent().map(PathBuf::from).into_iter();
        command.env(
            "PATH",
            std::env::join_paths(folders.chain(std::env::split_paths(&usual)))?,
        );
        if state == State::Upgraded {
            succeed(&mut command)?;
            fs::remove_dir_all(&driver)?;
            fs::create_dir(&driver)?;
            command.envs(UPGRADE.map(|name| (name, "0")));
        }
        let started = Instant::now();
        let printed = succeed(command.env_remove("PYOPENCL_NO_CACHE"))?;
        let whole = started.elapsed().as_secs_f64() * 1e3;
        let last = printed.lines().last().and_then(|line| line.split_once(' '));
        let (ms, how) = last.context("it printed no time")?;
        Ok(Start {
            ms: if is_cold { whole } else { ms.parse()? },
            compiled: how == "compiled",
            output: if case.launches {
                fs::read(output)?
            } else {
                Vec::new()
            },
        })
    }
}

/// The driver and the device that the contenders get.
pub fn describe(runtime: &Runtime) -> anyhow::Result<String> {
    let mut command = runtime.command(std::env::current_exe()?);
    Ok(succeed(command.args([start::COMMAND, "describe"]))?
        .trim()
        .into())
}

fn changed(path: &Path) -> Option<std::time::SystemTime> {
    fs::metadata(path).and_then(|file| file.modified()).ok()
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
