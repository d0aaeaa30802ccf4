//! Follows every include to every place where a driver may find it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Component, Path};
use std::sync::Arc;

use super::files::{self, Identity, Stamp};
use super::flags::Flags;
use super::graph::{Found, Graph, Node, Role, SOURCE, Text};
use super::limits::{
    self, Budget, MAX_DEPTH, MAX_HEADERS, MAX_LOOKUPS, MAX_SOURCE_SIZE, MAX_TOTAL_SIZE,
};
use super::macros::Macros;
use super::outline::{Outline, Request};
use super::{Header, Inputs, Place, expand, unsettled};
use crate::digest::Digest;
use crate::options::BuildOption;
use crate::outcome::{Cause, Reason};

pub(super) fn walk<'a>(inputs: &'a Inputs) -> Graph<'a> {
    let mut flags = Flags::of(inputs.options);
    let hints_once = |option: &BuildOption| matches!(option, BuildOption::Define(text) if text.contains("once") || text.contains("_Pragma"));
    let graph = Graph {
        source: inputs.source,
        folders: std::mem::take(&mut flags.folders),
        uses_paths: flags.macros.iter().any(|outline| outline.uses_paths),
        options_hint_once: inputs.options.iter().any(hints_once),
        doubt: flags.doubt.take().or_else(|| {
            let reason = flags
                .macros
                .iter()
                .find_map(|outline| outline.doubt.as_ref())?;
            Some(Reason::new(
                reason.cause,
                format!("a -D option {}", reason.text),
            ))
        }),
        ..Graph::default()
    };
    let mut walker = Walker {
        inputs,
        flags,
        graph,
        by_path: BTreeMap::new(),
        by_embedded_name: BTreeMap::new(),
        by_identity: BTreeMap::new(),
        by_folder: BTreeMap::new(),
        by_digest: BTreeMap::new(),
        lookups: 0,
        total_size: 0,
    };
    if let Err(limit) = walker.run() {
        walker.graph.doubt.get_or_insert(limit);
    }
    walker.graph
}

/// A node, and the header for the path that led to it.
type Hit = Option<(usize, usize)>;

/// Its methods fail at a limit, which ends the walk. Other doubts are noted, and it goes on.
struct Walker<'a> {
    inputs: &'a Inputs<'a>,
    flags: Flags<'a>,
    graph: Graph<'a>,
    by_path: BTreeMap<OsString, Hit>,
    by_embedded_name: BTreeMap<String, Hit>,
    /// The first node of each file.
    by_identity: BTreeMap<Identity, usize>,
    /// The nodes of files that were reached by several paths, by file and folder.
    by_folder: BTreeMap<(Identity, Option<Identity>), usize>,
    by_digest: BTreeMap<Digest, usize>,
    lookups: usize,
    total_size: usize,
}

