//! From what a builder has been told to the engine's request.

use std::sync::Arc;

use super::builder::Item;
use super::sources::{self, Source};
use super::{Object, ProgramBuilder, headers};
use crate::common::error::{Error, ErrorKind, Result};
use crate::engine::{Engine, Request, Target};
use crate::recipe::options::BuildOption;
use crate::recipe::{Embedded, Input, Recipe, Step};

/// What the last call makes the program from.
pub(super) enum MadeFrom<'a> {
    /// The builder's sources or module.
    Description(Step),
    Objects(&'a [&'a Object]),
    /// Binaries, and the source that they came with, if any.
    Binaries(Option<&'a [u8]>),
}

impl ProgramBuilder {
    pub(super) fn target(&self) -> Result<Target> {
        let context = self.context.as_ref().map_err(Error::clone)?;
        Target::new(context.clone(), self.devices.as_deref())
    }

    pub(super) fn into_request(mut self, made_from: MadeFrom) -> Result<(Arc<Engine>, Request)> {
        let target = self.target()?;
        let first_file = self.sources.iter().find_map(|source| match source {
            Source::File(path) => Some(path.file_name()?.to_string_lossy().into_owned()),
            Source::Text(_) => None,
        });
        let (defines, options) = self.macros_and_options();
        let is_described = !self.sources.is_empty() || self.il.is_some();
        let mut parts = Vec::new();
        let recipe = match made_from {
            MadeFrom::Description(step) => self.recipe(step, &defines, options, &target)?,
            _ if is_described => {
                return Err(Error::invalid(
                    "a link or a load takes no source of its own",
                ));
            }
            MadeFrom::Objects(objects) => {
                parts = Object::parts_for(objects, &target)?;
                Recipe::new(Step::Link, Input::Parts, options)
            }
            MadeFrom::Binaries(source) => {
                let with_source = |text: &[u8]| Input::Source {
                    text: text.into(),
                    embedded: Embedded::new(),
                };
                Recipe::new(
                    Step::Build,
                    source.map_or(Input::Parts, with_source),
                    options,
                )
            }
        };
        let of_parts = parts
            .last()
            .map(|part| format!("{} (linked)", part.request().name));
        let name = self
            .name
            .or(first_file)
            .or(of_parts)
            .unwrap_or_else(|| recipe.guess_name());
        Ok((
            self.engine,
            Request {
                name,
                recipe,
                parts,
                target,
                shapes: self.shapes,
                cached: self.cached,
                header_tree: None,
                readable: None,
                predicted_ms: None,
            },
        ))
    }

    /// The `#define` lines, and the options.
    fn macros_and_options(&mut self) -> (String, Vec<BuildOption>) {
        let (mut defines, mut options) = (String::new(), Vec::new());
        for item in self.items.drain(..) {
            match item {
                Item::Option(option) => options.push(option),
                Item::Macro(definition) => {
                    match definition.as_option().filter(|_| !self.macros_in_source) {
                        Some(option) => options.push(option),
                        None => defines += &definition.as_line(),
                    }
                }
            }
        }
        (defines, options)
    }

    fn recipe(
        &mut self,
        step: Step,
        defines: &str,
        mut options: Vec<BuildOption>,
        target: &Target,
    ) -> Result<Recipe> {
        if let Some(module) = self.il.take() {
            let input = Input::Il {
                module,
                constants: std::mem::take(&mut self.constants),
            };
            return check_module(&input, &self.sources, target)
                .map(|()| Recipe::new(step, input, options));
        }
        if !self.constants.is_empty() {
            return Err(Error::invalid(
                "only a SPIR-V module has specialization constants",
            ));
        }
        let folders = source_folders(&self.sources);
        let mut text = sources::assemble(defines, std::mem::take(&mut self.sources))?;
        if self.adjust_fp64 {
            sources::adjust_fp64_pragma(&mut text, &target.kinds);
        }
        if memchr::memmem::find(&text, b"include").is_some() {
            for folder in folders {
                options.extend((!options.contains(&folder)).then_some(folder));
            }
        }
        let text: Arc<[u8]> = text.into();
        let with = |embedded| {
            Recipe::new(
                step,
                Input::Source {
                    text: text.clone(),
                    embedded,
                },
                options.clone(),
            )
        };
        let held = std::mem::take(&mut self.embedded);
        match self.resolvers.as_slice() {
            [] => Ok(with(held)),
            resolvers => {
                headers::resolve(held, resolvers, &with(Embedded::new()), target).map(with)
            }
        }
    }
}

/// The folder of each source file, as an include folder.
fn source_folders(sources: &[Source]) -> Vec<BuildOption> {
    let folder = |source: &Source| match source {
        Source::File(path) => match path.parent()?.to_str()? {
            "" => Some(BuildOption::IncludeDir(".".into())),
            folder => Some(BuildOption::IncludeDir(folder.into())),
        },
        Source::Text(_) => None,
    };
    sources.iter().filter_map(folder).collect()
}

/// Drivers crash on some of these mistakes, and the rest get an error that names nothing.
fn check_module(input: &Input, sources: &[Source], target: &Target) -> Result<()> {
    const MAGIC: u32 = 0x0723_0203;
    const HEADER_SIZE: usize = 20;
    let is_spirv = |module: &[u8]| {
        let has_magic = [MAGIC.to_le_bytes(), MAGIC.to_be_bytes()]
            .iter()
            .any(|magic| module.starts_with(magic));
        has_magic && module.len() > HEADER_SIZE && module.len().is_multiple_of(4)
    };
    if !sources.is_empty() {
        return Err(Error::invalid(
            "a program is made from source or from SPIR-V, not both",
        ));
    }
    if !matches!(input, Input::Il { module, .. } if is_spirv(module)) {
        return Err(Error::invalid("the module is not SPIR-V"));
    }
    match target
        .each()
        .find(|(device, _)| !device.takes_il(target.context.api()))
    {
        Some((_, kind)) => Err(Error::new(
            ErrorKind::NoDevice,
            format!("{} does not take SPIR-V", kind.name),
        )),
        None => Ok(()),
    }
}
