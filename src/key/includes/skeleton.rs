//! The directives of one file without its code, for the [questions](super::questions) to the driver.

use std::io;

use super::graph::{Graph, Role, SOURCE};
use super::outline::{Operand, Request, bracketed, directives};
use super::splice;
use super::tokens::{Tokens, split_word};
use crate::recipe::{Embedded, embedded_name};

/// Directives that are passed on as they are, but for `__has_include`.
const PASSED_ON: [&[u8]; 10] = [
    b"if",
    b"ifdef",
    b"ifndef",
    b"elif",
    b"elifdef",
    b"elifndef",
    b"else",
    b"endif",
    b"define",
    b"undef",
];
/// How the name of an include guard ends. A guard with another name only costs a question.
const GUARD_ENDINGS: [&[u8]; 5] = [b"_H", b"_HPP", b"_CL", b"_CLH", b"_INCLUDED"];

/// A file's directives, with each include leading to another skeleton.
#[derive(Default)]
pub(super) struct Skeleton {
    /// The skeleton itself, under the name that [`file_of`] gives, and the files beside it.
    pub files: Embedded,
    /// The nodes that it may include.
    pub included: Vec<usize>,
    /// Those of them that it includes whatever the macros are.
    pub always_included: Vec<usize>,
}

/// The macro that a node's skeleton defines as it is read.
pub(super) fn mark_of(node: usize) -> String {
    format!("CLSTASH_READ_{node}")
}

pub(super) fn file_of(node: usize) -> String {
    format!("clstash{node}/skeleton")
}

impl Skeleton {
    pub fn of(graph: &Graph, source: &[u8], node: usize) -> io::Result<Self> {
        let mut writer = Writer {
            graph,
            node,
            text: format!("#define {}\n", mark_of(node)).into(),
            skeleton: Skeleton::default(),
            conditionals: Vec::new(),
        };
        for request in graph.forced.iter().filter(|_| node == SOURCE) {
            writer.include_each(b"include", &[request]);
        }
        graph.with_text(&graph.texts[graph.nodes[node].text], source, |text| {
            splice::read_as_c(text, |piece| directives(piece).for_each(|d| writer.add(d)));
        })?;
        let mut skeleton = writer.skeleton;
        skeleton.files.insert(file_of(node), writer.text.into());
        Ok(skeleton)
    }
}

struct Writer<'a> {
    graph: &'a Graph,
    node: usize,
    text: Vec<u8>,
    skeleton: Skeleton,
    /// For each open conditional, whether it is more than an include guard.
    conditionals: Vec<bool>,
}

impl<'a> Writer<'a> {
    fn add(&mut self, line: &[u8]) {
        let (name, rest) = split_word(line);
        match name {
            b"ifndef" => self.conditionals.push(!self.is_guard(split_word(rest).0)),
            b"if" | b"ifdef" => self.conditionals.push(true),
            b"endif" => _ = self.conditionals.pop(),
            [b'e', b'l', ..] => self.conditionals.iter_mut().for_each(|own| *own = true),
            b"include" | b"__include_macros" => self.include(b"include", rest, false),
            b"include_next" => self.include(b"include", rest, true),
            b"import" => self.include(name, rest, false),
            _ => {}
        }
        let is_known_pragma =
            || matches!(split_word(rest).0, b"once" | b"push_macro" | b"pop_macro");
        if matches!(name, b"if" | b"elif") {
            let condition = self.with_tests_answered(rest);
            self.text.extend([b"#", name, &condition, b"\n"].concat());
        } else if PASSED_ON.contains(&name) || (name == b"pragma" && is_known_pragma()) {
            self.text.extend([b"#", line, b"\n"].concat());
        }
    }

    /// Whether `#ifndef name` is sure to hold the first time, being this file's include guard.
    fn is_guard(&self, name: &[u8]) -> bool {
        let graph = self.graph;
        let length = name.iter().rposition(|&byte| byte != b'_');
        let stem = name[..length.map_or(0, |last| last + 1)].to_ascii_uppercase();
        let definers = (0..graph.texts.len()).filter(|&text| {
            let mut lines = graph.texts[text].outline.defines.iter();
            lines.any(|line| split_word(line).0 == name)
        });
        GUARD_ENDINGS.iter().any(|ending| stem.ends_with(ending))
            && !graph.set_by_options.contains(name)
            && definers.eq([graph.nodes[self.node].text])
    }

