//! The cache as an app holds it.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use opencl3::context::Context;
use opencl3::types::cl_context;

use super::{CacheBuilder, Kernel, ProgramBuilder};
use crate::common::error::{Error, ErrorKind, Result};
use crate::engine::{Counters, Engine};
use crate::opencl::{self, Api};
use crate::store::settings::{Mode, Setting};

/// A cache of OpenCL programs. It is cheap to clone, and may be shared between threads.
#[derive(Clone)]
pub struct Cache {
    pub(crate) engine: Arc<Engine>,
}

/// # Safety
/// As [`opencl::Context::retain`], for the system's loader.
unsafe fn retain(context: cl_context) -> Result<opencl::Context> {
    // SAFETY: the caller vouches for the handle.
    Api::loader().and_then(|api| unsafe { opencl::Context::retain(api, context) })
}

impl Cache {
    /// The user's cache, as the `CLSTASH_` variables and the config file set it up.
    ///
    /// It cannot fail. A wrong setting or an unusable folder gives one warning, and builds go on.
    pub fn new() -> Self {
        Self::builder().build()
    }

    /// A cache with settings of the app's own.
    pub fn builder() -> CacheBuilder {
        CacheBuilder::default()
    }

    /// Starts a program for the devices of `context`.
    pub fn program(&self, context: &Context) -> ProgramBuilder {
        // SAFETY: an opencl3 context holds a reference to a live context of the loader's.
        let held = unsafe { retain(context.get()) };
        let devices = context
            .devices()
            .iter()
            .copied()
            .map(opencl::Device::from_raw);
        let held = held.map(|held| Arc::new(held.knowing_only(devices)));
        ProgramBuilder::new(self.engine.clone(), held)
    }

    /// Starts a program on the context of another binding, such as `ocl`'s `Context::as_ptr`.
    /// The program takes a reference of its own. [`Program::as_raw`](crate::Program::as_raw)
    /// is the way back.
    ///
    /// # Safety
    /// `context` is a live `cl_context` from the system's OpenCL loader, and every device that
    /// is later given to the builder or to the program's kernels is a live `cl_device_id`.
    pub unsafe fn program_from_raw(&self, context: cl_context) -> ProgramBuilder {
        // SAFETY: the caller vouches for the handle.
        let context = unsafe { retain(context) };
        ProgramBuilder::new(self.engine.clone(), context.map(Arc::new))
    }

    /// Builds the file `NAME.cl`, and gives its kernel `NAME`.
    ///
    /// # Errors
    /// As [`ProgramBuilder::build`], or if the file has no kernel of its own name.
    pub fn kernel_from_file(&self, context: &Context, path: impl AsRef<Path>) -> Result<Kernel> {
        let path = path.as_ref();
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        self.program(context)
            .source_file(path)
            .build()?
            .kernel(&name)
    }

    /// The writable folder, if there is one. It may not exist yet.
    pub fn dir(&self) -> Option<&Path> {
        Some(self.engine.tiers.local()?.root())
    }

    /// Whether it is read and written.
    pub fn mode(&self) -> Mode {
        self.engine.settings.mode
    }

    /// Every setting, with its value and where that came from.
    pub fn settings(&self) -> Vec<Setting> {
        self.engine.settings.describe()
    }

    /// The hits, misses and bypasses of this cache and its clones, in this process.
    pub fn counters(&self) -> Counters {
        self.engine.ledger.counters()
    }
}

impl CacheBuilder {
    /// The cache. A wrong setting is passed over, with a warning.
    pub fn build(self) -> Cache {
        let (cache, problems) = self.resolve();
        for problem in problems {
            cache
                .engine
                .reporter
                .warn(&problem, format_args!("{problem} (ignored)"));
        }
        cache
    }

    /// The cache, for a caller that would rather stop at a wrong setting.
    ///
    /// # Errors
    /// [`ErrorKind::Setting`], naming each wrong setting and where it was made.
    pub fn try_build(self) -> Result<Cache> {
        match self.resolve() {
            (cache, problems) if problems.is_empty() => Ok(cache),
            (_, problems) => Err(Error::new(ErrorKind::Setting, problems.join("\n"))),
        }
    }

    pub(crate) fn resolve(self) -> (Cache, Vec<String>) {
        let (settings, problems) = self.into_settings();
        let engine = Engine::new(settings);
        (Cache { engine }, problems)
    }
}

impl Default for Cache {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Cache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cache")
            .field("dir", &self.dir())
            .finish_non_exhaustive()
    }
}
