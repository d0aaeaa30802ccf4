//! The programs to measure, in a form that can be handed to another process.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use clstash::opencl3::context::Context;
use clstash::{Cache, DeviceInfo, Manifest, ManifestProgram, ProgramBuilder, Shape};
use serde::{Deserialize, Serialize};

use crate::args::{DeviceArgs, ProgramArgs, with_file};

#[derive(Clone, Serialize, Deserialize)]
pub struct Subject {
    pub name: String,
    /// The work-group shapes that its entry is finished for ahead of any launch.
    pub shapes: Vec<Shape>,
    /// Its source, its module, or the first of its sources.
    pub file: PathBuf,
    /// The manifest that lists it, and its place there.
    listed: Option<(PathBuf, usize)>,
    flags: ProgramArgs,
}

/// The programs that `paths` name, for each device that has any.
pub fn by_device(
    paths: &[PathBuf],
    flags: &ProgramArgs,
    devices: &DeviceArgs,
) -> anyhow::Result<Vec<(DeviceInfo, Vec<Subject>)>> {
    let (chosen, mut groups) = (devices.selector()?, BTreeMap::new());
    let mut add = |subject: Subject, own: &clstash::DeviceSelector| {
        for device in chosen.as_ref().unwrap_or(own).select()? {
            let group = groups.entry(device.index).or_insert((device, Vec::new()));
            group.1.push(subject.clone());
        }
        anyhow::Ok(())
    };
    for path in paths {
        let of_file = Subject {
            name: path.display().to_string(),
            shapes: flags.shapes.clone(),
            file: path.clone(),
            listed: None,
            flags: flags.clone(),
        };
        if !is_manifest(path) {
            add(of_file, &Default::default())?;
            continue;
        }
        for (index, program) in Manifest::open(path)?.programs().iter().enumerate() {
            let subject = Subject {
                name: program.to_string(),
                shapes: [&flags.shapes, program.shapes()].concat(),
                file: program.files().first().unwrap_or(path).clone(),
                listed: Some((path.clone(), index)),
                flags: flags.clone(),
            };
            add(subject, program.devices())?;
        }
    }
    Ok(groups.into_values().collect())
}

fn is_manifest(path: &Path) -> bool {
    let is_toml = |extension: &std::ffi::OsStr| extension.eq_ignore_ascii_case("toml");
    path.is_dir() || path.extension().is_some_and(is_toml)
}

impl Subject {
    /// Does what an app would have done ahead, and gives what it would do for each build.
    pub fn describer(
        &self,
    ) -> anyhow::Result<impl Fn(&Cache, &Context) -> anyhow::Result<ProgramBuilder>> {
        let listed = self.listed_program()?;
        Ok(move |cache: &Cache, context: &Context| match &listed {
            Some(program) => Ok(self.flags.apply(program.apply(cache.program(context)))),
            None => with_file(self.flags.apply(cache.program(context)), &self.file),
        })
    }

    fn listed_program(&self) -> anyhow::Result<Option<ManifestProgram>> {
        let Some((path, index)) = &self.listed else {
            return Ok(None);
        };
        let program = Manifest::open(path)?.programs().get(*index).cloned();
        let program = program.filter(|program| program.to_string() == self.name);
        program.context("the manifest has changed").map(Some)
    }
}
