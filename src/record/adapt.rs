//! Fitting recorded options to this start. Apps name the device and their own folders in their
//! options, and mostly in the same way for every program.

use serde::{Deserialize, Serialize};

use crate::entry::StoredRecipe;
use crate::recipe::options::BuildOption;

/// How an app has asked for one program. The fields are those of a [`StoredRecipe`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Manner {
    pub options: Vec<BuildOption>,
    pub typed: Option<String>,
    pub quoted: Option<String>,
    pub working_dir: String,
}

/// Changes `recipe` and its objects as the app has changed other programs: each of `changes` is a
/// recorded recipe, and how the app has asked for it now.
#[cfg_attr(not(feature = "cli"), allow(dead_code))]
pub(crate) fn adapt(recipe: &mut StoredRecipe, changes: &[(&StoredRecipe, &Manner)]) {
    (recipe.parts.iter_mut()).for_each(|part| adapt(part, changes));
    let from_same_folder = changes
        .iter()
        .find(|(from, _)| from.working_dir == recipe.working_dir);
    if let Some((_, now)) = from_same_folder {
        recipe.working_dir.clone_from(&now.working_dir);
    }
    let mut of_step = changes.iter().filter(|(from, _)| from.step == recipe.step);
    let is_twin =
        |from: &StoredRecipe| from.options == recipe.options && from.typed == recipe.typed;
    if let Some((_, now)) = of_step.clone().find(|(from, _)| is_twin(from)) {
        let now = Manner::clone(now);
        (recipe.options, recipe.typed, recipe.quoted) = (now.options, now.typed, now.quoted);
    } else if let Some((from, now)) = of_step.next().filter(|_| recipe.typed.is_none()) {
        let before = recipe.options.clone();
        patch(&mut recipe.options, &from.options, &now.options);
        recipe.quoted.take_if(|_| recipe.options != before);
    }
}

/// Repeats in `options` each edit that leads `from` one list `to` the other.
fn patch(options: &mut Vec<BuildOption>, mut from: &[BuildOption], mut to: &[BuildOption]) {
    let mut last_kept = None;
    loop {
        let place_in_both = |(at, own)| Some((at, to.iter().position(|other| other == own)?));
        let kept = from.iter().enumerate().find_map(place_in_both);
        let (in_from, in_to) = kept.unwrap_or((from.len(), to.len()));
        let (removed, added) = (&from[..in_from], &to[..in_to]);
        let place = match (removed.is_empty(), last_kept) {
            (false, _) => options.iter().position(|own| removed.contains(own)),
            (true, Some(last)) => options.iter().position(|own| own == last).map(|at| at + 1),
            (true, None) => Some(0),
        };
        if let Some(place) = place {
            options.retain(|own| !removed.contains(own));
            options.splice(place..place, added.iter().cloned());
        }
        if kept.is_none() {
            return;
        }
        last_kept = Some(&from[in_from]);
        (from, to) = (&from[in_from + 1..], &to[in_to + 1..]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recipe::options::{join, parse};

    #[test]
    fn an_edit_is_repeated_where_the_options_have_its_place() {
        for (from, to, before, after) in [
            (
                "-DAMD -w -DA",
                "-DNV -DSM -w -DA",
                "-DAMD -w -DB",
                "-DNV -DSM -w -DB",
            ),
            ("-w -DA", "-w -DFP64 -DA", "-DB -w", "-DB -w -DFP64"),
            ("-I old -DA", "-I new -DA", "-DB -I old", "-DB -I new"),
            ("-DSIZE=1 -w", "-DSIZE=2 -w", "-DSIZE=9 -w", "-DSIZE=9 -w"),
            ("-w -DX", "-w", "-w -DX -DB", "-w -DB"),
        ] {
            let mut options = parse(before);
            patch(&mut options, &parse(from), &parse(to));
            assert_eq!(join(&options), after);
        }
    }
}
