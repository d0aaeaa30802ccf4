//! From the recipe in an entry back to a request.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use super::apps_options::note_options_text;
use super::built::BuiltProgram;
use super::compile::compile;
use super::flow::obtain;
use super::header_tree::{self, within};
use super::key_maker::scan_with;
use super::parts::Engine;
use super::request::{Keyed, Request};
use super::unrepeated::Unrepeated;
use crate::common::error::{Error, Result};
use crate::driver::{Target, clang_system_folders};
use crate::entry::{Entry, StoredRecipe};
use crate::key::includes::digest_of;
use crate::key::signature::Signature;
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
    /// If set, only the tree and these folders may be read. They are not moved into the tree.
    pub apps_folders: Option<&'a BTreeSet<String>>,
    /// Whether its headers may have changed, so that it is another program now.
    pub may_differ: bool,
    /// If set, its objects are compiled with this salt, and neither loaded nor stored.
    pub salt: Option<&'a str>,
}

impl Replay<'_> {
    /// The request that `stored` describes, with its objects built.
    pub fn request(self, stored: &StoredRecipe) -> Result<Request, Unrepeated> {
        self.signed(stored).map(|(request, _)| request)
    }

    fn signed(self, stored: &StoredRecipe) -> Result<(Request, Keyed), Unrepeated> {
        let (name, recipe) = (
            stored.name.clone(),
            stored.load(self.files).map_err(Error::from)?,
        );
        let mut request = Request::new(name, recipe, self.target.clone());
        request.header_tree = self.tree.map(Into::into);
        if let Some(tree) = self.tree {
            let stays = |folder: &str| self.apps_folders.is_some_and(|own| own.contains(folder));
            header_tree::move_folders(
                &mut request.recipe,
                stored.working_dir.as_ref(),
                tree,
                stays,
            );
            request.readable = self.apps_folders.map(|own| {
                let folders = own.iter().cloned().chain(clang_system_folders());
                folders.map(Into::into).chain([tree.into()]).collect()
            });
        }
        for part in &stored.parts {
            request.parts.push(self.part(part)?);
        }
        let sign = |request: &Request| {
            let keyed = self.engine.key_maker.make_key(request);
            keyed.map_err(|reason| Unrepeated::OtherHeaders(reason.text))
        };
        let keyed = sign(&request)?;
        if !self.may_differ && !is_same_program(stored, &request, &keyed) {
            return Err(Unrepeated::OtherHeaders(match self.tree {
                Some(_) => why_copies_differ(stored, self.files, &keyed),
                None => "its headers have changed since".into(),
            }));
        }
        // This driver may read the app's options in another way than the first did.
        let recipe = &mut request.recipe;
        let Some(text) = recipe.typed.take().or(recipe.quoted.take()) else {
            return Ok((request, keyed));
        };
        note_options_text(recipe, &text, self.target);
        sign(&request).map(|keyed| (request, keyed))
    }

    fn part(self, stored: &StoredRecipe) -> Result<Arc<BuiltProgram>, Unrepeated> {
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

/// Whether `request` has the source, options and headers that `stored` was signed with.
///
/// Drivers differ in whether they search the system's folders, where a host's headers are found.
/// So the first driver's search is repeated too, in both of the ways that it may have had.
fn is_same_program(stored: &StoredRecipe, request: &Request, keyed: &Keyed) -> bool {
    let digest_with = |system_folders: Vec<String>| {
        let mut recipe = request.recipe.clone();
        let in_tree = |folder: String| match &request.header_tree {
            Some(tree) => within(tree, folder.as_ref()).to_string_lossy().into_owned(),
            None => folder,
        };
        let folders = system_folders.into_iter().map(in_tree);
        recipe.options.extend(folders.map(BuildOption::IncludeDir));
        let includes = scan_with(&recipe, &recipe.options, None);
        let signature = Signature::new(&[], &recipe, &includes.fields, &[]);
        header_tree::as_apps_signature(signature, request, &includes).program_digest()
    };
    keyed.signature.program_digest() == stored.program_digest
        || digest_with(Vec::new()) == stored.program_digest
        || digest_with(clang_system_folders()) == stored.program_digest
}

/// Why copies of the headers did not give the program that `stored` describes.
fn why_copies_differ(stored: &StoredRecipe, entry: &Entry, now: &Keyed) -> String {
    let is_found = |member: &String| {
        let digest = entry.file(member).map(digest_of).ok();
        (now.includes.headers().iter()).any(|header| Some(header.digest) == digest)
    };
    match stored.files.iter().find(|(_, member)| !is_found(member)) {
        Some((path, _)) => {
            format!(
                "it reaches {path} by an absolute path or a link, and that file is gone or has changed"
            )
        }
        None if now.includes.uses_paths => {
            "it uses __FILE__ or -g, so its code depends on where its headers lay".into()
        }
        None => "its headers cannot be laid out as they were: they were reached through links, \
                 or a file has appeared at an absolute path that it names"
            .into(),
    }
}
