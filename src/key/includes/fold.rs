//! Finds the files that no driver could tell apart, so that where they lie need not count.
//!
//! Two files are alike if they have the same bytes and each of their includes leads to files
//! that are alike. That is enough unless the program can see which file is which.

use std::collections::BTreeMap;

use memchr::memmem;

use super::assembled;
use super::graph::{Found, Graph, Role, SOURCE};
use super::outline::Request;
use super::tokens::is_ascii_word_byte;

/// Links to compare before giving up. Not folding costs hits, and is never wrong.
const MAX_COMPARISONS: usize = 1_000_000;

/// When a driver looks in the working folder ahead of the `-I` folders, given whether the
/// include is quoted and whether it is in the source.
const WORKING_FOLDER_FIRST: [fn(bool, bool) -> bool; 4] = [
    |_, _| false,
    |quoted, in_source| quoted && in_source,
    |quoted, _| quoted,
    |_, _| true,
];

/// A class for each node, shared by those that are alike; `None` if places must not be folded.
pub(super) fn classes(graph: &Graph, source: &[u8]) -> Option<Vec<usize>> {
    if graph.signs_paths() || graph.needs_roles {
        return None;
    }
    let by_text = graph.nodes.iter().map(|node| node.text).collect();
    if graph.texts.len() == graph.nodes.len() {
        return Some(by_text);
    }
    let classes = refine(graph, by_text)?;
    (!has_file_in_unlike_folders(graph, &classes) && !reaches_once_only_twins(graph, source))
        .then_some(classes)
}

/// The files of a link that can make a difference: the first of each class in the search, and
/// the working folder's unless it is like the one that would be found without it.
pub(super) fn distinct(found: &[Found], classes: &[usize]) -> Vec<Found> {
    let mut kept: Vec<Found> = Vec::new();
    for candidate in found {
        let rivals = if candidate.role == Role::Working {
            1
        } else {
            kept.len()
        };
        let is_alike = |rival: &Found| classes[rival.node] == classes[candidate.node];
        if !kept.iter().take(rivals).any(is_alike) {
            kept.push(*candidate);
        }
    }
    kept
}

/// Splits classes until the members of each agree on where their includes lead.
fn refine(graph: &Graph, mut classes: Vec<usize>) -> Option<Vec<usize>> {
    let (mut count, mut comparisons) = (graph.texts.len(), 0);
    while comparisons < MAX_COMPARISONS {
        let mut numbers = BTreeMap::new();
        let mut refined = Vec::with_capacity(classes.len());
        for (node, &class) in graph.nodes.iter().zip(&classes) {
            comparisons += 1 + node.links.iter().map(|link| 1 + link.len()).sum::<usize>();
            let targets = |link: &Vec<Found>| -> Vec<_> {
                let kept = distinct(link, &classes).into_iter();
                kept.map(|found| (found.role == Role::Working, classes[found.node]))
                    .collect()
            };
            let links: Vec<_> = node.links.iter().map(targets).collect();
            let free = numbers.len();
            refined.push(*numbers.entry((class, links)).or_insert(free));
        }
        if numbers.len() == count {
            return Some(classes);
        }
        (count, classes) = (numbers.len(), refined);
    }
    None
}

/// Clang remembers one folder for a file that links put in several, so which are one file counts.
fn has_file_in_unlike_folders(graph: &Graph, classes: &[usize]) -> bool {
    let mut first = BTreeMap::new();
    let mut nodes = classes.iter().enumerate();
    nodes.any(|(node, class)| *first.entry(graph.file_id(node)).or_insert(class) != class)
}

/// Whether some driver reaches two copies of a file that is read only once. It would read both,
/// where it would read one file once.
fn reaches_once_only_twins(graph: &Graph, source: &[u8]) -> bool {
    let any_may_be_once = any_file_may_be_once_only(graph, source);
    WORKING_FOLDER_FIRST.iter().any(|working_first| {
        let mut file_of_text = BTreeMap::new();
        let mut reached = vec![false; graph.nodes.len()];
        let mut waiting = vec![SOURCE];
        while let Some(node) = waiting.pop() {
            if std::mem::replace(&mut reached[node], true) {
                continue;
            }
            let (text, file) = (graph.nodes[node].text, graph.file_id(node));
            if (any_may_be_once || graph.texts[text].outline.pragma_once)
                && *file_of_text.entry(text).or_insert(file) != file
            {
                return true;
            }
            let taken = |(request, found): (&Request, &[Found])| {
                let first = working_first(!request.angled, node == SOURCE);
                let working = found
                    .last()
                    .filter(|last| first && last.role == Role::Working);
                Some(working.or(found.first())?.node)
            };
            waiting.extend(graph.links(node).filter_map(taken));
        }
        false
    })
}

/// `#import` and `_Pragma("once")` in a macro act on files other than their own.
fn any_file_may_be_once_only(graph: &Graph, source: &[u8]) -> bool {
    let mentions = |word: &str| {
        let mut found = false;
        let look = |text: &[u8]| {
            let starts_word = |at: usize| at == 0 || !is_ascii_word_byte(text[at - 1]);
            found |= memmem::find_iter(text, word).any(starts_word);
        };
        graph.read_all(source, look).is_err() || found
    };
    let options_mention = |word: &str| {
        let mut lines = graph.options.iter().flat_map(|own| own.defines.iter());
        lines.any(|line| memmem::find(line, word.as_bytes()).is_some())
    };
    let may_paste = |word: &str| match assembled::pasted_pieces(graph, source) {
        Ok([anywhere, _]) => anywhere.can_make(word),
        Err(_) => true,
    };
    let may_have = |word: &str| mentions(word) || may_paste(word);
    let starts_pragma = mentions("_P") || graph.outlines().any(|own| own.starts_builtin);
    options_mention("once")
        || options_mention("_Pragma")
        || graph.outlines().any(|outline| outline.imports)
        || (starts_pragma && may_have("_Pragma") && may_have("once"))
}
