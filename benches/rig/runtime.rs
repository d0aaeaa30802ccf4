//! The OpenCL runtimes that the benchmarks run on.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, bail};

pub struct Runtime {
    pub name: String,
    /// Holds one vendor file, which names this runtime. Every loader takes a folder.
    vendors: PathBuf,
    /// Intel's runtime needs its own libstdc++, also where a peer would load the system's first.
    preload: Option<PathBuf>,
}

impl Runtime {
    pub fn find(choice: &str, keep: &Path) -> anyhow::Result<Self> {
        let read = |root: &Path, file: &str| {
            let path = root.join("etc/OpenCL/vendors").join(file);
            fs::read_to_string(&path)
                .with_context(|| format!("{choice} is not installed: no {}", path.display()))
        };
        let (name, library) = match choice.split_once('=').ok_or(choice) {
            Ok((name, library)) => (name, library.into()),
            Err(name @ ("pocl" | "rusticl")) => {
                (name, read(Path::new("/"), &format!("{name}.icd"))?)
            }
            Err(name @ "pocl7") => (name, read(&super::fetch(name)?, "pocl.icd")?),
            Err(name @ "intel") => (name, read(&super::fetch(name)?, "intel-ocl-cpu.icd")?),
            Err(name @ "nvidia") => (name, "libnvidia-opencl.so.1\n".into()),
            Err(name) => {
                bail!("there is no runtime {name:?}; name its library, as in {name}=libx.so")
            }
        };
        // Khronos's loader wants the folder's name to end in a slash.
        let vendors = std::path::absolute(keep)?
            .join("vendors")
            .join(name)
            .join("");
        let file = vendors.join("runtime.icd");
        // Another run may be reading it.
        if !fs::read_to_string(&file).is_ok_and(|written| written == library) {
            fs::create_dir_all(&vendors)?;
            fs::write(file, library)?;
        }
        let root = (choice == "intel")
            .then(|| super::fetch(name))
            .transpose()?;
        Ok(Self {
            preload: root.map(|root| root.join("lib/libstdc++.so.6")),
            name: name.into(),
            vendors,
        })
    }

    /// A command that sees this runtime alone.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env("OCL_ICD_VENDORS", &self.vendors);
        command.env_remove("OCL_ICD_FILENAMES");
        command.env_remove("OPENCL_LAYERS");
        command.envs(self.preload.iter().map(|path| ("LD_PRELOAD", path)));
        command.env("RUSTICL_ENABLE", "llvmpipe").env("LP_CL", "1");
        command
    }
}
