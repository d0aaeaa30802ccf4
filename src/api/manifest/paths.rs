//! From the paths and patterns of a manifest to files and folders that are there.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use glob::{MatchOptions, Pattern};

use super::document::{Mistake, Word, nearest};
use crate::common::system;

pub(super) struct Matches {
    /// Sorted, and at least one. Each has the name that it gives to a program.
    pub files: Vec<(PathBuf, String)>,
    pub is_pattern: bool,
}

/// Joins the two, dropping `.` and a last `/`, so that one folder has one spelling.
fn resolve(folder: &Path, path: &str) -> PathBuf {
    folder.join(path).components().collect()
}

pub(super) fn include_dir(folder: &Path, word: Word) -> Result<PathBuf, Mistake> {
    match resolve(folder, word.text) {
        path if path.is_dir() => Ok(path),
        path if path.exists() => Err(Mistake::new(
            word.at,
            format_args!("{:?} is not a folder", word.text),
            "name the folder that holds the headers",
        )),
        path => Err(missing("folder", &path, word)),
    }
}

/// The files that `word` names; the search stops once it has more than `most`. What exists as
/// it is written is a path, whatever its characters, and so is the manifest's own folder.
pub(super) fn files(folder: &Path, word: Word, most: usize) -> Result<Matches, Mistake> {
    let path = resolve(folder, word.text);
    let (known, rest) = split_at_missing(&path);
    if path.is_file() {
        let name = program_name(Path::new(path.file_name().unwrap_or_default()));
        return Ok(Matches {
            files: vec![(path, name)],
            is_pattern: false,
        });
    }
    if path.exists() {
        let pattern = Path::new(word.text).join("*.cl");
        return Err(Mistake::new(
            word.at,
            format_args!("{:?} is not a file", word.text),
            format_args!("for the files in a folder, write a pattern such as {pattern:?}"),
        ));
    }
    let first = rest.iter().next().unwrap_or_default().to_string_lossy();
    if !first.contains(['*', '?', '[']) || word.text.contains(char::is_control) {
        return Err(missing("file", &path, word));
    }
    let mut found = BTreeSet::new();
    search(known, &steps(rest, word)?, most, &mut found)
        .map_err(|error| Mistake::new(word.at, error, "make it readable, or narrow the pattern"))?;
    if found.is_empty() {
        return Err(missing("file that matches", &path, word));
    }
    let named = |path: PathBuf| {
        let name = program_name(path.strip_prefix(known).unwrap_or(&path));
        (path, name)
    };
    Ok(Matches {
        files: found.into_iter().map(named).collect(),
        is_pattern: true,
    })
}

fn steps(path: &Path, word: Word) -> Result<Vec<Pattern>, Mistake> {
    let steps = path
        .iter()
        .map(|part| Pattern::new(&part.to_string_lossy()));
    let mut steps = steps.collect::<Result<Vec<_>, _>>().map_err(|error| {
        let problem = format!(
            "{:?} is neither a file nor a pattern: {}",
            word.text, error.msg
        );
        Mistake::new(word.at, problem, "write it as in \"kernels/**/*.cl\"")
    })?;
    steps.dedup_by(|a, b| a == b && a.as_str() == "**");
    Ok(steps)
}

/// As a shell does it: `*` passes over hidden files, such as editors' locks and macOS's
/// `._blur.cl`, and `**` over links to folders, which `glob::glob` would follow in circles.
fn search(
    path: &Path,
    steps: &[Pattern],
    most: usize,
    found: &mut BTreeSet<PathBuf>,
) -> crate::Result<()> {
    let options = MatchOptions {
        require_literal_leading_dot: true,
        ..MatchOptions::new()
    };
    let Some((step, later)) = steps.split_first() else {
        found.extend(path.is_file().then(|| path.to_owned()));
        return Ok(());
    };
    if found.len() > most || !path.is_dir() {
        return Ok(());
    }
    let is_any_depth = step.as_str() == "**";
    if is_any_depth {
        search(path, later, most, found)?;
    }
    let unreadable = |error| crate::Error::io("list", path, error);
    for child in std::fs::read_dir(path).map_err(unreadable)? {
        let child = child.map_err(unreadable)?;
        if !step.matches_with(&child.file_name().to_string_lossy(), options) {
            continue;
        }
        if !is_any_depth {
            search(&child.path(), later, most, found)?;
        } else if child.file_type().map_err(unreadable)?.is_dir() {
            search(&child.path(), steps, most, found)?;
        }
    }
    Ok(())
}

/// The longest start of `path` that exists, and the rest.
fn split_at_missing(path: &Path) -> (&Path, &Path) {
    let known = path
        .ancestors()
        .find(|start| start.exists())
        .unwrap_or(Path::new(""));
    (known, path.strip_prefix(known).unwrap_or(path))
}

/// With `/` on every system, and no extension.
fn program_name(path: &Path) -> String {
    let path = path.with_extension("");
    let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();
    parts.join("/")
}

fn missing(what: &str, path: &Path, word: Word) -> Mistake {
    let (known, rest) = split_at_missing(path);
    let help = match rest.components().next() {
        // In double quotes, TOML turns the `\b` of "kernels\blur.cl" into a backspace.
        _ if word.text.contains(|c: char| {
            c.is_control() || (c == '\\' && !system::BACKSLASH_SEPARATES_FOLDERS)
        }) =>
        {
            Some("separate folders with /".to_owned())
        }
        Some(Component::Normal(name)) => similar_name(known, &name.to_string_lossy())
            .map(|similar| format!("{} has {similar:?}; did you mean that?", known.display())),
        _ => None,
    };
    let usual = || {
        format!(
            "paths start at the manifest's folder, so this is {}",
            path.display()
        )
    };
    let problem = format!("there is no {what} {:?}", word.text);
    Mistake::new(word.at, problem, help.unwrap_or_else(usual))
}

fn similar_name(folder: &Path, name: &str) -> Option<String> {
    let children = std::fs::read_dir(folder).ok()?.flatten();
    let mut names: Vec<_> = children
        .filter_map(|c| c.file_name().into_string().ok())
        .collect();
    names.sort();
    let is_close = |own: &String| strsim::jaro(&own.to_lowercase(), &name.to_lowercase()) > 0.8;
    nearest(name, names).filter(|own| own != name && is_close(own))
}
