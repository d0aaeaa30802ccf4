//! One program of a manifest.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use super::macros::Definition;
use crate::api::{DeviceSelector, ProgramBuilder};
use crate::recipe::options::BuildOption;
use crate::recipe::shape::Shape;

/// One program of a [`Manifest`](super::Manifest), with one value for each macro of its matrix.
///
/// It prints as `blur [RADIUS=4 T=float]`, which is its name in logs and listings.
#[derive(Clone, Debug)]
pub struct ManifestProgram {
    pub(super) sources: Arc<Sources>,
    pub(super) settings: Arc<Settings>,
    /// The matrix's macros, as the builder gets them and as text.
    pub(super) chosen: Vec<Definition>,
    pub(super) values: Vec<(String, String)>,
}

#[derive(Debug)]
pub(super) struct Sources {
    pub name: String,
    pub files: Vec<PathBuf>,
    /// The content of the one file, if that is SPIR-V.
    pub module: Option<Vec<u8>>,
}

/// What all programs of one table have in common.
#[derive(Clone, Debug, Default)]
pub(super) struct Settings {
    pub include_dirs: Vec<PathBuf>,
    pub defines: Vec<Definition>,
    pub options: Vec<BuildOption>,
    pub shapes: Vec<Shape>,
    pub devices: DeviceSelector,
}

impl ManifestProgram {
    /// The name by which an app asks for it. The variants of a matrix share one.
    pub fn name(&self) -> &str {
        &self.sources.name
    }

    /// Each macro of its matrix, with this variant's value, in the manifest's order.
    pub fn matrix(&self) -> &[(String, String)] {
        &self.values
    }

    /// Its source files, or its SPIR-V module, as absolute paths.
    pub fn files(&self) -> &[PathBuf] {
        &self.sources.files
    }

    /// The work-group shapes to finish it for.
    pub fn shapes(&self) -> &[Shape] {
        &self.settings.shapes
    }

    /// The devices to build it for. [`apply`](Self::apply) leaves the choice to the context.
    pub fn devices(&self) -> &DeviceSelector {
        &self.settings.devices
    }

    /// Describes the program to `builder`: its name, shapes and files, then its include folders,
    /// its macros, the macros of its matrix, and its options, each in the manifest's order.
    pub fn apply(&self, builder: ProgramBuilder) -> ProgramBuilder {
        let settings = &self.settings;
        let mut builder = builder.name(self.to_string());
        for &shape in &settings.shapes {
            builder = builder.shape(shape);
        }
        builder = match &self.sources.module {
            Some(module) => builder.spirv(module),
            None => self
                .files()
                .iter()
                .fold(builder, ProgramBuilder::source_file),
        };
        for folder in &settings.include_dirs {
            builder = builder.include_dir(folder);
        }
        for definition in settings.defines.iter().chain(&self.chosen) {
            builder = definition.apply(builder);
        }
        for option in &settings.options {
            builder = match option {
                BuildOption::IncludeDir(folder) => builder.include_dir(folder),
                option => builder.options(option.to_string()),
            };
        }
        builder
    }
}

impl fmt::Display for ManifestProgram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&label(self.name(), self.matrix()))
    }
}

pub(super) fn label(name: &str, values: &[(String, String)]) -> String {
    let values: Vec<_> = values
        .iter()
        .map(|(name, value)| format!("{name}={value}"))
        .collect();
    match values.is_empty() {
        true => name.to_owned(),
        false => format!("{name} [{}]", values.join(" ")),
    }
}
