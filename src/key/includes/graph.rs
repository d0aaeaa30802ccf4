//! What a walk finds: texts, the places they lie in, and where each include may lead.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

use super::files::Identity;
use super::outline::{Computed, Outline, Request};
use super::{Header, Place, splice, unsettled};
use crate::common::digest::Digest;
use crate::common::outcome::Reason;

/// The index of the program's own source, among both texts and nodes.
pub(super) const SOURCE: usize = 0;

/// The index of a node, and of the header for the path that led to it.
pub(super) type Visit = (usize, usize);

#[derive(Default)]
pub(super) struct Graph {
    pub folders: Vec<PathBuf>,
    /// The files that `-include` and `-imacros` name.
    pub forced: Vec<Request>,
    /// The `-D` and `-U` options, read as directives.
    pub options: Vec<Outline>,
    /// The macros that `-D` defines on every driver.
    pub set_by_options: BTreeSet<Vec<u8>>,
    pub texts: Vec<Text>,
    pub nodes: Vec<Node>,
    pub headers: Vec<Header>,
    /// Every path that was looked at, and what was found there.
    pub searched: BTreeMap<OsString, Option<Visit>>,
    /// The words that computed includes looked up as macros.
    pub words_in_names: BTreeSet<Vec<u8>>,
    /// The headers' paths get into the code.
    pub shows_paths: bool,
    /// Drivers differ on which folders the options name, so it counts which one holds each file.
    pub has_unsure_folders: bool,
    /// Some search depends on more than the order of the places, so none may be folded.
    pub needs_roles: bool,
    pub doubt: Option<Reason>,
}

/// Distinct bytes, shared by all the files that have them.
pub(super) struct Text {
    pub outline: Outline,
    /// The outline's requests, then those that were computed.
    pub requests: Vec<Request>,
    /// The names that each computed include may have.
    pub names: BTreeMap<Computed, BTreeSet<Request>>,
    /// The first header with these bytes; `None` for the source.
    pub header: Option<usize>,
}

/// One file in one folder. The folder counts because quoted includes look there first.
pub(super) struct Node {
    pub text: usize,
    /// The first header that led here; `None` for the source.
    pub header: Option<usize>,
    pub depth: usize,
    /// For each of the text's requests, the files found, in the order of [`Role`].
    pub links: Vec<Vec<Found>>,
}

#[derive(Clone, Copy)]
pub(super) struct Found {
    pub role: Role,
    pub node: usize,
    pub header: usize,
}

/// Why a place is searched. All drivers keep this order, except that each puts the working
/// folder where it likes, or leaves it out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Absolute,
    Beside,
    Embedded,
    Folder(usize),
    Working,
}

/// What `#pragma once` goes by.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum FileId<'a> {
    Source,
    Embedded(&'a str),
    File(&'a Identity),
}

impl Graph {
    /// Whether the signature must hold the headers' paths.
    pub fn signs_paths(&self) -> bool {
        self.shows_paths || self.has_unsure_folders
    }

    /// The outlines of all texts and options.
    pub fn outlines(&self) -> impl Iterator<Item = &Outline> + Clone {
        let texts = self.texts.iter().map(|text| &text.outline);
        texts.chain(&self.options)
    }

    /// `None` for the source.
    pub fn digest(&self, node: usize) -> Option<Digest> {
        Some(self.headers[self.nodes[node].header?].digest)
    }

    pub fn file_id(&self, node: usize) -> FileId<'_> {
        let header = self.nodes[node].header.map(|header| &self.headers[header]);
        match header.map(|header| (&header.place, &header.stamp)) {
            Some((Place::Embedded(name), _)) => FileId::Embedded(name),
            Some((_, Some(stamp))) => FileId::File(&stamp.identity),
            _ => FileId::Source,
        }
    }

    /// A node's requests, each with the files found for it.
    pub fn links(&self, node: usize) -> impl Iterator<Item = (&Request, &[Found])> {
        let node = &self.nodes[node];
        let links = node.links.iter().map(Vec::as_slice);
        self.texts[node.text].requests.iter().zip(links)
    }

    /// Gives `read` the bytes of `text`. Fails if they have to be read again, and cannot be.
    pub fn with_text<T>(
        &self,
        text: &Text,
        source: &[u8],
        read: impl FnOnce(&[u8]) -> T,
    ) -> io::Result<T> {
        let Some(header) = text.header.map(|index| &self.headers[index]) else {
            return Ok(read(source));
        };
        let named =
            |error| io::Error::other(format!("cannot read header {}: {error}", header.name));
        Ok(read(&header.text().map_err(named)?))
    }

    /// Gives `read` every text, in pieces with their lines joined.
    pub fn read_all(&self, source: &[u8], mut read: impl FnMut(&[u8])) -> Result<(), Reason> {
        self.texts.iter().try_for_each(|text| {
            self.with_text(text, source, |text| splice::read_joined(text, &mut read))
                .map_err(|error| unsettled(error.to_string()))
        })
    }

    /// Lets go of the macros of headers that were too large to keep, but for those that make names.
    pub fn forget_large_texts(&mut self) {
        for text in &mut self.texts {
            if text
                .header
                .is_some_and(|own| self.headers[own].kept.is_none())
            {
                let makes_names = |name: &[u8]| self.words_in_names.contains(name);
                text.outline.defines = text.outline.defines.about(makes_names);
                text.outline.undefines = text.outline.undefines.about(makes_names);
            }
        }
    }

    /// Keeps the first doubt. The header's name, or "the source", is put before the reason's text.
    pub fn suspect(&mut self, header: Option<usize>, reason: Reason) {
        let text = match header {
            Some(header) => format!("header {} {}", self.headers[header].name, reason.text),
            None => format!("the source {}", reason.text),
        };
        self.doubt.get_or_insert(Reason::new(reason.cause, text));
    }
}
