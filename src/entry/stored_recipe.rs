//! A recipe as an entry keeps it: enough to compile again with no app and no source tree.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Damage, Entry};
use crate::common::digest::Digest;
use crate::recipe::options::BuildOption;
use crate::recipe::{Constants, Input, Recipe, Step, embedded_name};

const RECIPE: &str = "clstash/recipe.json";

/// The format of `clstash/recipe.json`. Content is given by the name of the member that holds it,
/// and empty fields are left out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredRecipe {
    pub name: String,
    /// `build`, `compile` or `link`.
    pub step: Step,
    /// In order, each an object with one of `include_dir`, `define`, `undefine` and `other`.
    pub options: Vec<BuildOption>,
    /// The options as the app typed them, if drivers may read that text in different ways.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub typed: Option<String>,
    /// The same, if this driver read them as clstash does but another may not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quoted: Option<String>,
    /// What relative paths were relative to.
    pub working_dir: String,
    /// The SHA-256 of the signature's `step`, `option`, `source`, `constant` and `include` lines,
    /// which a rebuild must reproduce.
    pub program_digest: Digest,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// A SPIR-V module, in place of source.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub il: Option<String>,
    /// The module's specialization constants by id, each an array of bytes.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub constants: Constants,
    /// Headers that the app held, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub embedded: BTreeMap<String, String>,
    /// Headers on disk, by the path that they were looked up at. Here and in `embedded`, one that
    /// the compiler did not read is only a stub.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, String>,
    /// The objects of a link.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<StoredRecipe>,
}

impl Entry {
    pub fn recipe(&self) -> Result<StoredRecipe, Damage> {
        self.json(RECIPE)
    }

    pub fn set_recipe(&mut self, recipe: &StoredRecipe) {
        self.set_json(RECIPE, recipe);
    }
}

impl StoredRecipe {
    /// Whether its program came as an app's own binary, and so cannot be compiled again.
    pub fn is_apps_binary(&self) -> bool {
        self.step == Step::Build && self.source.is_none() && self.il.is_none()
    }

    /// Whether its headers are equal to those of `other`, or are the same files after an edit.
    pub fn has_headers_of(&self, other: &Self) -> bool {
        let paths = |own: &Self| {
            let folder = std::path::Path::new(&own.working_dir);
            Vec::from_iter(own.files.keys().map(|path| folder.join(path)))
        };
        let mut parts = self.parts.iter().zip(&other.parts);
        (self.program_digest == other.program_digest
            || (self.embedded == other.embedded && paths(self) == paths(other)))
            && parts.all(|(own, other)| own.has_headers_of(other))
    }

    /// This recipe as it is in the archive `to`, once its files have been copied there.
    pub fn copied(&self, from: &Entry, to: &mut Entry) -> Result<Self, Damage> {
        let mut copy = self.clone();
        let headers = copy.embedded.values_mut().chain(copy.files.values_mut());
        for member in headers.chain(&mut copy.source).chain(&mut copy.il) {
            *member = to.take_file(from, member)?;
        }
        for part in &mut copy.parts {
            *part = part.copied(from, to)?;
        }
        Ok(copy)
    }

    /// The recipe, with its content taken from `entry`.
    pub fn load(&self, entry: &Entry) -> Result<Recipe, Damage> {
        let header = |(name, member): (&String, &String)| {
            let outside = || Damage(format!("header {name:?} lies outside its folder"));
            Ok((
                embedded_name(name).ok_or_else(outside)?,
                entry.file(member)?.into(),
            ))
        };
        let input = match (&self.source, &self.il) {
            (Some(member), _) => Input::Source {
                text: entry.file(member)?.into(),
                embedded: self
                    .embedded
                    .iter()
                    .map(header)
                    .collect::<Result<_, Damage>>()?,
            },
            (None, Some(member)) => Input::Il {
                module: entry.file(member)?.into(),
                constants: self.constants.clone(),
            },
            (None, None) => Input::Parts,
        };
        Ok(Recipe {
            step: self.step,
            input,
            options: self.options.clone(),
            typed: self.typed.clone(),
            quoted: self.quoted.clone(),
        })
    }
}
