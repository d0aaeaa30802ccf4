//! From a job to the recipe in its entry, and back.

use std::path::Path;
use std::sync::Arc;

use super::sign::Signed;
use super::{Engine, Job, Target};
use crate::archive::{Damage, Entry, StoredRecipe};
use crate::drivers;
use crate::error::{Error, ErrorKind, Result};
use crate::includes::Place;
use crate::opencl::{Api, Context, Device, Platform};
use crate::options::{self, BuildOption};
use crate::recipe::Input;

/// Describes `job`, adding its source, headers and objects to `entry`.
pub(super) fn stored_recipe(job: &Job, signed: &Signed, entry: &mut Entry) -> StoredRecipe {
    let mut stored = StoredRecipe {
        name: job.name.clone(),
        step: job.recipe.step,
        options: options::join(&job.recipe.options),
        working_dir: std::env::current_dir()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned(),
        program_digest: signed.signature.program_digest(),
        source: job.recipe.source().map(|text| entry.add_file(text)),
        il: None,
        constants: Default::default(),
        embedded: Default::default(),
        files: Default::default(),
        parts: Vec::new(),
    };
    if let Input::Il { module, constants } = &job.recipe.input {
        (stored.il, stored.constants) = (Some(entry.add_file(module)), constants.clone());
    }
    for header in &signed.includes.headers {
        let member = entry.add_file(&header.bytes);
        match &header.place {
            Place::Embedded(name) => stored.embedded.insert(name.clone(), member),
            Place::File(path) => stored
                .files
                .insert(path.to_string_lossy().into_owned(), member),
        };
    }
    let parts = job
        .parts
        .iter()
        .filter_map(|part| Some(stored_recipe(&part.job, part.signed.as_ref()?, entry)));
    stored.parts = parts.collect();
    stored
}

impl Engine {
    /// The job that `stored` describes, with its objects built. `tree` is where its headers were
    /// written out, if they are not to be read from where they were. Fails unless the job, as
    /// signed now, is the same program.
    pub(super) fn replay(
        self: &Arc<Self>,
        stored: &StoredRecipe,
        entry: &Entry,
        target: &Target,
        tree: Option<&Path>,
    ) -> Result<Job> {
        let mut job = Job::new(stored.name.clone(), stored.load(entry)?, target.clone());
        for option in &mut job.recipe.options {
            if let (BuildOption::IncludeDir(folder), Some(tree)) = (option, tree)
                && Path::new(folder).is_absolute()
            {
                *folder = super::rebuild::within(tree, Path::new(folder))
                    .to_string_lossy()
                    .into_owned();
            }
        }
        for part in &stored.parts {
            let part = Arc::new(self.replay(part, entry, target, tree)?);
            job.parts
                .push(self.obtain(&part).map_err(|failed| failed.error)?.built);
        }
        let differs = |why: &str| Error::new(ErrorKind::NotFound, why);
        let signed = self.sign(&job).map_err(|reason| differs(&reason.text))?;
        match signed.signature.program_digest() == stored.program_digest {
            true => Ok(job),
            false if tree.is_some() => Err(differs(
                "its headers cannot be laid out as they were: it names them by absolute path, through links, or in __FILE__",
            )),
            false => Err(differs("its headers have changed since")),
        }
    }

    /// A new context on the devices here that have the identity, driver and variables of `entry`.
    pub fn target_of(&self, entry: &Entry) -> Result<Target> {
        let api = Api::loader()?;
        for platform in Platform::all(api)? {
            let available = platform.devices(api);
            let called = |name: &String| {
                available.iter().copied().find(|device| {
                    device
                        .identity(api)
                        .is_ok_and(|id| id.archive_name() == *name)
                })
            };
            let Some(devices) = entry
                .summary
                .devices
                .iter()
                .map(called)
                .collect::<Option<Vec<Device>>>()
            else {
                continue;
            };
            let target = Target::new(Arc::new(Context::create(api, &devices)?), None)?;
            let machine = self.machine(&target, &drivers::variables(target.driver.signs_variable));
            if machine.is_ok_and(|fields| fields == entry.signature.machine()) {
                return Ok(target);
            }
        }
        let devices = entry.summary.devices.join(", ");
        Err(Error::new(
            ErrorKind::NoDevice,
            format!("its device and driver are not here: {devices}"),
        ))
    }
}

impl From<Damage> for Error {
    fn from(damage: Damage) -> Self {
        Self::new(
            ErrorKind::Archive,
            format!("the entry is damaged: {damage}"),
        )
    }
}
