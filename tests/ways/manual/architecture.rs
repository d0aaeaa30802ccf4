//! What ARCHITECTURE.md says of imports: they point down its map, and they form no cycle.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;

use crate::installed::in_checkout;
use crate::support::files_under;

/// A path from the crate's root, such as `["storage", "archive", "Entry"]`.
type Item = Vec<String>;

/// For each module of the library, the items that it names. Comments and tests do not count.
fn modules() -> BTreeMap<Item, Vec<Item>> {
    let (root, mut modules) = (in_checkout("src"), BTreeMap::new());
    for file in files_under(&root) {
        let name = file.strip_prefix(&root).unwrap().to_str().unwrap();
        let Some(name) = name.strip_suffix(".rs") else {
            continue;
        };
        let parts = name
            .split('/')
            .filter(|part| !["lib", "mod"].contains(part));
        let module = Item::from_iter(parts.map(String::from));
        if name.starts_with("bin/") || name.contains("/tests") {
            continue;
        }
        let text = fs::read_to_string(&file).unwrap();
        let code = text.split("mod tests {").next().unwrap().lines();
        let code = String::from_iter(code.flat_map(|line| [line.split("//").next().unwrap(), " "]));
        let starts = ["crate::", "super::", " use "].map(|start| code.match_indices(start));
        let items = (starts.into_iter().flatten())
            .filter(|(at, _)| !code[..*at].ends_with("::") && !code[..*at].ends_with("(in "))
            .flat_map(|(at, _)| paths(&mut code[at..].trim_start_matches(" use "), module.clone()));
        let items = items.collect();
        modules.insert(module, items);
    }
    modules
}

/// Reads `a::{b, c::d}` from the start of `text`, and gives each of its paths, starting at `from`.
fn paths(text: &mut &str, mut from: Item) -> Vec<Item> {
    *text = text.trim_start();
    if text.starts_with('{') {
        let mut all = Vec::new();
        while !text.starts_with('}') {
            *text = &text[1..];
            all.extend(paths(text, from.clone()));
            *text = &text[text.find([',', '}']).unwrap()..];
        }
        *text = &text[1..];
        return all;
    }
    let rest = text.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
    match &text[..text.len() - rest.len()] {
        "" => return Vec::new(),
        "crate" => from.clear(),
        "super" => drop(from.pop()),
        "self" => {}
        name => from.push(name.into()),
    }
    *text = rest.trim_start_matches("::");
    match rest.starts_with("::") {
        true => paths(text, from),
        false => vec![from],
    }
}

/// The module that defines `item`, past any that only hand it on from below.
fn home(item: &Item, modules: &BTreeMap<Item, Vec<Item>>) -> Item {
    let mut lengths = (0..=item.len()).rev();
    let length = lengths.find(|&n| modules.contains_key(&item[..n])).unwrap();
    let (module, name) = (&item[..length], item.get(length));
    let is_below = |other: &&Item| other.len() > length + 1 && other.starts_with(module);
    let mut handed_on = modules[module].iter().filter(is_below);
    match handed_on.find(|other| other.last() == name && *other != item) {
        Some(other) if modules.contains_key(&other[..=length]) => home(other, modules),
        _ => module.to_vec(),
    }
}

/// Each module with one that it imports from. A folder's `mod.rs` and its own files count as one.
fn imports() -> BTreeSet<(Item, Item)> {
    let modules = modules();
    let named = modules
        .iter()
        .flat_map(|(from, items)| items.iter().map(move |item| (from, item)));
    named
        .map(|(from, item)| (from.clone(), home(item, &modules)))
        .filter(|(from, to)| !from.starts_with(to) && !to.starts_with(from))
        .collect()
}

#[test]
fn imports_point_down_the_map() {
    let map = fs::read_to_string(in_checkout("ARCHITECTURE.md")).unwrap();
    let row = |module: &Item| {
        let folder = format!("`src/{}/`", module[0]);
        let is_its = |line: &str| line.starts_with("| `") && line.contains(&folder);
        let row = map.lines().position(is_its);
        row.unwrap_or_else(|| panic!("the map lacks {folder}"))
    };
    let imports = imports();
    assert!(imports.len() > 500, "only {} were found", imports.len());
    let upward = Vec::from_iter(imports.iter().filter(|(from, to)| row(to) < row(from)));
    assert!(upward.is_empty(), "{upward:?}");
}

/// The shortest way from `start` back to itself along imports.
fn cycle_through<'a>(
    start: &'a Item,
    imports: &'a BTreeSet<(Item, Item)>,
) -> Option<Vec<&'a Item>> {
    let (mut ways, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(way) = ways.pop_front() {
        for (_, next) in imports.iter().filter(|(from, _)| way.last() == Some(&from)) {
            if next == start {
                return Some(way);
            }
            if seen.insert(next) {
                ways.push_back([&way[..], &[next]].concat());
            }
        }
    }
    None
}

/// Each cycle once, starting at its first module in the alphabet.
fn cycles(imports: &BTreeSet<(Item, Item)>) -> BTreeSet<String> {
    let modules = BTreeSet::from_iter(imports.iter().map(|(from, _)| from));
    let describe = |cycle: Vec<&Item>| {
        let mut names = Vec::from_iter(cycle.iter().map(|module| module.join("/")));
        let first = (0..names.len()).min_by_key(|&index| &names[index]).unwrap();
        names.rotate_left(first);
        names.join(" -> ")
    };
    let found = modules
        .into_iter()
        .filter_map(|own| cycle_through(own, imports));
    found.map(describe).collect()
}

#[test]
fn imports_form_no_cycle() {
    let cycles = cycles(&imports());
    assert!(cycles.is_empty(), "{cycles:#?}");
}

#[test]
fn a_long_cycle_is_found() {
    let import = |(from, to): (&str, &str)| (vec![from.to_owned()], vec![to.to_owned()]);
    let imports = [("d", "b"), ("b", "e"), ("e", "c"), ("c", "d"), ("a", "b")].map(import);
    assert_eq!(
        Vec::from_iter(cycles(&imports.into())),
        ["b -> e -> c -> d"]
    );
}
