use std::sync::Arc;

use super::super::limits::*;
use super::*;
use crate::common::outcome::Cause::Limit;

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|number| line(number) + "\n").collect()
}

/// Scans with an embedded header for every number.
fn numbered(source: &str, header: impl Fn(usize) -> Option<String>) -> Includes {
    let get = |name: &str| Ok(header(name.parse().unwrap()).map(|text| Arc::from(text.as_bytes())));
    scan(&Inputs {
        readable: None,
        typed: None,
        source: source.as_bytes(),
        options: &[],
        embedded: Some(&get),
    })
}

#[test]
fn large_texts_are_refused_unread() {
    assert_doubt(
        &scan_with(vec![0; MAX_SOURCE_SIZE + 1], &[]),
        Limit,
        "the source is larger",
    );
    let tree = Tree::new(&[]);
    fs::File::create(tree.path("a.h"))
        .unwrap()
        .set_len(1 << 33)
        .unwrap();
    assert_doubt(
        &tree.scan("#include <a.h>", &[""]),
        Limit,
        "header a.h is larger than 64 MiB",
    );
}

#[test]
fn depth_is_limited() {
    let chain = |length| {
        numbered("#include <1>", |n| {
            (n <= length).then(|| format!("#include <{}>", n + 1))
        })
    };
    assert_eq!(chain(MAX_DEPTH).doubt, None);
    assert_doubt(&chain(MAX_DEPTH + 1), Limit, "nest over 200 deep");
}

#[test]
fn counts_are_limited() {
    let source = |count| lines(count, |n| format!("#include <{n}>"));
    assert_doubt(
        &numbered(&source(MAX_HEADERS + 1), |_| Some(String::new())),
        Limit,
        "headers",
    );
    let folders = vec![BuildOption::IncludeDir("nowhere".to_owned()); 1000];
    assert_doubt(
        &scan_with(source(MAX_LOOKUPS / 1000), &folders),
        Limit,
        "lookups",
    );
    let long = format!("#include <{}>", "a".repeat(MAX_NAME + 1));
    assert_doubt(&scan_with(long, &[]), Limit, "over 1024 bytes");
}

#[test]
fn runaway_expansion_is_refused() {
    let long = "x".repeat(500);
    let doubling = lines(60, |n| format!("#define A{n} A{0} {long} A{0}", n + 1));
    let choices = lines(60, |n| format!("#define A{n} {long}{n}"));
    let each = lines(60, |n| format!("A{n}")).replace('\n', " ");
    for source in [
        format!("{doubling}#include X(A0)"),
        format!("{choices}#include X(FIRST(a, {each}))"),
        format!("#include {}\"\"{}", "X(".repeat(60), ")".repeat(60)),
        format!("#include {}a{}", "X(".repeat(1000), ")".repeat(1000)),
    ] {
        let options = defines(&[
            "S(x)=#x",
            "X(x)=S(x)",
            "FIRST(a,b)=PICK(a,b)",
            "PICK(a,b)=a",
        ]);
        assert_doubt(
            &scan_with(source, &options),
            Limit,
            "has a computed include that",
        );
    }
}
