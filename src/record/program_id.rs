//! What a program is known by, whatever the device, the driver and the headers' text.

use serde::{Deserialize, Serialize};

use crate::common::digest::Digest;
use crate::entry::StoredRecipe;
use crate::recipe::options::BuildOption;
use crate::recipe::{Constants, Step};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct ProgramId {
    /// Of the source alone, or of a link's sources. Apps choose their options by the device.
    pub source: Digest,
    /// Of the step, the options and the constants too.
    pub whole: Digest,
}

impl ProgramId {
    /// `source` is the digest of the text or the module, in hex. A link has `parts` instead.
    pub fn new(
        step: Step,
        source: &str,
        (options, typed): (&[BuildOption], Option<&str>),
        constants: &Constants,
        parts: &[Self],
    ) -> Self {
        let options = Vec::from_iter(options.iter().filter(|own| !own.is_include_dir()));
        let (sources, wholes): (Vec<_>, Vec<_>) =
            parts.iter().map(|part| (part.source, part.whole)).unzip();
        let source = digest_of(&(source, sources));
        let whole = digest_of(&(step, source, options, typed, constants, wholes));
        Self { source, whole }
    }

    /// For a recipe of a record, whose files are named by their digests.
    pub fn of(recipe: &StoredRecipe) -> Self {
        let member = recipe.source.as_ref().or(recipe.il.as_ref());
        let source = member.and_then(|own| own.rsplit('/').next());
        Self::new(
            recipe.step,
            source.unwrap_or_default(),
            (&recipe.options, recipe.typed.as_deref()),
            &recipe.constants,
            &Vec::from_iter(recipe.parts.iter().map(Self::of)),
        )
    }
}

/// Ids are stored, so they are made of JSON, whose text no later compiler will change.
fn digest_of(value: &impl Serialize) -> Digest {
    Digest::of(serde_json::to_vec(value).unwrap_or_default())
}
