//! The manual: its commands and snippets run, its files are read, and its links lead somewhere.

mod architecture;
mod commands;
mod page;
mod snippets;
mod tutorial;

use std::fs;
use std::path::Path;

use self::page::Page;
use crate::support::{Lab, Runtime, fixture, probe};

/// The languages of the blocks that [`commands`], [`snippets`] and [`tutorial`] run.
const RUN: [&str; 8] = [
    "sh", "console", "toml", "rust", "c", "cmake", "python", "nginx",
];

/// The other blocks, each by its first line, with the reason.
const NOT_RUN: [(&str, &str); 11] = [
    ("FROM debian:12", "it needs a container engine"),
    ("apiVersion: v1", "it needs a cluster"),
    ("permissions: { id-token", "it needs a CI service"),
    ("[profile kernels]", "it needs an AWS account"),
    ("[dependencies]", "the demo has the same line, with a path"),
    ("first build ", "a picture"),
    ("clstash: 35 hits", "an example of a summary"),
    ("blur.cl: miss: ", "examples of reasons"),
    ("line = tag", "a grammar"),
    ("include types.h =", "an excerpt of a signature"),
    ("CACHEDIR.TAG", "a folder's layout"),
];

/// A project with the files that the manual speaks of.
fn project() -> Lab {
    let lab = Lab::new(Runtime::Rusticl);
    for name in ["blur.cl", "binomial.h"] {
        let text = fs::read(fixture(name)).unwrap();
        for folder in ["", "fixtures", "kernels"] {
            lab.write(Path::new(folder).join(name), &text);
        }
    }
    for name in ["app.cl", "filters/sharpen.cl", "solver/solve.cl"] {
        lab.write(name, probe("7"));
    }
    lab.write("types.cl", "typedef float real;\n");
    lab.write("include/unused.h", "");
    lab.write("clstash.toml", "[[program]]\nfile = 'blur.cl'\n");
    lab
}

#[test]
fn every_block_is_run_or_has_a_reason_not_to_be() {
    let pages = Page::all();
    let starts = |code: &str, start: &str| code.trim_start().starts_with(start);
    for page in &pages {
        for (language, code) in &page.blocks {
            let is_listed = NOT_RUN.iter().any(|(start, _)| starts(code, start));
            let is_run = RUN.contains(&language.as_str());
            assert!(is_run || is_listed, "{:?}: nothing runs\n{code}", page.path);
        }
    }
    for (start, _) in NOT_RUN {
        let mut blocks = pages.iter().flat_map(|page| &page.blocks);
        assert!(
            blocks.any(|(_, code)| starts(code, start)),
            "{start} is gone"
        );
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in Page::all() {
        let links = page
            .prose
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => page.path.clone(),
                _ => page.path.with_file_name("").join(file),
            };
            if !target.exists() || !anchor.is_empty() && !Page::read(target).has_heading(anchor) {
                broken.push(format!("{}: {link}", page.path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
