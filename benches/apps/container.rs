//! A home, a driver's cache and a cache of clstash's, each of which can be emptied.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Instant, UNIX_EPOCH};

use anyhow::{Context, ensure};
use tempfile::TempDir;

use crate::rig::Runtime;

pub struct Machine {
    pub runtime: Runtime,
    pub clstash: PathBuf,
    pub python: Option<PathBuf>,
    /// For programs that have to be compiled first.
    pub folder: PathBuf,
}

impl Machine {
    /// Compiles C files of this benchmark.
    pub fn compile(&self, sources: &[&str], libraries: &[&str]) -> anyhow::Result<OsString> {
        let program = self.folder.join(sources.concat().replace(".c", "-"));
        let mut cc = Command::new("cc");
        cc.args(sources.iter().map(|name| format!("benches/apps/{name}")));
        cc.args(libraries)
            .args(["-O2", "-lOpenCL", "-o"])
            .arg(&program);
        let is_built = program.exists() || cc.status().context("cannot run cc")?.success();
        ensure!(
            is_built,
            "cannot compile it; run `scripts/install-packages bench`"
        );
        Ok(program.into())
    }
}

pub struct Container<'a> {
    machine: &'a Machine,
    root: TempDir,
    /// Whether apps start under `clstash run`.
    cached: bool,
}

pub struct Ended {
    pub milliseconds: f64,
    pub stdout: String,
    pub stderr: String,
}

impl<'a> Container<'a> {
    pub fn new(machine: &'a Machine, cached: bool) -> anyhow::Result<Self> {
        let root = tempfile::tempdir_in(&machine.folder)?;
        let container = Self {
            machine,
            root,
            cached,
        };
        ["home", "driver"]
            .into_iter()
            .try_for_each(|part| container.empty(part))?;
        Ok(container)
    }

    /// `part` is `home`, which holds the app's own cache, or `driver`.
    pub fn empty(&self, part: &str) -> anyhow::Result<()> {
        let _ = fs::remove_dir_all(self.path(part));
        Ok(fs::create_dir(self.path(part))?)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn run(&self, app: &[OsString]) -> anyhow::Result<Ended> {
        self.time(&mut self.command(app))
    }

    /// Runs `app` with the driver's cache empty, and counts the compiles by the driver's own
    /// evidence: the log of Debian's PoCL, or the files that others write. Restored files are dated 1970.
    pub fn count_compiles(&self, app: &[OsString]) -> anyhow::Result<usize> {
        self.empty("driver")?;
        let ended = self.time(self.command(app).env("POCL_DEBUG", "general"))?;
        Ok(match self.machine.runtime.name == "pocl" {
            true => ended.stderr.matches("Linking final module").count(),
            false => new_files(&self.path("driver")),
        })
    }

    pub fn command(&self, app: &[OsString]) -> Command {
        let Machine {
            runtime, clstash, ..
        } = self.machine;
        let mut command = runtime.command(if self.cached {
            clstash.as_os_str()
        } else {
            &app[0]
        });
        if self.cached {
            command.args(["run", "--json", "--"]).arg(&app[0]);
        }
        command
            .args(&app[1..])
            .env("CLSTASH_DIR", self.path("cache"));
        let layer = clstash.with_file_name("deps/libclstash_layer.so");
        command.envs(layer.exists().then_some(("CLSTASH_LAYER", layer)));
        for name in [
            "HOME",
            "XDG_CACHE_HOME",
            "XDG_CONFIG_HOME",
            "XDG_DATA_HOME",
            "PLAIN_BINARIES",
        ] {
            command.env(name, self.path("home"));
        }
        for name in ["POCL_CACHE_DIR", "CUDA_CACHE_PATH", "MESA_SHADER_CACHE_DIR"] {
            command.env(name, self.path("driver"));
        }
        // tinygrad would pick another backend.
        command.env("DEV", "CL");
        // OpenCV takes a CPU only if told to.
        let device = if runtime.name == "nvidia" {
            ":GPU:"
        } else {
            ":CPU:"
        };
        command
            .env("OPENCV_OPENCL_DEVICE", device)
            .env_remove("PYOPENCL_NO_CACHE");
        command
    }

    pub fn time(&self, command: &mut Command) -> anyhow::Result<Ended> {
        let started = Instant::now();
        let output = command.output()?;
        let ended = Ended {
            milliseconds: started.elapsed().as_secs_f64() * 1e3,
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        };
        ensure!(output.status.success(), "it failed:\n{}", ended.stderr);
        Ok(ended)
    }
}

fn new_files(folder: &Path) -> usize {
    let is_code = |child: &fs::DirEntry| {
        let name = child.file_name().to_string_lossy().into_owned();
        name.ends_with(".so") || name.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    let count = |child: fs::DirEntry| match child.metadata() {
        Ok(own) if own.is_dir() => new_files(&child.path()),
        Ok(own) => usize::from(is_code(&child) && own.modified().ok() != Some(UNIX_EPOCH)),
        Err(_) => 0,
    };
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(count)
        .sum()
}
