//! The scanner, opened to this project's tests, benchmarks and fuzz targets.

use std::path::PathBuf;
use std::sync::Arc;

use super::{Includes, Inputs, Place};
use crate::common::digest::Key;
use crate::common::outcome::Cause;
use crate::key::signature::Signature;
use crate::recipe::options::{self, BuildOption};
use crate::recipe::{Input, Recipe, Step};

/// The result of a scan.
pub struct Scan(Includes);

/// Scans a source. Each option is one word, such as `-Idir` or `-DNAME=1`.
pub fn scan_includes(source: &[u8], options: &[String], embedded: &[(&str, &[u8])]) -> Scan {
    let option = |word: &String| match word.split_at_checked(2) {
        Some(("-I", folder)) => BuildOption::IncludeDir(folder.to_owned()),
        Some(("-D", text)) => BuildOption::Define(text.to_owned()),
        Some(("-U", name)) => BuildOption::Undefine(name.to_owned()),
        _ => BuildOption::Other(word.clone()),
    };
    let get = |wanted: &str| {
        let header = embedded.iter().find(|(name, _)| *name == wanted);
        Ok(header.map(|&(_, bytes)| Arc::from(bytes)))
    };
    Scan(super::scan(&Inputs {
        readable: None,
        typed: None,
        source,
        options: &options.iter().map(option).collect::<Vec<_>>(),
        embedded: (!embedded.is_empty()).then_some(&get),
    }))
}

/// Signs a program as a build does, less the part about the machine. `None` is a bypass.
pub fn sign_source(source: &Arc<[u8]>, options: &str) -> Option<Key> {
    let options = options::parse(options);
    let includes = super::scan(&Inputs {
        readable: None,
        typed: None,
        source,
        options: &options,
        embedded: None,
    });
    let input = Input::Source {
        text: source.clone(),
        embedded: Default::default(),
    };
    let recipe = Recipe::new(Step::Build, input, options);
    let signature = Signature::new(&[], &recipe, &includes.fields, &[]);
    includes.doubt.is_none().then(|| signature.key())
}

impl Scan {
    /// The subject and value of each signature field.
    pub fn fields(&self) -> Vec<(String, String)> {
        let fields = self.0.fields.iter().cloned();
        fields.map(|field| (field.subject, field.value)).collect()
    }

    /// The path of each header that is a file.
    pub fn files(&self) -> Vec<PathBuf> {
        let path = |header: &super::Header| match &header.place {
            Place::File(path) => Some(path.clone()),
            Place::Embedded(_) => None,
        };
        self.0.headers().iter().filter_map(path).collect()
    }

    /// The name of each embedded header that was reached.
    pub fn embedded(&self) -> Vec<&str> {
        let names = self.0.headers().iter().map(|header| match &header.place {
            Place::Embedded(name) => Some(name.as_str()),
            Place::File(_) => None,
        });
        names.flatten().collect()
    }

    /// Why the build would bypass the cache.
    pub fn doubt(&self) -> Option<(Cause, &str)> {
        let reason = self.0.doubt.as_ref()?;
        Some((reason.cause, &reason.text))
    }
}
