//! Seeing to it that the app's OpenCL loader has layers. The CUDA toolkit's has none, and GPU
//! images put it first; another one on the machine then takes its place.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::search::{Search, paths_in};
use super::vendors;

pub const ADVICE: &str = "ocl-icd 2.3 or later (`apt install ocl-icd-libopencl1`, `dnf install \
                          ocl-icd`)";

/// Apps link the first, and some open the second by name.
const NAMES: [&str; 2] = ["libOpenCL.so.1", "libOpenCL.so"];

pub struct Loader {
    path: PathBuf,
    bytes: Vec<u8>,
}

impl Loader {
    fn read(path: &Path) -> Option<Self> {
        let (path, bytes) = (path.canonicalize().ok()?, std::fs::read(path).ok()?);
        Some(Self { path, bytes })
    }

    /// Loaders have no way to say what they support, but each holds the names that it reads.
    pub fn reads(&self, variable: &str) -> bool {
        memchr::memmem::find(&self.bytes, variable.as_bytes()).is_some()
    }

    fn has_layers(&self) -> bool {
        self.reads("OPENCL_LAYERS")
    }
}

/// The loader without layers that the app would get, if so, and one to take its place.
pub fn replacement(search: &Search) -> anyhow::Result<Option<(Loader, Loader)>> {
    let found = NAMES.map(|name| search.find(name));
    let mut chosen = found
        .iter()
        .filter_map(|paths| Loader::read(paths.first()?));
    let Some(unfit) = chosen.find(|loader| !loader.has_layers()) else {
        return Ok(None);
    };
    anyhow::ensure!(
        unfit.reads("OCL_ICD_") || unfit.reads("OpenCL/vendors"),
        "{} is a driver that takes the loader's place, and has no layers. Name it in a file in \
         /etc/OpenCL/vendors, and have the app use {ADVICE}",
        unfit.path.display()
    );
    let mut all = found.iter().flatten().filter_map(|path| Loader::read(path));
    match all.find(Loader::has_layers) {
        Some(fit) => Ok(Some((unfit, fit))),
        None => anyhow::bail!(
            "the OpenCL loader {} has no layers. Install {ADVICE}, and `clstash run` will use that",
            unfit.path.display()
        ),
    }
}

/// Gives the app a loader with layers, using `scratch`.
pub fn ensure_layers(app: &mut Command, scratch: &Path) -> anyhow::Result<()> {
    let search = Search::new(app.get_program());
    let Some((unfit, fit)) = replacement(&search)? else {
        return Ok(());
    };
    let linked = search.find(NAMES[0]).into_iter().next().unwrap_or_default();
    // A folder of links, because the loader's own folder would shadow other libraries too.
    let links = scratch.join("lib");
    std::fs::create_dir(&links)?;
    for name in NAMES {
        std::os::unix::fs::symlink(&fit.path, links.join(name))?;
    }
    prepend(app, "LD_LIBRARY_PATH", links)?;
    if search.fixed.iter().any(|own| linked.parent() == Some(own)) {
        prepend(app, "LD_PRELOAD", fit.path.clone())?;
    }
    // If only the bare name was unfit, most apps had this loader already, and keep their order.
    let had_it = linked.canonicalize().is_ok_and(|path| path == fit.path);
    vendors::carry_over(app, (&unfit, &fit), &search, !had_it, scratch)?;
    Ok(())
}

fn prepend(app: &mut Command, variable: &str, first: PathBuf) -> anyhow::Result<()> {
    let list = [first].into_iter().chain(paths_in(variable));
    app.env(variable, std::env::join_paths(list)?);
    Ok(())
}
