//! From the recipe in an entry back to a request.

use std::path::{Component, Path};
use std::sync::Arc;
use std::time::SystemTime;

use super::built::BuiltProgram;
use super::compile::compile;
use super::engine::Engine;
use super::flow::obtain;
use super::header_tree::within;
use super::request::{Keyed, Request};
use crate::common::error::{Error, ErrorKind, Result};
use crate::driver::Target;
use crate::entry::{Entry, StoredRecipe};
use crate::recipe::options::BuildOption;

/// How a stored recipe is to be repeated.
#[derive(Clone, Copy)]
pub(crate) struct Replay<'a> {
    pub engine: &'a Arc<Engine>,
    /// The archive that holds the recipe's source and headers.
    pub files: &'a Entry,
    pub target: &'a Target,
    /// Where its headers were written out, if they are not to be read from where they were.
    pub tree: Option<&'a Path>,
    /// Whether its headers may have changed, so that it is another program now.
    pub may_differ: bool,
    /// If set, its objects are compiled with this salt, and neither loaded nor stored.
    pub salt: Option<&'a str>,
}

impl Replay<'_> {
    /// The request that `stored` describes, with its objects built.
    pub fn request(self, stored: &StoredRecipe) -> Result<Request> {
        self.signed(stored).map(|(request, _)| request)
    }

    fn signed(self, stored: &StoredRecipe) -> Result<(Request, Keyed)> {
        let (name, recipe) = (stored.name.clone(), stored.load(self.files)?);
        let mut request = Request::new(name, recipe, self.target.clone());
        request.header_tree = self.tree.map(Into::into);
        for option in &mut request.recipe.options {
            if let (BuildOption::IncludeDir(folder), Some(tree)) = (option, self.tree)
                && starts_elsewhere(Path::new(folder))
            {
                *folder = within(tree, &Path::new(&stored.working_dir).join(&folder))
                    .to_string_lossy()
                    .into_owned();
            }
        }
        for part in &stored.parts {
            request.parts.push(self.part(part)?);
        }
        let differs = |why: String| Error::new(ErrorKind::NotFound, why);
        let keyed = self.engine.key_maker.make_key(&request);
        let keyed = keyed.map_err(|reason| differs(reason.text))?;
        match self.may_differ || keyed.signature.program_digest() == stored.program_digest {
            true => Ok((request, keyed)),
            false if self.tree.is_some() => Err(differs(unrepeatable(stored, self.files, &keyed))),
            false => Err(differs("its headers have changed since".into())),
        }
    }

    fn part(self, stored: &StoredRecipe) -> Result<Arc<BuiltProgram>> {
        let (request, keyed) = self.signed(stored)?;
        let request = Arc::new(request);
        if self.salt.is_none() {
            let build = obtain(self.engine, &request).map_err(|failed| failed.error)?;
            return Ok(build.built);
        }
        let compiled = compile(&self.engine.tiers, &request, self.salt)?;
        let (handle, began) = (Some(compiled.handle), SystemTime::now());
        let mut built = BuiltProgram::new(self.engine, &request, handle, began);
        built.keyed = Some(keyed.into());
        Ok(built.into())
    }
}

/// Whether `path` starts at a root or a drive. Windows calls it absolute only if it has both.
fn starts_elsewhere(path: &Path) -> bool {
    let start = path.components().next();
    matches!(start, Some(Component::RootDir | Component::Prefix(_)))
}

/// Why copies of the headers did not give the program that `stored` describes.
fn unrepeatable(stored: &StoredRecipe, entry: &Entry, now: &Keyed) -> String {
    let is_found = |member: &String| {
        let mut headers = now.includes.headers().iter();
        headers.any(|header| {
            entry
                .file(member)
                .is_ok_and(|bytes| header.digest == crate::key::includes::digest_of(bytes))
        })
    };
    match stored.files.iter().find(|(_, member)| !is_found(member)) {
        Some((path, _)) => {
            format!(
                "it reaches {path} by an absolute path or a link, and that file is gone or has changed"
            )
        }
        None if now.includes.uses_paths => {
            "it uses __FILE__, so its code depends on where its headers lay".into()
        }
        None => "its headers cannot be laid out as they were: they were reached through links, \
                 or a file has appeared at an absolute path that it names"
            .into(),
    }
}
