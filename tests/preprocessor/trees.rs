//! Whenever clang's preprocessed text changes, under any driver's search order, the fields change.
//!
//! Each case makes many random changes to a tree and keeps those that the fields do not notice.
//! Clang must then see no difference between the first tree and the last.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;

use crate::{pick, preprocess, scan_in, seeds, write};

const FOLDERS: &[&str] = &["p", "q", "r", "p/sub", "q/sub"];
const FILES: &[&str] = &["a.h", "b.h", "c.h"];
const NAMES: &[&str] = &[
    "a.h", "b.h", "c.h", "a.h", "b.h", "sub/a.h", "../b.h", "../q/c.h",
];
const CHANGES_PER_CASE: usize = 80;

#[derive(Clone, Debug, PartialEq)]
enum Entry {
    Text(String),
    Link(String),
}

#[derive(Clone, Debug, PartialEq)]
struct Tree {
    root: &'static str,
    files: BTreeMap<String, Entry>,
    search: Vec<&'static str>,
    working: &'static str,
}

fn random_path(random: &mut Rng) -> String {
    format!("{}/{}", pick(random, FOLDERS), pick(random, FILES))
}

fn random_include(random: &mut Rng, directive: &str) -> String {
    let name = pick(random, NAMES);
    let name = if random.bool() {
        format!("\"{name}\"")
    } else {
        format!("<{name}>")
    };
    let test = if directive == "include_next" {
        directive
    } else {
        "include"
    };
    match random.u8(..8) {
        0 => format!("#if __has_{test}({name})\nhas\n#endif\n"),
        1 => format!("#undef NEXT\n#define NEXT {name}\n"),
        2 => "#if __has_include(NEXT)\n#include NEXT\n#endif\n".to_owned(),
        _ => format!("#if __has_{test}({name})\n#{directive} {name}\n#else\nlacks\n#endif\n"),
    }
}

/// A few texts, so that many files are twins. Each case has at most one rare feature.
fn random_texts(random: &mut Rng) -> Vec<String> {
    let rare = pick(
        random,
        &["", "", "once", "once", "import", "include_next", "__FILE__"],
    );
    let text = |number| {
        let (start, directive) = match if random.bool() { rare } else { "" } {
            "once" => ("#pragma once", "include"),
            directive @ ("import" | "include_next") => ("", directive),
            start => (start, "include"),
        };
        let count = random.usize(..3);
        let includes: String = (0..count)
            .map(|_| random_include(random, directive))
            .collect();
        format!("{start}\ntext{number}\n#if __INCLUDE_LEVEL__ < 4\n{includes}#endif\n")
    };
    (0..4).map(text).collect()
}

impl Tree {
    fn change(&mut self, random: &mut Rng, texts: &[String]) {
        let (path, folder) = (random_path(random), pick(random, FOLDERS));
        match random.u8(..12) {
            0..=2 => _ = self.files.insert(path, Entry::Text(pick(random, texts))),
            3..=4 => _ = self.files.remove(&path),
            5 => _ = self.files.insert(path, Entry::Link(random_path(random))),
            6 => {
                let from = pick(random, FOLDERS);
                for file in FILES {
                    let to = format!("{folder}/{file}");
                    match self.files.get(&format!("{from}/{file}")).cloned() {
                        Some(entry) => self.files.insert(to, entry),
                        None => self.files.remove(&to),
                    };
                }
            }
            7 => self
                .search
                .insert(random.usize(..=self.search.len()), folder),
            8 if !self.search.is_empty() => {
                _ = self.search.remove(random.usize(..self.search.len()))
            }
            9 => random.shuffle(&mut self.search),
            10 => self.root = pick(random, &["here", "there"]),
            _ => self.working = pick(random, &[folder, "idle"]),
        }
    }

