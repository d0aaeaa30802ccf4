//! What ARCHITECTURE.md says of imports: they point down its map, and no two files import each other.

use std::collections::{BTreeMap, BTreeSet};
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

#[test]
fn no_two_files_import_each_other() {
    let imports = imports();
    let is_mutual = |(a, b): &&(Item, Item)| a < b && imports.contains(&(b.clone(), a.clone()));
    let mutual = Vec::from_iter(imports.iter().filter(is_mutual));
    assert!(mutual.is_empty(), "{mutual:?}");
}
