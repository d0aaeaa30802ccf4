//! What a walk finds: texts, the places they lie in, and where each include may lead.

use std::path::Path;

use super::files::Identity;
use super::outline::{Outline, Request};
use super::{Header, Place};
use crate::common::outcome::Reason;

/// The index of the program's own source, among both texts and nodes.
pub(super) const SOURCE: usize = 0;

#[derive(Default)]
pub(super) struct Graph<'a> {
    pub source: &'a [u8],
    pub folders: Vec<&'a Path>,
    pub texts: Vec<Text>,
    pub nodes: Vec<Node>,
    pub headers: Vec<Header>,
    pub uses_paths: bool,
    /// Some search depends on more than the order of the places, so none may be folded.
    pub needs_roles: bool,
    /// An option may hold `_Pragma("once")`, or a part of it.
    pub options_hint_once: bool,
    pub doubt: Option<Reason>,
}

/// Distinct bytes, shared by all the files that have them.
pub(super) struct Text {
    pub outline: Outline,
    /// The outline's requests, then those that were computed.
    pub requests: Vec<Request>,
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

impl Graph<'_> {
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

    pub fn bytes(&self, text: &Text) -> &[u8] {
        text.header
            .map_or(self.source, |header| &self.headers[header].bytes)
    }

    /// Keeps the first doubt. The reason's text goes on from the name of the header or source.
    pub fn suspect(&mut self, header: Option<usize>, reason: Reason) {
        let text = match header {
            Some(header) => format!("header {} {}", self.headers[header].name, reason.text),
            None => format!("the source {}", reason.text),
        };
        self.doubt.get_or_insert(Reason::new(reason.cause, text));
    }
}