    fn include(&mut self, directive: &[u8], operand: &[u8], next: bool) {
        let mut requests = self.requests(operand, next);
        requests.retain(|request| !self.targets(request).is_empty());
        // The driver can be left to choose among several relative names. Each gets a file that
        // leads on, at the first place where such a name is looked for.
        let file_for = |request: &&Request| {
            let name = str::from_utf8(&request.name).ok()?;
            embedded_name(name).filter(|plain| plain == name && !next)?;
            Some(match request.angled {
                true => name.to_owned(),
                false => format!("clstash{}/{name}", self.node),
            })
        };
        let files: Option<Vec<_>> = requests.iter().map(file_for).collect();
        let Some(files) = files.filter(|files| files.len() > 1) else {
            return self.include_each(directive, &requests);
        };
        for (request, file) in requests.iter().zip(files) {
            let targets = self.targets(request);
            let text = includes_of(directive, &targets);
            self.skeleton.files.insert(file, text.into());
            self.skeleton.included.extend(targets);
        }
        let test = [b"#if __has_include(", operand, b")\n"].concat();
        self.text
            .extend([&test[..], b"#include ", operand, b"\n#endif\n"].concat());
    }

    fn include_each(&mut self, directive: &[u8], requests: &[&Request]) {
        let targets = Vec::from_iter(requests.iter().flat_map(|own| self.targets(own)));
        self.text.extend(includes_of(directive, &targets));
        if !self.conditionals.contains(&true) {
            self.skeleton.always_included.extend(&targets);
        }
        self.skeleton.included.extend(targets);
    }

    /// The condition with 1 or 0 for each `__has_include(..)`, since the real files are elsewhere.
    fn with_tests_answered(&self, condition: &[u8]) -> Vec<u8> {
        let (mut tokens, mut answered) = (Tokens(condition), Vec::new());
        while let Some(token) = tokens.next() {
            answered.extend(token.spaced.then_some(b' '));
            let is_test = token.is("__has_include") || token.is("__has_include_next");
            let mut after = tokens.clone();
            match is_test.then(|| bracketed(&mut after)).flatten() {
                Some(operand) => {
                    let requests = self.requests(operand, token.text.ends_with(b"next"));
                    let is_there = requests.iter().any(|own| !self.targets(own).is_empty());
                    answered.extend(if is_there { b"(1)" } else { b"(0)" });
                    tokens = after;
                }
                None => answered.extend_from_slice(&token.text),
            }
        }
        answered
    }

    /// Every name that an operand may stand for.
    fn requests(&self, operand: &[u8], next: bool) -> Vec<&'a Request> {
        let text = &self.graph.texts[self.graph.nodes[self.node].text];
        match Operand::parse(operand, next) {
            Some(Operand::Name(request)) => Vec::from_iter(text.outline.requests.get(&request)),
            Some(Operand::Computed(own)) => {
                Vec::from_iter(text.names.get(&own).into_iter().flatten())
            }
            None => Vec::new(),
        }
    }

    /// The nodes that some driver would take for `request`: the working folder's, and the first
    /// of the others. Where the order of the search is not known, they are all that were found.
    fn targets(&self, request: &Request) -> Vec<usize> {
        let graph = self.graph;
        let link = graph.links(self.node).find(|(own, _)| *own == request);
        let found = link.map_or(&[][..], |(_, found)| found);
        let takes_any = graph.needs_roles || graph.has_unsure_folders;
        let others = found.iter().filter(|found| found.role != Role::Working);
        let working = found.iter().filter(|found| found.role == Role::Working);
        let taken = working.chain(others.take(if takes_any { usize::MAX } else { 1 }));
        let mut nodes = Vec::from_iter(taken.map(|found| found.node));
        nodes.dedup();
        nodes
    }
}

fn includes_of(directive: &[u8], nodes: &[usize]) -> Vec<u8> {
    let line = |&node: &usize| [b"#", directive, b" <", file_of(node).as_bytes(), b">\n"].concat();
    nodes.iter().flat_map(line).collect()
}
