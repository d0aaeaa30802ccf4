//! Decides whether an app's options go to a driver as they were typed.

use super::key_maker::scan;
use crate::driver::Target;
use crate::recipe::options::{BuildOption, needs_quotes};
use crate::recipe::{Recipe, spelling};

/// Notes in `recipe` the `text` that its options were parsed from, as far as `target` or another
/// driver needs it.
pub(crate) fn note_options_text(recipe: &mut Recipe, text: &str, target: &Target) {
    (recipe.typed, recipe.quoted) = (None, None);
    let reads_quotes = (target.driver.quirks.reads_quoted_folders)(&target.platform_identity);
    if !spelling::is_usual(text, reads_quotes) || would_show_an_alias(recipe, target) {
        recipe.typed = Some(text.into());
    } else if !spelling::is_usual(text, false) {
        recipe.quoted = Some(text.into());
    }
}

/// A folder with an awkward name gets [another](super::staging) for the compile, which `__FILE__`
/// would show.
fn would_show_an_alias(recipe: &Recipe, target: &Target) -> bool {
    let is_awkward = |option: &BuildOption| matches!(option, BuildOption::IncludeDir(folder) if needs_quotes(folder));
    recipe.options.iter().any(is_awkward) && {
        let includes = scan(recipe, target, None);
        includes.uses_paths || includes.doubt.is_some()
    }
}
