//! Repeating a stored recipe, with the headers where they lie or with their stored copies.

use std::path::Path;

use super::state::Worker;
use crate::common::error::{Error, Result};
use crate::common::system;
use crate::driver::Target;
use crate::engine::{Replay, Request, Unrepeated, header_tree, scan};
use crate::entry::{Entry, StoredRecipe};
use crate::key::includes::{Header, Place};
use crate::queue::Headers;

/// A stored recipe, and how it is to be repeated.
#[derive(Clone, Copy)]
pub(super) struct Repeat<'a> {
    pub recipe: &'a StoredRecipe,
    /// The archive that holds its source and headers.
    pub files: &'a Entry,
    pub target: &'a Target,
    pub headers: &'a Headers,
    /// If set, its objects are compiled with this salt, past the cache.
    pub salt: Option<&'a str>,
}

impl Repeat<'_> {
    /// Calls `compile` with the recipe's request, in the working folder that the request needs.
    /// If the headers on disk prove not to be the recipe's, it is called again for their copies.
    pub fn with_request<T>(
        self,
        worker: &Worker,
        compile: impl Fn(Request) -> Result<T, Unrepeated>,
    ) -> Result<T> {
        let mut replay = Replay {
            engine: &worker.engine,
            files: self.files,
            target: self.target,
            tree: None,
            apps_folders: match self.headers {
                Headers::Shipped(folders) => Some(folders),
                _ => None,
            },
            may_differ: matches!(self.headers, Headers::Newest | Headers::Shipped(_)),
            salt: self.salt,
        };
        if matches!(self.headers, Headers::Same | Headers::Newest) {
            // A recipe with absolute paths does not need its working folder.
            enter(Path::new(&self.recipe.working_dir)).or_else(|_| enter(&worker.scratch))?;
            if *self.headers == Headers::Same || self.finds_headers(self.recipe) {
                match replay.request(self.recipe).and_then(&compile) {
                    Err(Unrepeated::OtherHeaders(_)) => {}
                    result => return Ok(result?),
                }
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
        enter(&worker.scratch).and(result.map_err(Error::from))
    }

    /// Whether `stored` and its objects each find some header on disk, if they had any there.
    fn finds_headers(self, stored: &StoredRecipe) -> bool {
        let is_file = |header: &Header| matches!(header.place, Place::File(_));
        let finds = |recipe| {
            scan(&recipe, self.target, None)
                .headers()
                .iter()
                .any(is_file)
        };
        (stored.files.is_empty() || stored.load(self.files).is_ok_and(finds))
            && stored.parts.iter().all(|part| self.finds_headers(part))
    }
}

fn enter(folder: &Path) -> Result<()> {
    std::env::set_current_dir(folder).map_err(|error| Error::io("enter", folder, error))
}
