//! Follows every include to every place where a driver may find it.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use super::files::{self, folder_of};
use super::flags::Flags;
use super::graph::{Found, Graph, Node, Role};
use super::limits::{self, Budget, MAX_LOOKUPS};
use super::loader::Loader;
use super::macros::Macros;
use super::outline::Request;
use super::{Inputs, Place, expand, unsettled};
use crate::common::outcome::{Cause, Reason};
use crate::recipe::options::BuildOption;

/// `further` names more folders to search.
pub(super) fn walk(inputs: &Inputs, further: &[BuildOption]) -> Graph {
    let flags = Flags::of(inputs.options.iter().chain(further));
    let graph = Graph {
        folders: flags.folders,
        forced: flags.forced,
        set_by_options: flags.preset,
        shows_paths: flags.has_debug_info || flags.macros.iter().any(|own| own.uses_paths),
        options: flags.macros,
        has_unsure_folders: inputs.typed.is_some(),
        doubt: flags.doubt,
        ..Graph::default()
    };
    let mut walker = Walker {
        loader: Loader::new(graph, inputs.embedded, flags.cplusplus),
        has_embedded: inputs.embedded.is_some(),
        readable: inputs.readable,
        lookups: 0,
    };
    walker.loader.add_source(inputs.source);
    if let Err(limit) = walker.run() {
        walker.loader.graph.doubt.get_or_insert(limit);
    }
    let mut graph = walker.loader.graph;
    let mut searched = graph
        .folders
        .iter()
        .filter(|_| walker.lookups > 0 && graph.doubt.is_none());
    if let Some(map) = searched.find(|folder| files::is_header_map(folder)) {
        let text = format!(
            "{} is a header map, which cannot be followed",
            map.display()
        );
        graph.doubt.get_or_insert(unsettled(text));
    }
    graph
}

/// Its methods fail at a limit, which ends the walk. After any other doubt it goes on.
struct Walker<'a> {
    loader: Loader<'a>,
    has_embedded: bool,
    readable: Option<&'a [PathBuf]>,
    lookups: usize,
}

impl Walker<'_> {
    fn run(&mut self) -> Result<(), Reason> {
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
        while let Some(node) = self.loader.graph.nodes.get(index) {
            match self.loader.graph.texts[node.text]
                .requests
                .get(node.links.len())
            {
                Some(request) => {
                    let found = self.search(index, &request.clone())?;
                    self.loader.graph.nodes[index].links.push(found);
                }
                None => index += 1,
            }
        }
        Ok(())
    }

    /// Expands all computed includes, and tells whether any gave a new name.
    fn compute_requests(&mut self, budget: &mut Budget) -> bool {
        let graph = &self.loader.graph;
        let Some(first) = (graph.texts.iter()).find(|text| !text.outline.computed.is_empty())
        else {
            return false;
        };
        let (mut doubt, mut computed, mut words) = (None, Vec::new(), BTreeSet::new());
        let preset = graph.set_by_options.iter().map(Vec::as_slice);
        match Macros::collect(graph.outlines(), preset, budget) {
            Err(reason) => doubt = Some((first.header, reason)),
            Ok(macros) => {
                'texts: for (index, text) in graph.texts.iter().enumerate() {
                    for include in &text.outline.computed {
                        let mut names = Vec::new();
                        let result =
                            expand::names(include, &macros, budget, &mut names, &mut words);
                        computed.push((index, include.clone(), names));
                        if let Err(reason) = result {
                            let cause = reason.cause;
                            doubt.get_or_insert((text.header, reason));
                            if cause == Cause::Limit {
                                break 'texts;
                            }
                        }
                    }
                }
            }
        }
        self.loader.graph.words_in_names.append(&mut words);
        if let Some((header, reason)) = doubt {
            let text = format!("has a computed include that {}", reason.text);
            self.loader
                .graph
                .suspect(header, Reason::new(reason.cause, text));
        }
        let mut grew = false;
        for (text, include, names) in computed {
            let text = &mut self.loader.graph.texts[text];
            for request in &names {
                if text.outline.requests.insert(request.clone()) {
                    text.requests.push(request.clone());
                    grew = true;
                }
            }
            text.names.entry(include).or_default().extend(names);
        }
        grew
    }

    fn search(&mut self, includer: usize, request: &Request) -> Result<Vec<Found>, Reason> {
        let name = files::path_of(&request.name);
        let Node { header, depth, .. } = self.loader.graph.nodes[includer];
        self.loader.graph.needs_roles |= request.next;
        let mut places = Vec::new();
        if name.is_absolute() {
            places.push((Role::Absolute, Place::File(name)));
        } else {
            if let Some(header) = header.filter(|_| !request.angled) {
                let beside = match &self.loader.graph.headers[header].place {
                    Place::File(path) => Some(Place::File(folder_of(path).join(&name))),
                    Place::Embedded(path) => embedded(&folder_of(path.as_ref()).join(&name)),
                };
                places.extend(beside.map(|place| (Role::Beside, place)));
            }
            if self.has_embedded {
                places.extend(embedded(&name).map(|place| (Role::Embedded, place)));
            }
            let folders = self.loader.graph.folders.iter().enumerate();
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
            if let (Place::File(path), Some(readable)) = (&place, self.readable)
                && !lies_in(path, readable)
            {
                let path = path.display();
                return Err(unsettled(format!("a shipped recipe may not read {path}")));
            }
            // Once staged, `a/../x.h` is found only if some embedded header lies under `a`.
            let unsure = matches!(place, Place::Embedded(_)) && backtracks(&request.name);
            if let Some((node, header)) = self.loader.visit(place, request, depth + 1)? {
                found.push(Found { role, node, header });
                self.loader.graph.needs_roles |= unsure;
                if role == Role::Beside && !request.next && !unsure {
                    break;
                }
            }
        }
        Ok(found)
    }
}

/// Whether `path` is in one of `folders`, going by the names alone.
fn lies_in(path: &Path, folders: &[PathBuf]) -> bool {
    let plain = |path: &Path| {
        let mut plain = PathBuf::new();
        for part in std::path::absolute(path).ok()?.components() {
            match part {
                Component::ParentDir => _ = plain.pop(),
                part => plain.push(part),
            }
        }
        Some(plain)
    };
    let mut folders = folders.iter().filter_map(|folder| plain(folder));
    plain(path).is_some_and(|path| folders.any(|folder| path.starts_with(folder)))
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
