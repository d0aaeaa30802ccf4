//! `clstash.toml`: the programs that an app builds, listed once for the app and for `prewarm`.

mod bundle;
mod document;
mod macros;
mod paths;
mod program;
mod shared;
mod tables;

use std::fmt::Display;
use std::path::Path;

pub use program::ManifestProgram;

use crate::common::error::{Error, ErrorKind, Result};
use crate::common::user_file::user_file_text;

/// The programs of a `clstash.toml`.
///
/// An app that builds its programs from the manifest hits whatever `clstash prewarm` stored.
///
/// ```
/// # use clstash::opencl3::context::Context;
/// # let folder = tempfile::tempdir()?;
/// # let cache = clstash::Cache::builder().dir(folder.path().join("cache")).build();
/// # let context = Context::from_device(&clstash::DeviceSelector::default().select()?[0].device())?;
/// # let path = folder.path().join("clstash.toml");
/// # std::fs::write(folder.path().join("fill.cl"), "kernel void fill(global int *v) { *v = N; }")?;
/// std::fs::write(&path, r#"
///     [[program]]
///     file = "fill.cl"
///     matrix = { N = [4, 8] }
/// "#)?;
///
/// let manifest = clstash::Manifest::open(&path)?;
/// let fill = manifest.variant("fill", [("N", 8)])?;
/// let program = fill.apply(cache.program(&context)).build()?;
/// assert_eq!(program.options(), "-DN=8");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Manifest {
    programs: Vec<ManifestProgram>,
}

impl Manifest {
    /// Reads the manifest at `path`, or the `clstash.toml` in that folder.
    ///
    /// Patterns are matched and SPIR-V modules are read now. Sources are read at each build.
    ///
    /// # Errors
    /// [`ErrorKind::Io`] if it cannot be read. [`ErrorKind::InvalidInput`], with the line and a
    /// suggestion, if it has a mistake, names a path that is not there, or comes to more than
    /// 10,000 programs.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = match path.as_ref() {
            folder if folder.is_dir() => &folder.join("clstash.toml"),
            file => file,
        };
        let unreadable = |error| Error::io("read", path, error);
        let text = user_file_text(path).map_err(unreadable)?;
        // The app may change its working folder, and `__FILE__` must not depend on it.
        let absolute = std::path::absolute(path).map_err(unreadable)?;
        let folder = absolute.parent().unwrap_or(&absolute);
        let programs = document::parse(&text).and_then(|root| tables::programs(&root, folder));
        Ok(Self {
            programs: programs.map_err(|mistake| mistake.into_error(path, &text))?,
        })
    }

    /// Every program, with patterns and matrices expanded: in the manifest's order, then by path,
    /// then with the last macro of the matrix changing fastest.
    pub fn programs(&self) -> &[ManifestProgram] {
        &self.programs
    }

    /// The program called `name`, which has no matrix.
    ///
    /// # Errors
    /// As [`variant`](Self::variant).
    pub fn program(&self, name: &str) -> Result<&ManifestProgram> {
        self.variant(name, [("", ""); 0])
    }

    /// The program called `name` with these values of its matrix, given in any order. A value is
    /// matched as text: `1.0` in the manifest is `"1.0"`.
    ///
    /// # Errors
    /// [`ErrorKind::NotFound`], saying what the manifest does list.
    pub fn variant(
        &self,
        name: &str,
        values: impl IntoIterator<Item = (impl AsRef<str>, impl Display)>,
    ) -> Result<&ManifestProgram> {
        let wanted: Vec<_> = values
            .into_iter()
            .map(|(name, value)| (name.as_ref().to_owned(), value.to_string()))
            .collect();
        let namesakes = || self.programs.iter().filter(|own| own.name() == name);
        let has_values = |program: &&ManifestProgram| {
            let own = program.matrix();
            own.len() == wanted.len() && own.iter().all(|value| wanted.contains(value))
        };
        namesakes().find(has_values).ok_or_else(|| {
            let message = match namesakes().count() {
                0 => format!(
                    "the manifest has no program {name:?}; the nearest is {:?}",
                    document::nearest(name, self.programs.iter().map(ManifestProgram::name))
                        .unwrap_or_default()
                ),
                count => {
                    let some: Vec<_> = namesakes().take(8).map(ToString::to_string).collect();
                    let more = if count > some.len() { ", …" } else { "" };
                    let label = program::label(name, &wanted);
                    format!(
                        "the manifest has no {label}, only {}{more}",
                        some.join(", ")
                    )
                }
            };
            Error::new(ErrorKind::NotFound, message)
        })
    }
}