impl Walker<'_> {
    fn run(&mut self) -> Result<(), Reason> {
        if self.inputs.source.len() > MAX_SOURCE_SIZE {
            self.graph.suspect(None, limits::too_large());
            return Ok(());
        }
        let mut outline = Outline::of(self.inputs.source, self.flags.cplusplus);
        outline.requests.extend(self.flags.forced.drain(..));
        self.add_text(outline, None);
        self.add_node(SOURCE, None, 0);
        let mut budget = Budget::new();
        // New headers bring new macros, which can give a computed include new names.
        loop {
            self.follow_requests()?;
            if !self.compute_requests(&mut budget) {
                return Ok(());
            }
        }
    }

    fn follow_requests(&mut self) -> Result<(), Reason> {
        let mut index = 0;
        while let Some(node) = self.graph.nodes.get(index) {
            match self.graph.texts[node.text].requests.get(node.links.len()) {
                Some(request) => {
                    let found = self.search(index, &request.clone())?;
                    self.graph.nodes[index].links.push(found);
                }
                None => index += 1,
            }
        }
        Ok(())
    }

    /// Expands all computed includes, and tells whether any gave a new name.
    fn compute_requests(&mut self, budget: &mut Budget) -> bool {
        let texts = &self.graph.texts;
        let Some(first) = texts.iter().find(|text| !text.outline.computed.is_empty()) else {
            return false;
        };
        let outlines = texts
            .iter()
            .map(|text| &text.outline)
            .chain(&self.flags.macros);
        let (mut doubt, mut computed) = (None, Vec::new());
        match Macros::collect(outlines, self.flags.preset.iter().copied(), budget) {
            Err(reason) => doubt = Some((first.header, reason)),
            Ok(macros) => {
                'texts: for (index, text) in texts.iter().enumerate() {
                    let mut names = Vec::new();
                    for include in &text.outline.computed {
                        if let Err(reason) = expand::names(include, &macros, budget, &mut names) {
                            let cause = reason.cause;
                            doubt.get_or_insert((text.header, reason));
                            if cause == Cause::Limit {
                                break 'texts;
                            }
                        }
                    }
                    computed.extend(names.into_iter().map(|name| (index, name)));
                }
            }
        }
        if let Some((header, reason)) = doubt {
            let text = format!("has a computed include that {}", reason.text);
            self.graph.suspect(header, Reason::new(reason.cause, text));
        }
        let mut grew = false;
        for (text, request) in computed {
            let text = &mut self.graph.texts[text];
            if text.outline.requests.insert(request.clone()) {
                text.requests.push(request);
                grew = true;
            }
        }
        grew
    }

    fn search(&mut self, includer: usize, request: &Request) -> Result<Vec<Found>, Reason> {
        let name = files::path_of(&request.name);
        let Node { header, depth, .. } = self.graph.nodes[includer];
        self.graph.needs_roles |= request.next;
        let mut places = Vec::new();
        if name.is_absolute() {
            places.push((Role::Absolute, Place::File(name)));
        } else {
            if let Some(header) = header.filter(|_| !request.angled) {
                let beside = match &self.graph.headers[header].place {
                    Place::File(path) => Some(Place::File(folder_of(path).join(&name))),
                    Place::Embedded(path) => embedded(&folder_of(path.as_ref()).join(&name)),
                };
                places.extend(beside.map(|place| (Role::Beside, place)));
            }
            if self.inputs.embedded.is_some() {
                places.extend(embedded(&name).map(|place| (Role::Embedded, place)));
            }
            let folders = self.graph.folders.iter().enumerate();
            places
                .extend(folders.map(|(n, path)| (Role::Folder(n), Place::File(path.join(&name)))));
            places.push((Role::Working, Place::File(Path::new(".").join(&name))));
        }
        self.lookups += places.len();
        if self.lookups > MAX_LOOKUPS {
            return Err(limits::too_many_lookups());
        }
        let mut found = Vec::new();
        for (role, place) in places {
            // Once staged, `a/../x.h` is found only if some embedded header lies under `a`.
            let unsure = matches!(place, Place::Embedded(_)) && backtracks(&request.name);
            if let Some((node, header)) = self.visit(place, request, depth + 1)? {
                found.push(Found { role, node, header });
                self.graph.needs_roles |= unsure;
                if role == Role::Beside && !request.next && !unsure {
                    break;
                }
            }
        }
        Ok(found)
    }

    fn visit(&mut self, place: Place, request: &Request, depth: usize) -> Result<Hit, Reason> {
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
                let bytes = self.inputs.embedded.map_or(Ok(None), |get| get(path));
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
                self.add_text(Outline::of(&bytes, self.flags.cplusplus), Some(index));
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

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// The embedded header at a relative path, unless the path leaves the embedded folder.
fn embedded(path: &Path) -> Option<Place> {
    let mut parts = Vec::new();
    for component in path.components() {
        match component {
            Component::Normal(part) => parts.push(part.to_str()?),
            Component::ParentDir => _ = parts.pop()?,
            Component::CurDir => {}
            Component::RootDir | Component::Prefix(_) => return None,
        }
    }
    (!parts.is_empty()).then(|| Place::Embedded(parts.join("/")))
}

/// Whether a name enters a folder and then leaves it.
fn backtracks(name: &[u8]) -> bool {
    let path = files::path_of(name);
    let mut inside = path
        .components()
        .skip_while(|part| !matches!(part, Component::Normal(_)));
    inside.any(|part| part == Component::ParentDir)
}
