//! Writes a graph as signature fields: one for each include of each distinct header.
//!
//! ```text
//! common.h   quoted in the source: DIGEST
//! types.h    quoted in header common.h: DIGEST, then DIGEST #2; in the working folder DIGEST #3
//! stdint.h   angled in header types.h #2: absent
//! ```
//!
//! Headers go by the name that led to them, with a number where several share it, and never by
//! their digest: an edit changes only the fields about the edited header.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;

use super::graph::{FileId, Found, Graph, Role, SOURCE};
use super::limits::{self, MAX_LOOKUPS};
use super::outline::Request;
use super::{Place, files, fold, unsettled};
use crate::common::outcome::Reason;
use crate::key::signature::Field;

const TAG: &str = "include";

pub(super) fn fields(graph: &Graph, source: &[u8]) -> Result<Vec<Field>, Reason> {
    if graph.nodes.is_empty() {
        return Ok(Vec::new());
    }
    let mut writer = Writer {
        graph,
        classes: fold::classes(graph, source),
        numbers: BTreeMap::new(),
        waiting: VecDeque::from([(SOURCE, "the source".to_owned())]),
        first_labels: BTreeMap::new(),
    };
    let folders = if writer.classes.is_none() {
        folder_names(graph)
    } else {
        BTreeMap::new()
    };
    let (mut fields, mut written) = (Vec::new(), 0);
    while let Some((node, includer)) = writer.waiting.pop_front() {
        let mut links: Vec<_> = graph.links(node).collect();
        links.sort_by_key(|&(request, _)| request);
        for (request, found) in links {
            written += found.len().max(1);
            if written > MAX_LOOKUPS {
                return Err(limits::too_many_lookups());
            }
            let places = match &writer.classes {
                Some(classes) => writer.folded(request, &fold::distinct(found, classes)),
                None => writer.by_role(request, found, &folders),
            };
            let quoting = if request.angled { "angled" } else { "quoted" };
            let next = if request.next { " next" } else { "" };
            let value = format!("{quoting}{next} in {includer}: {places}");
            fields.push(Field::new(
                TAG,
                String::from_utf8_lossy(&request.name),
                value,
            ));
        }
    }
    fields.extend(working_folder(graph)?);
    Ok(fields)
}

struct Writer<'a> {
    graph: &'a Graph,
    classes: Option<Vec<usize>>,
    /// For each name, the number of each class that it has led to.
    numbers: BTreeMap<&'a [u8], BTreeMap<usize, usize>>,
    /// Nodes still to be written, with their labels.
    waiting: VecDeque<(usize, String)>,
    first_labels: BTreeMap<FileId<'a>, String>,
}

impl<'a> Writer<'a> {
    fn folded(&mut self, request: &'a Request, found: &[Found]) -> String {
        let mut text = String::new();
        if found
            .first()
            .is_none_or(|first| first.role == Role::Working)
        {
            text += "absent";
        }
        for found in found {
            text += match found.role {
                Role::Working => "; in the working folder ",
                _ if text.is_empty() => "",
                _ => ", then ",
            };
            let (number, _) = self.enter(request, found);
            text += &format!("{}{number}", self.graph.headers[found.header].digest);
        }
        text
    }

    /// Every place with its role, which places are one file, and the paths if they can be seen.
    fn by_role(
        &mut self,
        request: &'a Request,
        found: &[Found],
        folders: &BTreeMap<usize, String>,
    ) -> String {
        let mut places = Vec::new();
        for found in found {
            let role = match found.role {
                Role::Absolute => "at its path",
                Role::Beside => "beside",
                Role::Embedded => "embedded",
                Role::Folder(index) => &folders[&index],
                Role::Working => "in the working folder",
            };
            let header = &self.graph.headers[found.header];
            let (number, label) = self.enter(request, found);
            let mut place = format!("{role} {}{number}", header.digest);
            let file = self.graph.file_id(found.node);
            let first = self
                .first_labels
                .entry(file)
                .or_insert_with(|| label.clone());
            if *first != label {
                place += &format!(", the same file as {first}");
            }
            if let (true, Place::File(path)) = (self.graph.signs_paths(), &header.place) {
                place += &format!(", at {}", spelled(path));
            }
            places.push(place);
        }
        if places.is_empty() {
            "absent".to_owned()
        } else {
            places.join("; ")
        }
    }

    /// Gives a file's number under this name and its label, and queues it if it is new.
    fn enter(&mut self, request: &'a Request, found: &Found) -> (String, String) {
        let class = self
            .classes
            .as_ref()
            .map_or(found.node, |classes| classes[found.node]);
        let numbers = self.numbers.entry(&request.name).or_default();
        let known = numbers.len();
        let number = match *numbers.entry(class).or_insert(known + 1) {
            1 => String::new(),
            number => format!(" #{number}"),
        };
        let label = format!("header {}{number}", String::from_utf8_lossy(&request.name));
        if numbers.len() > known {
            self.waiting.push_back((found.node, label.clone()));
        }
        (number, label)
    }
}

/// Numbers the `-I` folders that hold a header. A compiler drops a folder that it has already.
fn folder_names(graph: &Graph) -> BTreeMap<usize, String> {
    let mut names = BTreeMap::new();
    for found in graph.nodes.iter().flat_map(|node| &node.links).flatten() {
        if let Role::Folder(index) = found.role {
            names.insert(index, String::new());
        }
    }
    let mut first = BTreeMap::from([(files::identity(Path::new(".")), 0)]);
    for (number, (&index, name)) in (1..).zip(&mut names) {
        *name = match *first
            .entry(files::identity(&graph.folders[index]))
            .or_insert(number)
        {
            0 => format!("in folder {number} (the working folder)"),
            same if same < number => format!("in folder {number} (folder {same} again)"),
            _ => format!("in folder {number}"),
        };
    }
    names
}

/// A driver may make a relative path absolute before `__FILE__` shows it.
fn working_folder(graph: &Graph) -> Result<Option<Field>, Reason> {
    let mut headers = graph.headers.iter().filter(|_| graph.signs_paths());
    let is_relative = |place: &Place| matches!(place, Place::File(path) if path.is_relative());
    let Some(header) = headers.find(|header| is_relative(&header.place)) else {
        return Ok(None);
    };
    let folder = std::env::current_dir()
        .map_err(|error| unsettled(format!("cannot tell the working folder: {error}")))?;
    let value = format!("found from {}", spelled(&folder));
    Ok(Some(Field::new(TAG, &header.name, value)))
}

/// A path in a form that no other path has, even if it is not UTF-8.
fn spelled(path: &Path) -> String {
    format!("{path:?}")
}