    /// Puts the tree on disk in place of the last one. Gives its working folder and `-I` options.
    fn plant(&self, base: &Path) -> (PathBuf, Vec<String>) {
        let root = base.join(self.root);
        for folder in FOLDERS.iter().chain(&["idle"]) {
            fs::create_dir_all(root.join(folder)).unwrap();
            for file in FILES {
                _ = fs::remove_file(root.join(folder).join(file));
            }
        }
        for (path, entry) in &self.files {
            match entry {
                Entry::Text(text) => fs::write(root.join(path), text).unwrap(),
                Entry::Link(to) => {
                    std::os::unix::fs::symlink(root.join(to), root.join(path)).unwrap()
                }
            }
        }
        let option = |folder| format!("-I{}", root.join(folder).display());
        (
            root.join(self.working),
            self.search.iter().map(option).collect(),
        )
    }

    fn fields(&self, base: &Path, source: &str) -> Option<Vec<(String, String)>> {
        let (working, options) = self.plant(base);
        let scan = scan_in(&working, source.as_bytes(), &options);
        scan.doubt().is_none().then(|| scan.fields())
    }

    /// The text under each way in which a driver may search the working folder.
    fn preprocessed(&self, base: &Path, source: &str) -> Vec<(bool, String)> {
        let (working, folders) = self.plant(base);
        let apart = write(base.join("driver/own/source.cl"), source);
        write(working.join("source.cl"), source);
        let orders: [(&[&str], &[&str]); 5] = [
            (&[], &[&apart]),
            (&[], &["./source.cl"]),
            (&["-iquote", "."], &[&apart]),
            (&["-I."], &[&apart]),
            (&[], &["-I.", &apart]),
        ];
        let text = |(before, after): (&[&str], &[&str])| {
            let words = before
                .iter()
                .copied()
                .chain(folders.iter().map(String::as_str));
            let words: Vec<_> = words
                .chain(after.iter().copied())
                .map(str::to_owned)
                .collect();
            let output = preprocess(&working, &words);
            (
                output.status.success(),
                String::from_utf8(output.stdout).unwrap(),
            )
        };
        orders.map(text).into()
    }
}

#[test]
fn changes_that_the_fields_miss_are_changes_that_clang_misses() {
    let (mut cases, mut kept, mut with_headers) = (0, 0, 0);
    for seed in seeds(40) {
        let random = &mut Rng::with_seed(seed);
        let base = tempfile::tempdir().unwrap();
        let texts = random_texts(random);
        let includes: String = (0..4).map(|_| random_include(random, "include")).collect();
        let source = format!("#define NEXT \"c.h\"\n{includes}");
        let files = (0..12).map(|_| (random_path(random), Entry::Text(pick(random, &texts))));
        let mut first = Tree {
            root: "here",
            files: files.collect(),
            search: vec!["p"],
            working: "r",
        };
        (0..8).for_each(|_| first.change(random, &texts));
        // A loop of links is a doubt.
        let Some(fields) = first.fields(base.path(), &source) else {
            continue;
        };
        let mut last = first.clone();
        for _ in 0..CHANGES_PER_CASE {
            let mut next = last.clone();
            (0..random.u8(1..4)).for_each(|_| next.change(random, &texts));
            if next != last && next.fields(base.path(), &source).as_ref() == Some(&fields) {
                (last, kept) = (next, kept + 1);
            }
        }
        let before = first.preprocessed(base.path(), &source);
        let after = last.preprocessed(base.path(), &source);
        assert_eq!(
            before, after,
            "seed {seed}\n{source}\n{first:#?}\n{last:#?}\n{fields:#?}"
        );
        cases += 1;
        with_headers += usize::from(before.iter().any(|(ok, text)| *ok && text.contains("text")));
    }
    assert!(
        kept > 5 * cases,
        "only {kept} changes went unnoticed in {cases} cases"
    );
    assert!(
        2 * with_headers > cases,
        "only {with_headers} of {cases} cases read a header"
    );
}
