//! Looking inside one archive.

use std::fs::File;
use std::path::Path;

use serde::Serialize;

use super::EntryInfo;
use crate::common::error::{BuildLog, Error, Result};
use crate::entry::{Archive, Entry, Level, StoredRecipe};
use crate::{Cache, KernelInfo};

/// All that an archive holds, verified.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Inspection {
    /// Its signature, source and binaries.
    pub archive: Archive,
    /// What a cache entry has besides. `None` for an archive such as JavaCL writes.
    pub entry: Option<EntryDetails>,
}

/// What a cache entry says of the build that it came from.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct EntryDetails {
    /// What a listing shows of it.
    #[serde(flatten)]
    pub info: EntryInfo,
    /// `build`, `compile` or `link`.
    pub step: &'static str,
    /// The build options.
    pub options: String,
    /// The folder that relative paths started at.
    pub working_dir: String,
    /// The headers that it has copies of: embedded ones by name, then files by path.
    pub headers: Vec<String>,
    /// The names of the objects that were linked.
    pub objects: Vec<String>,
    /// Its kernels.
    pub kernels: Vec<KernelInfo>,
    /// The source build's log for each kind of device.
    pub logs: Vec<BuildLog>,
}

impl Inspection {
    /// Reads the archive at `path`, whoever wrote it.
    ///
    /// # Errors
    /// If it is not a regular file, is damaged, or is not an archive.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let unreadable = |error| Error::io("read", path, error);
        let metadata = path.metadata().map_err(unreadable)?;
        if !metadata.is_file() {
            return Err(Error::invalid(format!(
                "{} is not a regular file",
                path.display()
            )));
        }
        let open = || File::open(path).map_err(unreadable);
        let archive = Archive::read(open()?)?;
        if archive.member("clstash/metadata.json").is_none() {
            return Ok(Self {
                archive,
                entry: None,
            });
        }
        let entry = Entry::read_any(open()?)?;
        let info = EntryInfo {
            path: Some(path.into()),
            size: metadata.len(),
            used: metadata.modified().ok(),
            ..EntryInfo::new(
                entry.key(),
                Ok((entry.signature.clone(), entry.summary.clone())),
            )
        };
        Self::of_entry(archive, &entry, info)
    }

    fn of_entry(archive: Archive, entry: &Entry, info: EntryInfo) -> Result<Self> {
        let recipe = entry.recipe()?;
        let log = |(device, text): (&String, &String)| BuildLog {
            device: device.clone(),
            text: text.clone(),
        };
        let details = EntryDetails {
            step: recipe.step.name(),
            headers: headers_of(&recipe),
            objects: recipe.parts.into_iter().map(|part| part.name).collect(),
            options: crate::recipe::options::join(&recipe.options),
            working_dir: recipe.working_dir,
            kernels: entry.kernels()?,
            logs: info
                .devices
                .iter()
                .zip(&entry.metadata.logs)
                .map(log)
                .collect(),
            info,
        };
        Ok(Self {
            archive,
            entry: Some(details),
        })
    }
}

fn headers_of(recipe: &StoredRecipe) -> Vec<String> {
    let own = recipe.embedded.keys().chain(recipe.files.keys()).cloned();
    let mut seen = std::collections::HashSet::new();
    let all = own.chain(recipe.parts.iter().flat_map(headers_of));
    all.filter(|name| seen.insert(name.clone())).collect()
}

impl Cache {
    /// Reads all of a listed entry.
    ///
    /// # Errors
    /// As [`verify_entry`](Self::verify_entry).
    pub fn inspect_entry(&self, info: &EntryInfo) -> Result<Inspection> {
        let entry = self.read_entry(info)?;
        let archive = Archive::read(entry.to_bytes(Level::Local)?.as_slice())?;
        Inspection::of_entry(archive, &entry, info.clone())
    }
}
