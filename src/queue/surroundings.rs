//! What a worker must share with an app in order to get the app's driver and the app's code.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;

use serde::{Deserialize, Serialize};

use crate::driver::{self, Driver};
use crate::entry::Entry;
use crate::event::run_folder;
use crate::host::{self, environment};

/// How the names begin of the variables that choose a loader, its drivers and their libraries.
const LOADER_PREFIXES: &[&str] = &["OCL_ICD_", "OPENCL_", "LD_", "DYLD_"];
/// With these, a driver finds its linker, its headers and its cache.
const FOLDER_VARIABLES: &[&str] = &["PATH", "CPATH", "C_INCLUDE_PATH", "HOME", "XDG_CACHE_HOME"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Surroundings {
    /// Only those that a driver or a loader reads, since a job may lie in the cache folder.
    variables: Vec<(OsString, OsString)>,
    /// Where relative paths in those variables start.
    working_dir: OsString,
    /// The CPUs that the app may use. Some drivers make other code for another number of them.
    pub cpus: Vec<usize>,
    /// The folder of the `clstash run` that the worker reports to.
    pub run: Option<OsString>,
    /// Whether the worker uses the app's own driver cache, in place of an empty one.
    pub shares_driver_cache: bool,
    /// Whether the worker runs at the lowest priority.
    pub yields_cpu: bool,
}

impl Surroundings {
    /// Those of this process, for a job on `driver`, or on any known driver.
    pub fn here(driver: Option<&Driver>) -> Self {
        let mut variables = environment::all();
        variables.retain(|(name, _)| {
            let is_read = |own: &Driver| name.to_str().is_some_and(|name| own.reads_variable(name));
            is_carried(name) || driver.is_some_and(is_read)
        });
        for (_, list) in variables
            .iter_mut()
            .filter(|(name, _)| name == "OPENCL_LAYERS")
        {
            *list = layers_for_worker(list);
        }
        variables.sort();
        Self {
            variables,
            working_dir: std::env::current_dir().unwrap_or_default().into(),
            cpus: host::allowed_cpus(),
            run: run_folder::current().map(Into::into),
            ..Self::default()
        }
    }

    /// Sets the variables that went into the key of `entry`. If `is_exact`, no other variable that
    /// goes into keys stays set; otherwise those that are set already win.
    ///
    /// Entries come from other machines, so one may set a driver's variables and nothing else.
    pub fn with_variables_of(mut self, entry: &Entry, is_exact: bool) -> Self {
        let is_signed = |name: &str| driver::all().any(|own| (own.variables.is_signed)(name));
        if is_exact {
            // The entry has only the digest of a private one, so this process must supply it.
            let is_private = |name: &str| {
                entry
                    .signature
                    .fields()
                    .any(|own| own.tag == "private" && own.subject == name)
            };
            let is_dropped = |name: &str| is_signed(name) && !is_private(name);
            (self.variables).retain(|(name, _)| !name.to_str().is_some_and(is_dropped));
        }
        for (name, value) in entry.signature.variables() {
            if is_signed(&name) && self.variables.iter().all(|(own, _)| *own != *name) {
                self.variables.push((name.into(), value.into()));
            }
        }
        self
    }

    /// Has the loader show only the driver in `library`, as ocl-icd and Khronos's loader take it.
    pub fn with_driver(mut self, library: &str) -> Self {
        for name in ["OCL_ICD_VENDORS", "OCL_ICD_FILENAMES"] {
            self.variables.retain(|(own, _)| own != name);
            self.variables.push((name.into(), library.into()));
        }
        self
    }

    /// Has `worker` start in these surroundings, with the empty folder `cache` for every driver.
    pub(super) fn apply(&self, worker: &mut Command, cache: &Path) {
        let inherited = environment::all().into_iter().map(|(name, _)| name);
        for name in inherited.filter(|name| is_carried(name) || name == run_folder::VARIABLE) {
            worker.env_remove(name);
        }
        worker.envs(self.variables.iter().cloned());
        // A folder with no layers in it keeps the system's away.
        worker.env("OPENCL_LAYER_PATH", cache);
        worker.envs(self.run.iter().map(|run| (run_folder::VARIABLE, run)));
        // Looking at `.` inside the folder also checks that it may be entered.
        if Path::new(&self.working_dir).join(".").is_dir() && !self.working_dir.is_empty() {
            worker.current_dir(&self.working_dir);
        }
        for driver in driver::all().filter(|_| !self.shares_driver_cache) {
            worker.envs(driver.cache.variable.map(|name| (name, cache)));
            driver.code.prepare_worker(worker);
        }
    }
}

/// Those beneath ours that say that they change no program. What the layers above ours did is in
/// the recipe already, and a worker would bypass the cache beneath any other.
fn layers_for_worker(list: &OsStr) -> OsString {
    let is_ours = |path: &Path| {
        path.file_name()
            .is_some_and(|name| name.to_string_lossy().contains("clstash_layer"))
    };
    let beneath = std::env::split_paths(list).take_while(|path| !is_ours(path));
    let harmless = beneath.filter(|path| crate::opencl::is_harmless_layer(path));
    std::env::join_paths(harmless).unwrap_or_default()
}

fn is_carried(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    let is_read = |own: &Driver| own.reads_variable(&name) || own.cache.variable == Some(&name);
    LOADER_PREFIXES.iter().any(|start| name.starts_with(start))
        || FOLDER_VARIABLES
            .iter()
            .any(|own| own.eq_ignore_ascii_case(&name))
        || driver::all().any(is_read)
}
