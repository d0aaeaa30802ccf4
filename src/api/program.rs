//! A built program.

use std::fmt;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use opencl3::types::{cl_context, cl_device_id, cl_program};

use super::Include;
use crate::common::digest::Key;
use crate::common::error::{BuildLog, Result};
use crate::common::outcome::Outcome;
use crate::engine::{self, BuildResult, BuiltProgram, Part, Request};
use crate::entry::{Archive, EntryState};
use crate::recipe::kernel_info::KernelInfo;
use crate::recipe::options;

/// A built program. It answers every question the same after a hit as after a compile.
///
/// What the driver compiles at its launches is added to its entry within two seconds, and when
/// the last of the program, its clones and its kernels is dropped. The drop compiles nothing,
/// unless it has [shapes](crate::ProgramBuilder::shape) to [make](crate::Finishing).
#[derive(Clone)]
pub struct Program {
    pub(super) built: Arc<BuiltProgram>,
    /// This request. `built` may have been made for an earlier one, with other paths.
    request: Arc<Request>,
    outcome: Outcome,
    build_time: Duration,
    finish_time: Duration,
}

impl Program {
    pub(super) fn new(build: BuildResult) -> Self {
        let BuildResult {
            built,
            request,
            outcome,
            build_time,
            finish_time,
            ..
        } = build;
        Self {
            built,
            request,
            outcome,
            build_time,
            finish_time,
        }
    }

    /// Whether it came from the cache, and if not, why.
    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }

    /// The kernels' names.
    ///
    /// # Errors
    /// As [`kernel_info`](Self::kernel_info).
    pub fn kernel_names(&self) -> Result<Vec<&str>> {
        let kernels = self.built.kernels()?.iter();
        Ok(kernels.map(|kernel| kernel.name.as_str()).collect())
    }

    /// Each kernel's name, attributes and arguments, as the source build gave them.
    ///
    /// # Errors
    /// If nothing is stored, so that the driver has to be asked, and it fails.
    pub fn kernel_info(&self) -> Result<&[KernelInfo]> {
        self.built.described_kernels()
    }

    /// Its name in logs and listings.
    pub fn name(&self) -> &str {
        &self.request.name
    }

    /// The text that was compiled. `None` for a link, a module, or binaries without a source.
    pub fn source(&self) -> Option<&[u8]> {
        self.request.recipe.source()
    }

    /// The options, in one spelling: `-DN=4 -I kernels -cl-mad-enable`.
    pub fn options(&self) -> String {
        options::join(&self.request.recipe.options)
    }

    /// What the compiler said for each device when the source was built, warnings included.
    pub fn logs(&self) -> Vec<BuildLog> {
        self.built.logs()
    }

    /// The headers that its directives lead to, with their content.
    pub fn includes(&self) -> Vec<Include> {
        let list = |includes: &crate::key::includes::Includes| {
            includes.headers().iter().map(Include::of).collect()
        };
        match &self.built.keyed {
            Some(signed) => list(&signed.includes),
            None => list(&engine::scan(
                &self.request.recipe,
                &self.request.target,
                None,
            )),
        }
    }

    /// The driver's binary for each of [`devices`](Self::devices), which works without clstash.
    /// On PoCL this compiles every kernel, the first time that it is asked of an entry.
    ///
    /// # Errors
    /// If the driver gives none.
    pub fn binaries(&self) -> Result<Vec<Vec<u8>>> {
        self.built.binaries()
    }

    /// Writes its source and binaries in JavaCL's format, with nothing of ours added.
    ///
    /// ```
    /// # use clstash::opencl3::context::Context;
    /// # let folder = tempfile::tempdir()?;
    /// # let cache = clstash::Cache::builder().dir(folder.path()).build();
    /// # let context = Context::from_device(&clstash::DeviceSelector::default().select()?[0].device())?;
    /// let program = cache.program(&context).source("kernel void one(global int *v) { *v = 1; }").build()?;
    /// let mut bytes = Vec::new();
    /// program.store(&mut bytes)?;
    ///
    /// let archive = clstash::Archive::read(bytes.as_slice())?;
    /// let loaded = cache.program(&context).load(&archive)?;
    /// assert_eq!(loaded.source(), program.source());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As [`binaries`](Self::binaries), or if `output` fails.
    pub fn store(&self, output: impl Write) -> Result<()> {
        let names = self
            .request
            .target
            .each()
            .map(|(_, kind)| kind.archive_name());
        Archive::new(self.source(), names.zip(self.binaries()?).collect()).write(output)
    }

    /// The devices that it was built for.
    pub fn devices(&self) -> Vec<cl_device_id> {
        self.request
            .target
            .devices
            .iter()
            .map(|device| device.raw())
            .collect()
    }

    /// Its context, which stays alive as long as the program does.
    pub fn context(&self) -> cl_context {
        self.request.target.context.raw()
    }

    /// The driver's program, for other bindings and for calls that are not wrapped here.
    ///
    /// It is borrowed: retain it to keep it, and do not build it again. The driver may
    /// know it as a binary, so ask this type for its source, options, logs and kernel info.
    /// Launches through it add to the entry too, even after this `Program` is dropped.
    pub fn as_raw(&self) -> cl_program {
        self.built
            .loaded()
            .map_or(std::ptr::null_mut(), |handle| handle.raw())
    }

    /// The driver's program, with a reference for the caller to release or to hand to another
    /// binding. Its entry still gains the code of later launches.
    ///
    /// # Errors
    /// If the driver fails.
    pub fn into_raw(self) -> Result<cl_program> {
        // SAFETY: `self` keeps the handle alive.
        let retained = unsafe { cl3::program::retain_program(self.as_raw()) };
        retained.map_err(|code| crate::Error::opencl("clRetainProgram", code))?;
        Ok(self.as_raw())
    }

    /// The driver's count of references to [the raw program](Self::as_raw).
    ///
    /// # Errors
    /// If the driver fails.
    pub fn reference_count(&self) -> Result<u32> {
        self.built.handle()?.reference_count()
    }

    /// Its key, unless it bypassed the cache.
    pub fn key(&self) -> Option<Key> {
        self.built.key()
    }

    /// The archive that holds it. `None` if nothing is stored, or only a pending recipe, or if
    /// the entry lies in a bundle.
    pub fn entry_path(&self) -> Option<PathBuf> {
        self.built.entry_path()
    }

    /// How far its entry had come at the build or the last [`finish`](Self::finish), or `None` if nothing is stored.
    pub fn entry_state(&self) -> Option<EntryState> {
        Some(self.built.entry()?.summary.state)
    }

    /// The time from the builder's last call to a built program, without any finishing.
    pub fn build_time(&self) -> Duration {
        self.build_time
    }

    /// The time spent finishing before the build returned, as with [`Finishing::Now`](crate::Finishing::Now).
    pub fn finish_time(&self) -> Duration {
        self.finish_time
    }

    /// Collects what the driver has compiled so far, generates what the entry still lacks, and
    /// offers it to the remote. It does nothing if nothing is stored.
    ///
    /// # Errors
    /// If the entry cannot be written, or a named shape cannot be made, which takes the
    /// [command](crate::CacheBuilder::helper). The program itself is unharmed.
    pub fn finish(&self) -> Result<()> {
        self.built.finish()
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program")
            .field("name", &self.name())
            .field("outcome", &self.outcome)
            .finish_non_exhaustive()
    }
}
