//! Finds every header that a build may read, and describes them for the signature.
//!
//! Conditions are never evaluated, since only the driver knows all the macros. Every branch is
//! followed instead, so the files found are a superset of those that any driver reads.
//!
//! `outline` reads one text, `expand` works out computed names, `walk` follows them through the
//! folders, `fold` finds the places that no driver can tell apart, and `describe` writes fields.

mod code;
mod describe;
mod expand;
mod files;
mod flags;
mod fold;
mod graph;
pub mod internals;
mod limits;
mod loader;
mod macros;
mod outline;
mod predefined;
mod splice;
#[cfg(test)]
mod tests;
mod tokens;
mod walk;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use crate::common::digest::Digest;
use crate::common::outcome::{Cause, Reason};
use crate::key::signature::Field;
use crate::recipe::options::BuildOption;
use crate::recipe::spelling;

/// Gives a header that the app holds, by its normalised relative name, such as `sub/x.h`.
pub(crate) type Embedded<'a> = &'a dyn Fn(&str) -> io::Result<Option<Arc<[u8]>>>;

/// What the compiler is given. Relative paths start at the process's working folder.
pub(crate) struct Inputs<'a> {
    pub source: &'a [u8],
    /// In order, with those that come from the driver's variables.
    pub options: &'a [BuildOption],
    /// The app's own options, if drivers may read [other folders](crate::recipe::spelling) in them.
    pub typed: Option<&'a str>,
    /// Searched as one more `-I` folder, before all the others.
    pub embedded: Option<Embedded<'a>>,
}

/// The headers of one build.
#[derive(Clone, Debug, Default)]
pub(crate) struct Includes {
    /// All that headers, folders and their order can change, in a fixed order.
    pub fields: Vec<Field>,
    /// Every file that a driver may read, once for each path that led to it.
    pub headers: Vec<Header>,
    /// Why the fields cannot be relied on. The build must then bypass the cache.
    pub doubt: Option<Reason>,
    /// Whether the program can see its headers' paths, as with `__FILE__`. The fields then hold
    /// them, except for the folder where embedded headers are staged.
    pub uses_paths: bool,
}

/// A file that a directive may lead to.
#[derive(Clone, Debug)]
pub(crate) struct Header {
    /// As spelled in the first directive that led here.
    pub name: String,
    pub place: Place,
    pub bytes: Arc<[u8]>,
    pub digest: Digest,
    stamp: Option<files::Stamp>,
}

/// Where a header was found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    /// Held by the app, under this normalised name.
    Embedded(String),
    /// The folder joined with the name: not canonicalised, and relative if the folder was.
    File(PathBuf),
}

impl Includes {
    /// Whether no header was touched between two scans, even by an edit that was undone.
    pub fn unchanged(&self, later: &Self) -> bool {
        let stamps = self.headers.iter().map(|header| &header.stamp);
        self.fields == later.fields
            && self.doubt == later.doubt
            && stamps.eq(later.headers.iter().map(|header| &header.stamp))
    }
}

/// Finds the headers of a build. What it cannot settle becomes [`Includes::doubt`].
pub(crate) fn scan(inputs: &Inputs) -> Includes {
    let possible = inputs.typed.map(spelling::possible_folders);
    let possible = possible.into_iter().flatten().map(BuildOption::IncludeDir);
    let further = Vec::from_iter(possible.filter(|folder| !inputs.options.contains(folder)));
    let graph = walk::walk(inputs, &further);
    let (fields, doubt) = match describe::fields(&graph) {
        Ok(fields) => (fields, graph.doubt),
        Err(reason) => (Vec::new(), graph.doubt.or(Some(reason))),
    };
    Includes {
        fields,
        headers: graph.headers,
        doubt,
        uses_paths: graph.uses_paths,
    }
}

fn unsettled(text: impl Into<String>) -> Reason {
    Reason::new(Cause::Unsettled, text)
}
