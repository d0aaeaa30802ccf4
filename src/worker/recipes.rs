//! Repeating a stored recipe, with the headers where they lie or with their stored copies.

use std::path::Path;

use super::worker::Worker;
use crate::common::error::{Error, ErrorKind, Result};
use crate::common::system;
use crate::driver::Target;
use crate::engine::{Replay, Request, header_tree};
use crate::entry::{Entry, StoredRecipe};
use crate::queue::Headers;

/// A stored recipe, and how it is to be repeated.
#[derive(Clone, Copy)]
pub(super) struct Repeat<'a> {
    pub recipe: &'a StoredRecipe,
    /// The archive that holds its source and headers.
    pub files: &'a Entry,
    pub target: &'a Target,
    pub headers: Headers,
    /// If set, its objects are compiled with this salt, past the cache.
    pub salt: Option<&'a str>,
}

impl Repeat<'_> {
    /// Calls `compile` with the recipe's request, in the working folder that the request needs.
    pub fn with_request<T>(
        self,
        worker: &Worker,
        compile: impl FnOnce(Request) -> Result<T>,
    ) -> Result<T> {
        let mut replay = Replay {
            engine: &worker.engine,
            files: self.files,
            target: self.target,
            tree: None,
            may_differ: false,
            salt: self.salt,
        };
        if self.headers != Headers::Copies {
            // A recipe with absolute paths does not need its working folder.
            enter(Path::new(&self.recipe.working_dir)).or_else(|_| enter(&worker.scratch))?;
            match replay.request(self.recipe) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                request => return compile(request?),
            }
        }
        let unwritable = |error| Error::io("write in", &worker.scratch, error);
        let folder = tempfile::tempdir_in(&worker.scratch).map_err(unwritable)?;
        let tree = match system::WORKING_FOLDER_IS_RESOLVED {
            true => folder.path().canonicalize().map_err(unwritable)?,
            false => folder.path().into(),
        };
        enter(&header_tree::write(self.recipe, self.files, &tree)?)?;
        replay.tree = Some(&tree);
        let result = replay.request(self.recipe).and_then(compile);
        enter(&worker.scratch).and(result)
    }
}

fn enter(folder: &Path) -> Result<()> {
    std::env::set_current_dir(folder).map_err(|error| Error::io("enter", folder, error))
}
