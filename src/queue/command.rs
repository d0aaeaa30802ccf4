//! Finding the `clstash` command, which runs as the runner and as each worker.

use std::path::{Path, PathBuf};

use crate::host::{self, environment};
use crate::store::settings::Settings;

/// `clstash run` names itself to the app in this variable.
pub(crate) const COMMAND_VARIABLE: &str = "CLSTASH_RUN_COMMAND";

pub(crate) const NO_COMMAND: &str = "that takes the `clstash` command: put it on the PATH, or \
                                     name it with `CacheBuilder::helper`";

/// The command that the settings or `run` name, or else the one that was installed with this
/// library, or else the one on the `PATH`.
pub(super) fn find(settings: &Settings) -> Option<PathBuf> {
    let usual = PathBuf::from(format!("clstash{}", std::env::consts::EXE_SUFFIX));
    let named = settings.helper.clone();
    let named = named.or_else(|| environment::non_empty(COMMAND_VARIABLE).map(PathBuf::from));
    match named {
        Some(path) if path.components().count() > 1 => std::path::absolute(path).ok(),
        Some(name) => on_path(&name),
        None => beside_this_library(&usual).or_else(|| on_path(&usual)),
    }
}

/// Packages put the layer in `lib/clstash` and the C library in `lib`, both under one prefix.
fn beside_this_library(name: &Path) -> Option<PathBuf> {
    static IN_THIS_LIBRARY: u8 = 0;
    let library = host::library_at((&raw const IN_THIS_LIBRARY).addr())?;
    let library = library.canonicalize().ok()?;
    let folders = ["", "../bin", "../../bin"].map(|folder| library.with_file_name(folder));
    first_file(folders, name)
}

fn on_path(name: &Path) -> Option<PathBuf> {
    let path = environment::get("PATH")?;
    let folders = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
    first_file(folders, name)
}

fn first_file(folders: impl IntoIterator<Item = PathBuf>, name: &Path) -> Option<PathBuf> {
    let mut files = folders.into_iter().map(|folder| folder.join(name));
    files.find(|file| file.is_file())
}
