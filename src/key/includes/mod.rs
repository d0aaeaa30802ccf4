//! Finds every header that a build may read, and describes them for the signature.
//!
//! Conditions are never evaluated, since only the driver knows all the macros. Every branch is
//! followed instead, so the files found are a superset of those that any driver reads.
//!
//! For the key, `outline` reads one text, `expand` works out computed names, `walk` follows them
//! through the folders, `assembled` looks for names that macros put together, `fold` finds the
//! places that no driver can tell apart, and `describe` writes the fields.
//!
//! At a miss, `questions` asks the driver what a scan cannot know, `watch` checks that the
//! folders hold still during the compile, and `stub` replaces the headers that were not read.

mod assembled;
mod assembly;
mod builtins;
mod code;
mod definition;
mod describe;
mod expand;
mod files;
mod flags;
mod fold;
mod graph;
mod header;
pub mod internals;
mod limits;
mod loader;
mod macros;
mod outline;
mod pasting;
mod questions;
mod skeleton;
mod splice;
mod stub;
#[cfg(test)]
mod tests;
mod tokens;
mod walk;
mod watch;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use header::{Header, Place, digest_of};
pub(crate) use questions::{Answers, Questions};
pub(crate) use watch::HeaderWatch;

use crate::common::outcome::{Cause, Reason};
use crate::key::signature::Field;
use crate::recipe::options::BuildOption;
use crate::recipe::spelling;
use graph::Graph;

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
    /// If set, no file outside these folders is looked at, and a need for one is a doubt.
    pub readable: Option<&'a [PathBuf]>,
}

/// The headers of one build.
#[derive(Default)]
pub(crate) struct Includes {
    /// All that headers, folders and their order can change, in a fixed order.
    pub fields: Vec<Field>,
    /// Why the fields cannot be relied on. The build must then bypass the cache.
    pub doubt: Option<Reason>,
    /// Whether the headers' paths get into the code, as with `__FILE__` or `-g`. The fields then
    /// hold them, except for the folder where embedded headers are staged.
    pub uses_paths: bool,
    /// Filled in once the driver has been [asked](Self::ask_driver).
    pub answers: std::sync::OnceLock<Result<Answers, String>>,
    graph: Graph,
}

impl Includes {
    /// Every file that a driver may read, once for each path that led to it.
    pub fn headers(&self) -> &[Header] {
        &self.graph.headers
    }

    /// Whether no header was touched between two scans, even by an edit that was undone.
    pub fn unchanged(&self, later: &Self) -> bool {
        let stamps = self.headers().iter().map(|header| &header.stamp);
        self.fields == later.fields
            && self.doubt == later.doubt
            && stamps.eq(later.headers().iter().map(|header| &header.stamp))
    }

    /// Starts to watch every path at which a header was looked for. Call it before the compile.
    /// `expects_changes` says that an earlier compile of this program was disturbed.
    pub fn watch(&self, expects_changes: bool) -> HeaderWatch {
        HeaderWatch::start(self.graph.searched.keys().map(Path::new), expects_changes)
    }
}

/// Finds the headers of a build. What it cannot settle becomes [`Includes::doubt`].
pub(crate) fn scan(inputs: &Inputs) -> Includes {
    let possible = inputs.typed.map(spelling::possible_folders);
    let possible = possible.into_iter().flatten().map(BuildOption::IncludeDir);
    let further = Vec::from_iter(possible.filter(|folder| !inputs.options.contains(folder)));
    let mut graph = walk::walk(inputs, &further);
    let mut doubt = graph.doubt.take();
    if doubt.is_none() {
        match assembled::check(&graph, inputs.source) {
            Ok(shows_paths) => graph.shows_paths |= shows_paths,
            Err(reason) => doubt = Some(reason),
        }
    }
    let fields = describe::fields(&graph, inputs.source).unwrap_or_else(|reason| {
        doubt.get_or_insert(reason);
        Vec::new()
    });
    graph.forget_large_texts();
    Includes {
        fields,
        doubt,
        uses_paths: graph.shows_paths,
        answers: Default::default(),
        graph,
    }
}

fn unsettled(text: impl Into<String>) -> Reason {
    Reason::new(Cause::Unsettled, text)
}
