//! A recipe, laid out in a scratch folder for a helper to compile.
//!
//! The headers are written out under an empty folder that stands for `/`. The helper signs what
//! it finds there afresh, and stores only if that is the same program.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};

use super::tree::{create_folder, within, write_file, write_headers};
use crate::common::error::{Error, Result};
use crate::common::system;
use crate::entry::{Entry, Level};
use crate::recipe::shape::Shape;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Order {
    folder: OsString,
    /// Indexes among all devices, or `None` for the devices that the entry was built for.
    pub devices: Option<Vec<usize>>,
    /// To be had besides the entry's own.
    pub shapes: BTreeSet<Shape>,
}

impl Order {
    /// Writes `entry` and its headers into the empty `folder`, and has `helper` start there.
    pub fn lay_out(entry: &Entry, folder: &Path, helper: &mut Command) -> Result<Self> {
        create_folder(folder)?;
        // The helper's working folder will be known to it by its real path.
        let real = system::WORKING_FOLDER_IS_RESOLVED
            .then(|| folder.canonicalize().ok())
            .flatten();
        let order = Self {
            folder: real.map_or_else(|| folder.into(), Into::into),
            devices: None,
            shapes: BTreeSet::new(),
        };
        let (recipe, tree) = (entry.recipe()?, order.tree());
        write_file(&order.archive(), &entry.to_bytes(Level::Local)?)?;
        write_headers(&recipe, entry, &tree)?;
        helper.current_dir(within(&tree, Path::new(&recipe.working_dir)));
        Ok(order)
    }

    fn archive(&self) -> PathBuf {
        Path::new(&self.folder).join("entry")
    }

    pub fn tree(&self) -> PathBuf {
        Path::new(&self.folder).join("tree")
    }

    pub fn entry(&self) -> Result<Entry> {
        let archive = self.archive();
        let file = File::open(&archive).map_err(|error| Error::io("read", &archive, error))?;
        Ok(Entry::read_any(file)?)
    }
}
