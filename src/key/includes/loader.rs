//! Brings files into the graph, each read, hashed and outlined only once.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::sync::Arc;

use super::files::{self, Identity, Stamp, folder_of};
use super::graph::{Graph, Node, SOURCE, Text};
use super::limits::{self, MAX_DEPTH, MAX_HEADERS, MAX_SOURCE_SIZE, MAX_TOTAL_SIZE};
use super::outline::{Outline, Request};
use super::{Embedded, Header, Place, unsettled};
use crate::common::digest::Digest;
use crate::common::outcome::{Cause, Reason};

/// A node, and the header for the path that led to it.
type Hit = Option<(usize, usize)>;

/// Its methods fail only at a limit. Other doubts are noted in the graph.
#[derive(Default)]
pub(super) struct Loader<'a> {
    pub graph: Graph<'a>,
    embedded: Option<Embedded<'a>>,
    cplusplus: bool,
    by_path: BTreeMap<OsString, Hit>,
    by_embedded_name: BTreeMap<String, Hit>,
    /// The first node of each file.
    by_identity: BTreeMap<Identity, usize>,
    /// The nodes of files that were reached by several paths, by file and folder.
    by_folder: BTreeMap<(Identity, Option<Identity>), usize>,
    by_digest: BTreeMap<Digest, usize>,
    total_size: usize,
}

impl<'a> Loader<'a> {
    pub fn new(graph: Graph<'a>, embedded: Option<Embedded<'a>>, cplusplus: bool) -> Self {
        Self {
            graph,
            embedded,
            cplusplus,
            ..Self::default()
        }
    }

    /// Adds the source, with the includes that options force on it.
    pub fn add_source(&mut self, forced: &[Request]) {
        if self.graph.source.len() > MAX_SOURCE_SIZE {
            return self.graph.suspect(None, limits::too_large());
        }
        let mut outline = Outline::of(self.graph.source, self.cplusplus);
        outline.requests.extend(forced.iter().cloned());
        self.add_text(outline, None);
        self.add_node(SOURCE, None, 0);
    }

    /// The file at a place, read and added to the graph the first time.
    pub fn visit(&mut self, place: Place, request: &Request, depth: usize) -> Result<Hit, Reason> {
        let known = match &place {
            Place::File(path) => self.by_path.get(path.as_os_str()),
            Place::Embedded(name) => self.by_embedded_name.get(name),
        };
        if let Some(&hit) = known {
            return Ok(hit);
        }
        let name = String::from_utf8_lossy(&request.name);
        let hit = match self.load(&place, &name) {
            Ok(Some(header)) => Some(self.add_header(header, depth)?),
            Ok(None) => None,
            Err(reason) if reason.cause == Cause::Limit => return Err(reason),
            Err(reason) => {
                self.graph.doubt.get_or_insert(reason);
                None
            }
        };
        match place {
            Place::File(path) => self.by_path.insert(path.into(), hit),
            Place::Embedded(name) => self.by_embedded_name.insert(name, hit),
        };
        Ok(hit)
    }

    fn load(&mut self, place: &Place, name: &str) -> Result<Option<Header>, Reason> {
        let unreadable =
            |error: io::Error| unsettled(format!("cannot read header {name}: {error}"));
        let header = |bytes: Arc<[u8]>, digest: Option<Digest>, stamp: Option<Stamp>| Header {
            name: name.to_owned(),
            place: place.clone(),
            digest: digest.unwrap_or_else(|| Digest::of(&bytes)),
            bytes,
            stamp,
        };
        match place {
            Place::Embedded(path) => {
                let bytes = self.embedded.map_or(Ok(None), |get| get(path));
                let Some(bytes) = bytes.map_err(unreadable)? else {
                    return Ok(None);
                };
                self.admit(name, bytes.len() as u64)?;
                Ok(Some(header(bytes, None, None)))
            }
            Place::File(path) => {
                let Some(stamp) = files::look(path).map_err(unreadable)? else {
                    return Ok(None);
                };
                let node = self.by_identity.get(&stamp.identity);
                if let Some(first) = node.and_then(|&node| self.graph.nodes[node].header) {
                    let Header { bytes, digest, .. } = &self.graph.headers[first];
                    return Ok(Some(header(bytes.clone(), Some(*digest), Some(stamp))));
                }
                let size = self.admit(name, stamp.size)?;
                let bytes = files::read(path, size).map_err(unreadable)?;
                Ok(Some(header(bytes, None, Some(stamp))))
            }
        }
    }

    fn admit(&mut self, name: &str, size: u64) -> Result<usize, Reason> {
        if size > MAX_SOURCE_SIZE as u64 {
            return Err(limits::past(format!(
                "header {name} {}",
                limits::too_large().text
            )));
        }
        self.total_size += size as usize;
        if self.total_size > MAX_TOTAL_SIZE {
            let limit = MAX_TOTAL_SIZE >> 20;
            return Err(limits::past(format!("the headers hold over {limit} MiB")));
        }
        Ok(size as usize)
    }

    fn add_header(&mut self, header: Header, depth: usize) -> Result<(usize, usize), Reason> {
        let index = self.graph.headers.len();
        if index >= MAX_HEADERS {
            return Err(limits::past(format!(
                "there are over {MAX_HEADERS} headers"
            )));
        }
        if depth > MAX_DEPTH {
            return Err(limits::past(format!("includes nest over {MAX_DEPTH} deep")));
        }
        let (node, digest, bytes) = (self.node_of(&header), header.digest, header.bytes.clone());
        self.graph.headers.push(header);
        if node == self.graph.nodes.len() {
            let text = *self
                .by_digest
                .entry(digest)
                .or_insert(self.graph.texts.len());
            if text == self.graph.texts.len() {
                self.add_text(Outline::of(&bytes, self.cplusplus), Some(index));
            }
            self.add_node(text, Some(index), depth);
        }
        Ok((node, index))
    }

    /// The node of the same file in the same folder, or else the next free one. This is what
    /// ends a cycle whose paths keep growing, as through `../lib/x.h`.
    fn node_of(&mut self, header: &Header) -> usize {
        let free = self.graph.nodes.len();
        let Some(Stamp { identity, .. }) = &header.stamp else {
            return free;
        };
        let first = *self.by_identity.entry(identity.clone()).or_insert(free);
        let Some(first_header) = self.graph.nodes.get(first).and_then(|node| node.header) else {
            return free;
        };
        let key = |header: &Header| match &header.place {
            Place::File(path) => (identity.clone(), files::identity(folder_of(path))),
            Place::Embedded(_) => (identity.clone(), None),
        };
        self.by_folder
            .insert(key(&self.graph.headers[first_header]), first);
        *self.by_folder.entry(key(header)).or_insert(free)
    }

    fn add_text(&mut self, mut outline: Outline, header: Option<usize>) {
        self.graph.uses_paths |= outline.uses_paths;
        if let Some(reason) = outline.doubt.take() {
            self.graph.suspect(header, reason);
        }
        let requests = outline.requests.iter().cloned().collect();
        self.graph.texts.push(Text {
            outline,
            requests,
            header,
        });
    }

    fn add_node(&mut self, text: usize, header: Option<usize>, depth: usize) {
        let links = Vec::new();
        self.graph.nodes.push(Node {
            text,
            header,
            depth,
            links,
        });
    }
}
