//! From a manifest to a bundle in one call, for a build script.

use std::path::Path;

use super::Manifest;
use crate::api::sharing::TransferReport;
use crate::api::{CacheBuilder, DeviceInfo};
use crate::common::error::{Error, Result};
use crate::host::environment::temp_dir;

impl Manifest {
    /// Compiles every program for its devices, and writes just those entries as the bundle at
    /// `path`, for [`CacheBuilder::bundle`]. `examples/embedded` does so in its `build.rs`.
    ///
    /// `settings` may name a [signing key](CacheBuilder::signing_key) or a
    /// [helper](CacheBuilder::helper). The user's variables, config file and cache play no part.
    ///
    /// # Errors
    /// [`NoRuntime`](crate::ErrorKind::NoRuntime) or [`NoDevice`](crate::ErrorKind::NoDevice) if
    /// a program has no device here. Also if one does not build, or `path` cannot be written.
    pub fn prewarm_bundle(
        &self,
        settings: CacheBuilder,
        path: impl AsRef<Path>,
    ) -> Result<TransferReport> {
        let unwritable = |error| Error::io("write in", &temp_dir(), error);
        let folder = tempfile::tempdir_in(temp_dir()).map_err(unwritable)?;
        let cache = settings.isolated().dir(folder.path()).try_build()?;
        for programs in self.programs().chunk_by(|a, b| a.devices() == b.devices()) {
            for context in DeviceInfo::contexts(&programs[0].devices().select()?)? {
                for program in programs {
                    program.apply(cache.program(&context)).build()?.finish()?;
                }
            }
        }
        cache.transfer().export(path)
    }
}
