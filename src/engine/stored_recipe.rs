//! From a request to the recipe that its entry keeps.

use super::driver_questions::answers;
use super::request::{Keyed, Request};
use crate::entry::{Entry, StoredRecipe};
use crate::key::includes::Place;
use crate::recipe::Input;

/// Describes `request`, adding its source, headers and objects to `entry`. Of a header that the
/// compiler does not read, only a stub is added.
pub(super) fn stored_recipe(request: &Request, keyed: &Keyed, entry: &mut Entry) -> StoredRecipe {
    let mut stored = StoredRecipe {
        name: request.name.clone(),
        step: request.recipe.step,
        options: request.recipe.options.clone(),
        typed: request.recipe.typed.clone(),
        quoted: request.recipe.quoted.clone(),
        working_dir: std::env::current_dir()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned(),
        program_digest: keyed.signature.program_digest(),
        source: request.recipe.source().map(|text| entry.add_file(text)),
        il: None,
        constants: Default::default(),
        embedded: Default::default(),
        files: Default::default(),
        parts: Vec::new(),
    };
    if let Input::Il { module, constants } = &request.recipe.input {
        (stored.il, stored.constants) = (Some(entry.add_file(module)), constants.clone());
    }
    for header in keyed.includes.headers() {
        let answers = answers(request, keyed).ok();
        let member = entry.add_file(&keyed.includes.text_to_store(header, answers));
        match &header.place {
            Place::Embedded(name) => stored.embedded.insert(name.clone(), member),
            Place::File(path) => stored
                .files
                .insert(path.to_string_lossy().into_owned(), member),
        };
    }
    let parts = request
        .parts
        .iter()
        .filter_map(|part| Some(stored_recipe(part.request(), part.keyed()?, entry)));
    stored.parts = parts.collect();
    stored
}
