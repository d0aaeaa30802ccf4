//! The scanner on small trees. `tests/preprocessor*.rs` compare it with clang, and cover the
//! working folder, which a test that shares its process cannot change.

mod assembled;
mod computed;
mod limits;
mod places;
mod spellings;
mod stubs;
mod watching;

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use super::{Includes, Inputs, scan};
use crate::recipe::options::BuildOption;

struct Tree(TempDir);

impl Tree {
    fn new(files: &[(&str, &str)]) -> Self {
        let tree = Self(TempDir::new().unwrap());
        for (name, text) in files {
            tree.write(name, text);
        }
        tree
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    /// Scans with these folders of the tree as `-I` folders.
    fn scan(&self, source: &str, folders: &[&str]) -> Includes {
        let option = |name: &&str| BuildOption::IncludeDir(self.path(name).display().to_string());
        scan_with(source, &folders.iter().map(option).collect::<Vec<_>>())
    }
}

fn scan_with(source: impl AsRef<[u8]>, options: &[BuildOption]) -> Includes {
    scan(&Inputs {
        readable: None,
        typed: None,
        source: source.as_ref(),
        options,
        embedded: None,
    })
}

fn defines(texts: &[&str]) -> Vec<BuildOption> {
    texts
        .iter()
        .map(|&text| BuildOption::Define(text.to_owned()))
        .collect()
}

/// The names asked for, in a scan that has no doubt.
#[track_caller]
fn names(includes: &Includes) -> Vec<&str> {
    assert_eq!(includes.doubt, None);
    let mut names: Vec<_> = includes
        .fields
        .iter()
        .map(|field| &*field.subject)
        .collect();
    names.sort_unstable();
    names.dedup();
    names
}

#[track_caller]
fn assert_doubt(includes: &Includes, cause: crate::common::outcome::Cause, words: &str) {
    let doubt = includes.doubt.as_ref().expect("no doubt");
    assert_eq!(doubt.cause, cause, "{}", doubt.text);
    assert!(doubt.text.contains(words), "{}", doubt.text);
}
