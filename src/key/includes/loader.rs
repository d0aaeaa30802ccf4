//! Brings files into the graph, each read, hashed and outlined only once.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use super::files::{self, Identity, Stamp, folder_of};
use super::graph::{Graph, Node, SOURCE, Text, Visit};
use super::limits::{self, MAX_DEPTH, MAX_HEADERS, MAX_KEPT_SIZE, MAX_SOURCE_SIZE, MAX_TOTAL_SIZE};
use super::outline::{Outline, Request};
use super::{Embedded, Header, Place, digest_of, unsettled};
use crate::common::digest::Digest;
use crate::common::outcome::{Cause, Reason};

/// Its methods fail only at a limit. Other doubts are noted in the graph.
#[derive(Default)]
pub(super) struct Loader<'a> {
    pub graph: Graph,
    embedded: Option<Embedded<'a>>,
    cplusplus: bool,
    by_embedded_name: BTreeMap<String, Option<Visit>>,
    /// The first node of each file.
    by_identity: BTreeMap<Identity, usize>,
    /// The nodes of files that were reached by several paths, by file and folder.
    by_folder: BTreeMap<(Identity, Option<Identity>), usize>,
    by_digest: BTreeMap<Digest, usize>,
    total_size: usize,
}

impl<'a> Loader<'a> {
    pub fn new(graph: Graph, embedded: Option<Embedded<'a>>, cplusplus: bool) -> Self {
        Self {
            graph,
            embedded,
            cplusplus,
            ..Self::default()
        }
    }

    /// Adds the source, with the includes that options force on it.
    pub fn add_source(&mut self, source: &[u8]) {
        if source.len() > MAX_SOURCE_SIZE {
            return self.graph.suspect(None, limits::too_large());
        }
        if files::check_memory(source.len()).is_err() {
            let reason = limits::past("is too large for the memory that is left");
            return self.graph.suspect(None, reason);
        }
        let mut outline = Outline::of(source, self.cplusplus);
        outline.requests.extend(self.graph.forced.iter().cloned());
        self.add_text(outline, None);
        self.add_node(SOURCE, None, 0);
    }

    /// The file at a place, read and added to the graph the first time.
    pub fn visit(
        &mut self,
        place: Place,
        request: &Request,
        depth: usize,
    ) -> Result<Option<Visit>, Reason> {
        let known = match &place {
            Place::File(path) => self.graph.searched.get(path.as_os_str()),
            Place::Embedded(name) => self.by_embedded_name.get(name),
        };
        if let Some(&visit) = known {
            return Ok(visit);
        }
        let name = String::from_utf8_lossy(&request.name);
        let visit = match self.load(&place, &name) {
            Ok(Some(header)) => Some(self.add_header(header, depth)?),
            Ok(None) => None,
            Err(reason) if reason.cause == Cause::Limit => return Err(reason),
            Err(reason) => {
                self.graph.doubt.get_or_insert(reason);
                None
            }
        };
        match place {
            Place::File(path) => self.graph.searched.insert(path.into(), visit),
            Place::Embedded(name) => self.by_embedded_name.insert(name, visit),
        };
        Ok(visit)
    }

    fn load(&mut self, place: &Place, name: &str) -> Result<Option<Header>, Reason> {
        let unreadable =
            |error: io::Error| unsettled(format!("cannot read header {name}: {error}"));
        let header = |bytes: Arc<[u8]>, stamp: Option<Stamp>| Header {
            name: name.to_owned(),
            place: place.clone(),
            digest: digest_of(&bytes),
            kept: Some(bytes),
            stamp,
        };
        match place {
            Place::Embedded(path) => {
                let bytes = self.embedded.map_or(Ok(None), |get| get(path));
                let Some(bytes) = bytes.map_err(unreadable)? else {
                    return Ok(None);
                };
                self.admit(name, bytes.len() as u64)?;
                Ok(Some(header(bytes, None)))
            }
            Place::File(path) => {
                let Some(stamp) = files::look(path).map_err(unreadable)? else {
                    return Ok(None);
                };
                let node = self.by_identity.get(&stamp.identity);
                if let Some(first) = node.and_then(|&node| self.graph.nodes[node].header) {
                    return Ok(Some(Header {
                        name: name.to_owned(),
                        place: place.clone(),
                        stamp: Some(stamp),
                        ..self.graph.headers[first].clone()
                    }));
                }
                self.admit(name, stamp.size)?;
                let bytes = files::read(path, stamp.size).map_err(unreadable)?;
                Ok(Some(header(bytes, Some(stamp))))
            }
        }
    }

    fn admit(&mut self, name: &str, size: u64) -> Result<(), Reason> {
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
        Ok(())
    }

    fn add_header(&mut self, mut header: Header, depth: usize) -> Result<Visit, Reason> {
        let index = self.graph.headers.len();
        if index >= MAX_HEADERS {
            return Err(limits::past(format!(
                "there are over {MAX_HEADERS} headers"
            )));
        }
        if depth > MAX_DEPTH {
            return Err(limits::past(format!("includes nest over {MAX_DEPTH} deep")));
        }
        let (node, digest, bytes) = (self.node_of(&header), header.digest, header.kept.clone());
        if self.total_size > MAX_KEPT_SIZE && header.stamp.is_some() {
            header.kept = None;
        }
        self.graph.headers.push(header);
        if node == self.graph.nodes.len() {
            let text = *self
                .by_digest
                .entry(digest)
                .or_insert(self.graph.texts.len());
            if let Some(bytes) = bytes.filter(|_| text == self.graph.texts.len()) {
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
        self.graph.shows_paths |= outline.uses_paths;
        if let Some(reason) = outline.doubt.take() {
            self.graph.suspect(header, reason);
        }
        let requests = outline.requests.iter().cloned().collect();
        self.graph.texts.push(Text {
            outline,
            requests,
            names: BTreeMap::new(),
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
