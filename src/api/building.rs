//! The last calls on a builder, which give a program, an object or a prediction.

use std::path::PathBuf;
use std::time::Instant;

use super::request::MadeFrom;
use super::{Object, Program, ProgramBuilder};
use crate::common::digest::Key;
use crate::common::error::{Error, ErrorKind, Result};
use crate::common::outcome::Outcome;
use crate::engine::{BuildResult, Target, given, wake_driver};
use crate::entry::{Archive, EntryState};
use crate::recipe::Step;

/// What a build would do, from [`ProgramBuilder::predict`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Prediction {
    /// Hit, miss or bypass, and why.
    pub outcome: Outcome,
    /// The key, unless it would be a bypass.
    pub key: Option<Key>,
    /// The state of the entry that would hit.
    pub entry_state: Option<EntryState>,
    /// The file of that entry, if it has one of its own.
    pub entry_path: Option<PathBuf>,
}

impl ProgramBuilder {
    /// Loads the program from the cache, or compiles and stores it.
    ///
    /// - Asking again for a program that is alive in the same context gives the same driver
    ///   program, unless it may have program-scope variables (`-cl-std=CL2.0` or later, links,
    ///   SPIR-V).
    /// - Creating a program or a kernel is tried three times when the driver reports -4, -5 or -6,
    ///   which are its codes for a lack of memory or resources.
    /// - The compiler sees one macro of ours, `CLSTASH_SALT`, and on PoCL also
    ///   `-cl-kernel-arg-info`.
    ///
    /// # Errors
    /// Only as an uncached build would fail: a file cannot be read, an argument was wrong, or
    /// the compiler refuses, in which case the error holds every device's log.
    pub fn build(self) -> Result<Program> {
        self.run(MadeFrom::Description(Step::Build))
            .map(Program::new)
    }

    /// Compiles without linking, through the cache. Embedded headers go in as header programs.
    ///
    /// ```
    /// # use clstash::opencl3::context::Context;
    /// # let folder = tempfile::tempdir()?;
    /// # let cache = clstash::Cache::builder().dir(folder.path()).build();
    /// # let context = Context::from_device(&clstash::DeviceSelector::default().select()?[0].device())?;
    /// let twice = cache.program(&context).source("int twice(int x) { return 2 * x; }").compile()?;
    /// let main = cache
    ///     .program(&context)
    ///     .header("twice.h", "int twice(int x);")
    ///     .source("#include \"twice.h\"\nkernel void run(global int *v) { *v = twice(*v); }")
    ///     .compile()?;
    /// let program = cache.program(&context).link(&[&twice, &main])?;
    /// assert_eq!(program.kernel_names()?, ["run"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As [`build`](Self::build).
    pub fn compile(self) -> Result<Object> {
        self.run(MadeFrom::Description(Step::Compile))
            .map(Object::new)
    }

    /// Links objects and libraries, through the cache, with this builder's options as the
    /// linker's. If the link hits, the objects are never given to the driver.
    ///
    /// # Errors
    /// As [`build`](Self::build), or if an object is for another context or other devices.
    pub fn link(self, objects: &[&Object]) -> Result<Program> {
        let program = self.run(MadeFrom::Objects(objects))?;
        match program.built.request.recipe.is_executable() {
            true => Ok(Program::new(program)),
            false => Err(Error::invalid(
                "-create-library makes no program: use `link_library`",
            )),
        }
    }

    /// Links objects into a library for a later [`link`](Self::link).
    ///
    /// # Errors
    /// As [`link`](Self::link).
    pub fn link_library(self, objects: &[&Object]) -> Result<Object> {
        self.options("-create-library")
            .run(MadeFrom::Objects(objects))
            .map(Object::new)
    }

    /// Says what [`build`](Self::build) would do, and why, without compiling, loading or asking
    /// the remote.
    ///
    /// # Errors
    /// If a file cannot be read or an argument was wrong.
    pub fn predict(self) -> Result<Prediction> {
        let (engine, request) = self.into_request(MadeFrom::Description(Step::Build))?;
        let (outcome, key, found) = engine.predict(&request);
        let entry_state = found.as_ref().map(|found| found.entry.summary.state);
        Ok(Prediction {
            outcome,
            key,
            entry_state,
            entry_path: found.and_then(|found| found.path),
        })
    }

    /// Makes the program from binaries, one for each device in order, used as they are.
    ///
    /// Give the options that they were built with. Drivers do not check binaries well, and a
    /// damaged one can crash the process.
    ///
    /// # Errors
    /// If their number is not that of the devices, or the driver refuses one.
    pub fn load_binaries(self, binaries: &[impl AsRef<[u8]>]) -> Result<Program> {
        let started = Instant::now();
        let (engine, request) = self.into_request(MadeFrom::Binaries(None))?;
        let (given, wanted) = (binaries.len(), request.target.devices.len());
        if given != wanted {
            return Err(Error::invalid(format!(
                "{given} binaries were given for {wanted} devices"
            )));
        }
        let binaries: Vec<_> = binaries.iter().map(AsRef::as_ref).collect();
        given::build(&engine, request, &binaries, started).map(Program::new)
    }

    /// Makes the program from the binaries of an archive that JavaCL or [`Program::store`] wrote.
    ///
    /// # Errors
    /// [`ErrorKind::NoDevice`] if it has no binary for one of the devices, or as
    /// [`load_binaries`](Self::load_binaries).
    pub fn load(self, archive: &Archive) -> Result<Program> {
        let started = Instant::now();
        let (engine, request) = self.into_request(MadeFrom::Binaries(archive.source()))?;
        let binaries = binaries_for(archive, &request.target)?;
        given::build(&engine, request, &binaries, started).map(Program::new)
    }

    /// As [`load`](Self::load), but if a binary is missing, [builds](Self::build) the archive's
    /// source. JavaCL stores neither options nor headers, so give them to this builder.
    ///
    /// # Errors
    /// As `load` if the archive has the binaries or has no source, and otherwise as `build`.
    pub fn load_or_build(self, archive: &Archive) -> Result<Program> {
        let lacks_binary = self
            .target()
            .is_ok_and(|target| binaries_for(archive, &target).is_err());
        match archive.source() {
            Some(source) if lacks_binary => self.source(source).build(),
            _ => self.load(archive),
        }
    }

    fn run(self, made_from: MadeFrom) -> Result<BuildResult> {
        let started = Instant::now();
        let _waking = self.context.as_ref().ok().and_then(wake_driver);
        let (engine, request) = self.into_request(made_from)?;
        engine.build(request, started)
    }
}

fn binaries_for<'a>(archive: &'a Archive, target: &Target) -> Result<Vec<&'a [u8]>> {
    let binary = |name: String| {
        archive.member(&name).ok_or_else(|| {
            let others: Vec<_> = archive
                .binaries()
                .map(|(name, _)| format!("{name:?}"))
                .collect();
            let others = if others.is_empty() {
                "no device".into()
            } else {
                others.join(", ")
            };
            Error::new(
                ErrorKind::NoDevice,
                format!("the archive has no binary for {name:?}; it is for {others}"),
            )
        })
    };
    target
        .each()
        .map(|(_, kind)| binary(kind.archive_name()))
        .collect()
}
