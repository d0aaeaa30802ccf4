//! Include folders as a driver can take them, for the length of one compile.
//!
//! PoCL 3 takes no `-I` with a space or quotes, and its own cache keys on the text of `-I`. So
//! on Linux such a folder, and the temporary one of embedded headers, is opened and passed as
//! `/proc/self/fd/N`, with `N` chosen from the salt. Another process then gives the same text,
//! and nothing is left behind. If `N` is taken, the next free one serves; the only loss is that
//! a later compile will not see this one's launches.

use std::fs::File;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::common::digest::Digest;
use crate::common::error::{Error, Result};
use crate::host::environment::temp_dir;
use crate::host::{self, KeptFile};
use crate::recipe::Embedded;
use crate::recipe::options::{BuildOption, needs_quotes};
use crate::store::folder::{Store, platform};

pub(super) struct Staging<'a> {
    store: Option<&'a Store>,
    headers: Option<TempDir>,
    /// The files that were written there.
    files: Vec<PathBuf>,
    aliases: Vec<Alias>,
}

struct Alias {
    /// What the driver is told.
    path: String,
    /// What a build log should say in its place.
    original: String,
    folder: Option<KeptFile>,
}

impl<'a> Staging<'a> {
    pub fn new(store: Option<&'a Store>) -> Self {
        Self {
            store,
            headers: None,
            files: Vec::new(),
            aliases: Vec::new(),
        }
    }

    /// Writes the headers out, inside the store if it can, and gives the option that finds them.
    pub fn write_headers(&mut self, embedded: &Embedded, seed: &str) -> Result<BuildOption> {
        let in_cache = self
            .store
            .and_then(|store| fill(store.temp_dir().ok()?, embedded).ok());
        let elsewhere = || platform::private_temp_dir(tempfile::Builder::new(), &temp_dir());
        let folder = in_cache.map_or_else(|| fill(elsewhere()?, embedded), Ok);
        let folder = folder.map_err(|error| Error::io("write headers in", &temp_dir(), error))?;
        let folder = self.headers.insert(folder).path();
        self.files = embedded.keys().map(|name| folder.join(name)).collect();
        let path = folder.to_string_lossy().into_owned();
        self.alias(path, "<embedded>", seed)
    }

    /// Whether the headers that were written out are all still there, and the app has closed no
    /// folder of ours.
    pub fn is_intact(&self) -> bool {
        let mut folders = self.aliases.iter().flat_map(|alias| &alias.folder);
        self.files.iter().all(|file| file.exists()) && folders.all(|own| own.get().is_ok())
    }

    /// `option`, or its like with a folder's name that every driver takes.
    pub fn make_passable(&mut self, option: &BuildOption, seed: &str) -> Result<BuildOption> {
        match option {
            // Intel's parser takes a backslash before another, or before a quote, for an escape.
            BuildOption::IncludeDir(folder) if needs_quotes(folder) || folder.contains(r"\\") => {
                // A folder that is not there holds nothing, whatever it is called.
                let path = if Path::new(folder).is_dir() {
                    folder
                } else {
                    "/nonexistent"
                };
                self.alias(path.into(), folder, seed)
            }
            option => Ok(option.clone()),
        }
    }

    pub fn has_aliases(&self) -> bool {
        !self.aliases.is_empty()
    }

    /// `log` with the folders that the user knows.
    pub fn restore_paths(&self, log: String) -> String {
        let restore = |log: String, alias: &Alias| {
            log.replace(&format!("{}/", alias.path), &format!("{}/", alias.original))
        };
        self.aliases.iter().fold(log, restore)
    }

    fn alias(&mut self, path: String, original: &str, seed: &str) -> Result<BuildOption> {
        let (folder, path) = match open_by_number(&path, seed) {
            Some((folder, alias)) => (Some(folder), alias),
            None if path.contains('"') => {
                let message = format!("no driver takes an include folder with a quote: {path}");
                return Err(Error::invalid(message));
            }
            None => (None, path.replace(std::path::MAIN_SEPARATOR, "/")),
        };
        let original = original.trim_end_matches('/').to_owned();
        self.aliases.push(Alias {
            path: path.clone(),
            original,
            folder,
        });
        Ok(BuildOption::IncludeDir(path))
    }
}

fn fill(folder: TempDir, embedded: &Embedded) -> std::io::Result<TempDir> {
    for (name, text) in embedded {
        let path = folder.path().join(name);
        platform::check_file_size(text.len() as u64)?;
        std::fs::create_dir_all(path.parent().unwrap_or(folder.path()))?;
        std::fs::write(path, text)?;
    }
    Ok(folder)
}

fn open_by_number(folder: &str, seed: &str) -> Option<(KeptFile, String)> {
    // Above what most apps use, and under the usual limit of 1,024.
    let wanted = 700 + i32::from(Digest::of(seed).0[0]);
    let (folder, path) = host::name_by_number(File::open(folder).ok()?, wanted)?;
    Some((KeptFile::new(folder).ok()?, path))
}
