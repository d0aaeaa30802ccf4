//! The apps: how each is started, and what is asked of it.

use std::ffi::OsString;
use std::process::Command;

use anyhow::ensure;

use crate::container::Machine;
use crate::rig::fetch;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum App {
    /// darktable's extended.cl, with one more kernel that is launched
    Extended,
    /// CLBlast's SGEMM, from a small C program
    Clblast,
    /// PyOpenCL's arrays, reductions and scan
    Pyopencl,
    /// OpenCV's filters, with its own cache of binaries
    Opencv,
    /// A small network in tinygrad, with its own cache of binaries
    Tinygrad,
    /// hashcat, on the MD5 of a five-letter word
    Hashcat,
    /// darktable's 36 programs, built in one process
    Darktable,
    /// A box of water in OpenMM
    Openmm,
    /// darktable-cli, which exports a picture and has its own cache of binaries
    DarktableCli,
    /// A SYCL program, on Intel's runtime
    Sycl,
}

/// Of "stash".
const MD5: &str = "5bb2990fc95ada8c7bbb0e6f3036e6b3";

impl App {
    pub fn title(self) -> &'static str {
        match self {
            Self::Extended => "extended.cl",
            Self::Clblast => "CLBlast SGEMM",
            Self::Pyopencl => "PyOpenCL",
            Self::Opencv => "OpenCV",
            Self::Tinygrad => "tinygrad",
            Self::Hashcat => "hashcat MD5",
            Self::Darktable => "darktable's programs",
            Self::Openmm => "OpenMM",
            Self::DarktableCli => "darktable-cli",
            Self::Sycl => "SYCL",
        }
    }

    pub fn runs_on(self, runtime: &str) -> bool {
        self != Self::Sycl || runtime == "intel"
    }

    /// How many times faster than a cold start a later one has to be, on PoCL.
    pub fn least_gain(self) -> Option<f64> {
        match self {
            Self::Clblast => Some(80.0),
            Self::Pyopencl | Self::Hashcat => Some(10.0),
            _ => None,
        }
    }

    pub fn command(self, machine: &Machine) -> anyhow::Result<Vec<OsString>> {
        let python = |script: &str| {
            let usual = || anyhow::Ok(fetch("python-apps")?.join("bin/python"));
            let python = machine.python.clone().map_or_else(usual, Ok)?;
            anyhow::Ok(vec![python.into(), format!("benches/apps/{script}").into()])
        };
        Ok(match self {
            Self::Extended => darktable(machine, "extended")?,
            Self::Clblast => vec![machine.compile(&["sgemm.c"], &["-lclblast"])?],
            Self::Pyopencl => python("arrays.py")?,
            Self::Opencv => python("filters.py")?,
            Self::Tinygrad => python("network.py")?,
            Self::Darktable => vec![
                machine.compile(&["darktable.c"], &[])?,
                fetch("darktable")?.into(),
            ],
            Self::Openmm => python("molecules.py")?,
            Self::DarktableCli => {
                let mut devices = machine.runtime.command(&machine.clstash);
                let listed = devices.args(["devices", "--json"]).output()?.stdout;
                let first = listed.split(|byte| *byte == b'\n').next();
                let device: serde_json::Value = serde_json::from_slice(first.unwrap_or_default())?;
                let name = device["name"].as_str().unwrap_or_default();
                vec!["benches/apps/develop.sh".into(), name.into()]
            }
            Self::Sycl => {
                let (toolkit, program) = (fetch("sycl")?, machine.folder.join("sycl"));
                let mut icpx = Command::new(toolkit.join("bin/icpx"));
                icpx.arg(format!("-Wl,-rpath,{}/lib", toolkit.display()));
                icpx.args(["-fsycl", "tests/layer/apps/sycl.cpp", "-o"]);
                ensure!(icpx.arg(&program).status()?.success(), "cannot compile it");
                vec![program.into(), "7".into()]
            }
            Self::Hashcat => {
                let line = format!("hashcat --quiet --potfile-disable -m 0 -a 3 {MD5} ?l?l?l?l?l");
                line.split(' ').map(OsString::from).collect()
            }
        })
    }

    /// The same with a cache of plain binaries, if a target needs that.
    pub fn plain_command(self, machine: &Machine) -> anyhow::Result<Option<Vec<OsString>>> {
        let build = || {
            Ok(vec![machine.compile(
                &["sgemm.c", "plain.c"],
                &["-lclblast", "-ldl"],
            )?])
        };
        (self == Self::Clblast).then(build).transpose()
    }
}

/// `program.c` on one of darktable's programs.
pub fn darktable(machine: &Machine, name: &str) -> anyhow::Result<Vec<OsString>> {
    let program = machine.compile(&["program.c"], &[])?;
    Ok(vec![
        program,
        fetch("darktable")?.into(),
        format!("{name}.cl").into(),
    ])
}
