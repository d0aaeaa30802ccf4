//! A hit's build logs, with the paths that its headers have in this build.
//!
//! The key does not say where the headers lie, so the entry may come from another copy of the tree.

use std::path::Path;

use crate::entry::Entry;
use crate::key::includes::{Includes, Place, digest_of};

/// The logs of `entry`, as a compile that found `includes` would have written them.
pub(super) fn logs_for(entry: &Entry, includes: &Includes) -> Vec<String> {
    let logs = &entry.metadata.logs;
    let has_text = logs.iter().any(|log| !log.is_empty());
    let moves = match has_text && !includes.headers().is_empty() {
        true => moves(entry, includes),
        false => Vec::new(),
    };
    logs.iter().map(|log| rewrite(log, &moves)).collect()
}

/// Whether two scans with one key found their headers at the same paths.
pub(super) fn have_same_paths(one: &Includes, other: &Includes) -> bool {
    let [one, other] = [one, other].map(|own| own.headers().iter().map(|header| &header.place));
    one.eq(other)
}

/// The old and the new path of each header that the logs name.
fn moves(entry: &Entry, includes: &Includes) -> Vec<(String, String)> {
    let Ok(recipe) = entry.recipe() else {
        return Vec::new();
    };
    let is_named = |path: &str| entry.metadata.logs.iter().any(|log| log.contains(path));
    let mut moves = Vec::new();
    for (old, member) in &recipe.files {
        let new = || new_path(old.as_ref(), entry.file(member).ok()?, includes);
        if is_named(old)
            && let Some(new) = new()
        {
            moves.push((old.clone(), new.to_string_lossy().into_owned()));
        }
    }
    moves
}

/// Of the headers that have this text, the first whose path is most like `old`.
fn new_path<'a>(old: &Path, text: &[u8], includes: &'a Includes) -> Option<&'a Path> {
    let digest = digest_of(text);
    let paths = includes
        .headers()
        .iter()
        .filter_map(|header| match &header.place {
            Place::File(path) if header.digest == digest => Some(path.as_path()),
            _ => None,
        });
    let likeness = |new: &&Path| {
        let ends = old.components().rev().zip(new.components().rev());
        let same_ending = ends.take_while(|(old, new)| old == new).count();
        (same_ending, old.starts_with(".") == new.starts_with("."))
    };
    paths.rev().max_by_key(likeness)
}

/// Replaces each old path that stands as in `PATH:LINE`, and not inside a longer one.
fn rewrite(log: &str, moves: &[(String, String)]) -> String {
    let (mut rewritten, mut rest) = (String::new(), log);
    while !rest.is_empty() {
        let moved = moves.iter().find_map(|(old, new)| {
            let after = rest.strip_prefix(old.as_str())?;
            after
                .starts_with([':', '"', '\'', '('])
                .then_some((new.as_str(), after))
        });
        let next_word = || {
            let ends_word = |own: char| own.is_whitespace() || "\"'(".contains(own);
            rest.split_at(rest.split_inclusive(ends_word).next().map_or(0, str::len))
        };
        let (piece, after) = moved.unwrap_or_else(next_word);
        rewritten += piece;
        rest = after;
    }
    rewritten
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_paths_are_replaced_and_each_only_once() {
        let moves = [("a/x.h", "b c/x.h"), ("b c/x.h", "a/x.h")];
        let moves = moves.map(|(old, new)| (old.to_owned(), new.to_owned()));
        assert_eq!(
            rewrite("from a/x.h:1:\nb c/x.h:2: é data/x.h:3 a/x.hpp:4", &moves),
            "from b c/x.h:1:\na/x.h:2: é data/x.h:3 a/x.hpp:4"
        );
    }
}
