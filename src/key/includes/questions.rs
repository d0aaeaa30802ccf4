//! What only the driver knows: which headers it reads, and which names it defines as macros.
//!
//! Both are asked with one small program. It has the directives of every file and none of their
//! code, and it answers by the names of its kernels. Most builds have nothing to ask.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;

use super::graph::{Graph, SOURCE};
use super::skeleton::{Skeleton, file_of, mark_of};
use super::{Header, Includes, stub};
use crate::common::digest::Digest;
use crate::recipe::Embedded;

/// The kernel that is always there, so that no names can be told from no answer.
const ANSWERED: &str = "clstash_answered";

/// The program that asks, to be built with the macros of the build that it asks about.
pub(crate) struct Questions {
    pub source: Vec<u8>,
    pub headers: Embedded,
}

pub(crate) struct Answers {
    /// A word of a computed include that the driver defines. The header's name is then unknown.
    pub driver_macro: Option<String>,
    /// The headers that the compiler reads, by digest.
    read: BTreeSet<Digest>,
}

impl Includes {
    /// Finds out what the scan of `source` left open. `ask` builds a program and gives its
    /// kernels' names, and is called only if something was left open.
    pub fn ask_driver(
        &self,
        source: &[u8],
        ask: impl FnOnce(Questions) -> io::Result<BTreeSet<String>>,
    ) -> io::Result<Answers> {
        let graph = &self.graph;
        let is_open = |word: &&Vec<u8>| word.is_ascii() && !graph.set_by_options.contains(*word);
        let words = graph.words_in_names.iter().filter(is_open);
        let words = Vec::from_iter(words.map(|word| String::from_utf8_lossy(word).into_owned()));
        let mut skeletons = Skeletons::new();
        let sure = reach(graph, source, &mut skeletons, |own| &own.always_included)?;
        let mut read = BTreeSet::from_iter(sure.iter().filter_map(|&node| graph.digest(node)));
        let kernels =
            reach(graph, source, &mut skeletons, |own| &own.included).and_then(|mut unsure| {
                unsure.retain(|&node| graph.digest(node).is_some_and(|own| !read.contains(&own)));
                if words.is_empty() && unsure.is_empty() {
                    return Ok(BTreeSet::new());
                }
                let kernels = ask(questions(&words, &unsure, skeletons))?;
                let has_answered = kernels.contains(ANSWERED);
                (has_answered.then_some(kernels))
                    .ok_or_else(|| io::Error::other("it named no kernels"))
            });
        let kernels = match kernels {
            // The key does not depend on which headers are stored, so those in doubt are left out.
            Err(_) if words.is_empty() => BTreeSet::new(),
            kernels => kernels?,
        };
        let is_read = |node: &usize| kernels.contains(&kernel_for_node(*node));
        let nodes = (0..graph.nodes.len()).filter(is_read);
        read.extend(nodes.filter_map(|node| graph.digest(node)));
        let defined = (0..words.len()).find(|&index| kernels.contains(&kernel_for_word(index)));
        let driver_macro = defined.map(|index| words[index].clone());
        Ok(Answers { driver_macro, read })
    }

    /// What an entry keeps of a header: its text if the compiler is known to read it and the text
    /// can be had, and otherwise a stub.
    pub fn text_to_store(&self, header: &Header, answers: Option<&Answers>) -> Arc<[u8]> {
        let is_read = answers.is_some_and(|answers| answers.read.contains(&header.digest));
        let text = is_read.then(|| header.text().ok()).flatten();
        text.unwrap_or_else(|| stub::of(&self.graph, header.digest).into())
    }
}

fn questions(words: &[String], nodes: &BTreeSet<usize>, skeletons: Skeletons) -> Questions {
    let kernel = |name: &str| format!("__kernel void {name}(void) {{}}\n");
    let if_defined = |word: &str, name: String| format!("#ifdef {word}\n{}#endif\n", kernel(&name));
    let (mut source, mut headers) = (kernel(ANSWERED), Embedded::new());
    for (index, word) in words.iter().enumerate() {
        source += &if_defined(word, kernel_for_word(index));
    }
    if !nodes.is_empty() {
        source += &format!("#include <{}>\n", file_of(SOURCE));
        source += "#undef __kernel\n#undef void\n";
        headers.extend(skeletons.into_values().flat_map(|own| own.files));
    }
    for &node in nodes {
        source += &if_defined(&mark_of(node), kernel_for_node(node));
    }
    let source = source.into();
    Questions { source, headers }
}

fn kernel_for_word(index: usize) -> String {
    format!("clstash_word_{index}")
}

fn kernel_for_node(node: usize) -> String {
    format!("clstash_file_{node}")
}

/// By node.
type Skeletons = BTreeMap<usize, Skeleton>;

/// The nodes that `edges` lead to from the source. Their skeletons are made on the way.
fn reach(
    graph: &Graph,
    source: &[u8],
    skeletons: &mut Skeletons,
    edges: fn(&Skeleton) -> &Vec<usize>,
) -> io::Result<BTreeSet<usize>> {
    let (mut reached, mut waiting) = (BTreeSet::new(), vec![SOURCE]);
    while let Some(node) = waiting.pop().filter(|_| !graph.headers.is_empty()) {
        if !reached.insert(node) {
            continue;
        }
        if let Entry::Vacant(slot) = skeletons.entry(node) {
            slot.insert(Skeleton::of(graph, source, node)?);
        }
        waiting.extend(edges(&skeletons[&node]));
    }
    Ok(reached)
}
