//! The file in which the app's processes name the folders that they watch and the entries that
//! are due.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::system;

/// Makes the file in the run's folder, and names it to the app.
pub fn start(app: &mut Command, run_folder: &Path) -> std::io::Result<PathBuf> {
    let path = run_folder.join("account");
    system::let_anyone_append(&std::fs::File::create_new(&path)?)?;
    app.env("CLSTASH_RUN_ACCOUNT", &path);
    Ok(path)
}
