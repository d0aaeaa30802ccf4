use std::io;
use std::sync::Arc;

use super::super::Place;
use super::*;
use crate::common::outcome::Cause::Unsettled;

const SOURCE: &str = "#include \"a.h\"";

fn changed<'a>(before: &'a Includes, after: &'a Includes) -> Vec<&'a str> {
    let only = |one: &'a Includes, other: &'a Includes| {
        one.fields
            .iter()
            .filter(move |field| !other.fields.contains(field))
    };
    let fields = only(before, after).chain(only(after, before));
    let mut names: Vec<_> = fields.map(|field| &*field.subject).collect();
    names.sort_unstable();
    names.dedup();
    names
}

#[test]
fn an_edit_changes_only_the_fields_of_its_header() {
    let tree = Tree::new(&[
        ("a.h", "#include \"b.h\"\n#include \"twin.h\""),
        ("b.h", "#include <c.h>"),
        ("twin.h", "#include <c.h>"),
        ("c.h", "1"),
    ]);
    for (name, text) in [("c.h", "2"), ("b.h", "#include <c.h>\n3")] {
        let before = tree.scan(SOURCE, &[""]);
        tree.write(name, text);
        assert_eq!(changed(&before, &tree.scan(SOURCE, &[""])), [name]);
    }
}

#[test]
fn where_folders_lie_does_not_count_but_their_order_does() {
    let tree = Tree::new(&[
        ("p/a.h", "1"),
        ("copy/a.h", "1"),
        ("q/a.h", "2"),
        ("idle/z.h", ""),
    ]);
    let fields = |folders| tree.scan(SOURCE, folders).fields;
    assert_eq!(fields(&["p"]), fields(&["copy"]));
    assert_eq!(
        fields(&["p"]),
        fields(&["idle", "p", "nowhere", "copy", "p"])
    );
    assert_ne!(fields(&["p", "q"]), fields(&["q", "p"]));
    assert_ne!(fields(&["p"]), fields(&["idle"]));
}

#[test]
fn the_same_bytes_with_other_neighbours_are_another_header() {
    let both = "#include \"b.h\"";
    let tree = Tree::new(&[
        ("p/a.h", both),
        ("p/b.h", "1"),
        ("q/a.h", both),
        ("q/b.h", "2"),
    ]);
    let source = "#include <p/a.h>\n#include <q/a.h>";
    let before = tree.scan(source, &[""]);
    tree.write("p/b.h", "2");
    tree.write("q/b.h", "1");
    assert_eq!(changed(&before, &tree.scan(source, &[""])), ["b.h"]);
}

#[cfg(unix)]
#[test]
fn a_link_differs_from_a_copy_only_if_the_file_is_read_once() {
    for (text, directive, differs) in [
        ("1", "include", false),
        ("#pragma once", "include", true),
        ("_Pragma(\"once\")", "include", true),
        ("1", "import", true),
    ] {
        let tree = Tree::new(&[("a.h", text), ("b.h", text)]);
        let source = format!("#{directive} <a.h>\n#{directive} <b.h>");
        let copied = tree.scan(&source, &[""]);
        fs::remove_file(tree.path("b.h")).unwrap();
        std::os::unix::fs::symlink("a.h", tree.path("b.h")).unwrap();
        assert_eq!(
            copied.fields != tree.scan(&source, &[""]).fields,
            differs,
            "{text}"
        );
    }
}

#[test]
fn include_next_sees_repeated_copies_but_not_idle_folders() {
    let next = "#include_next <a.h>";
    let tree = Tree::new(&[("p/a.h", next), ("copy/a.h", next), ("q/a.h", "1")]);
    let fields = |folders| tree.scan(SOURCE, folders).fields;
    assert_ne!(fields(&["p", "q"]), fields(&["p", "copy", "q"]));
    assert_eq!(fields(&["p", "q"]), fields(&["copy", "nowhere", "q"]));
}

#[test]
fn cycles_end_even_when_their_paths_grow() {
    let tree = Tree::new(&[
        ("p/a.h", "#include \"../q/b.h\"\n#include \"./a.h\""),
        ("q/b.h", "#include \"../p/a.h\""),
    ]);
    assert_eq!(
        names(&tree.scan(SOURCE, &["p"])),
        ["../p/a.h", "../q/b.h", "./a.h", "a.h"]
    );
}

#[test]
fn an_absolute_name_is_followed() {
    let tree = Tree::new(&[("a.h", "#include \"b.h\""), ("b.h", "1")]);
    let includes = tree.scan(&format!("#include <{}>", tree.path("a.h").display()), &[]);
    let places: Vec<_> = includes
        .headers()
        .iter()
        .map(|header| header.place.clone())
        .collect();
    assert_eq!(
        places,
        ["a.h", "b.h"].map(|name| Place::File(tree.path(name)))
    );
}

#[test]
fn paths_count_once_the_program_can_see_them() {
    let tree = Tree::new(&[("p/a.h", "__FILE__"), ("q/a.h", "__FILE__")]);
    assert!(tree.scan(SOURCE, &["p"]).uses_paths);
    assert_ne!(
        tree.scan(SOURCE, &["p"]).fields,
        tree.scan(SOURCE, &["q"]).fields
    );
    assert!(scan_with("", &defines(&["F=__FILE__"])).uses_paths);
}

#[test]
fn embedded_headers_are_like_a_first_folder() {
    let files = [
        ("a.h", "#include <sub/b.h>"),
        ("sub/b.h", "#include \"../c.h\""),
        ("c.h", "1"),
    ];
    let get = |wanted: &str| match files.iter().find(|(name, _)| *name == wanted) {
        None if wanted == "far.h" => Err(io::Error::other("no answer")),
        file => Ok(file.map(|(_, text)| Arc::from(text.as_bytes()))),
    };
    let embedded = |source: &str| {
        scan(&Inputs {
            readable: None,
            typed: None,
            source: source.as_bytes(),
            options: &[],
            embedded: Some(&get),
        })
    };
    let includes = embedded(SOURCE);
    assert_eq!(
        includes.fields,
        Tree::new(&files).scan(SOURCE, &[""]).fields
    );
    assert_eq!(
        includes.headers()[2].place,
        Place::Embedded("c.h".to_owned())
    );
    assert_doubt(
        &embedded("#include <far.h>"),
        Unsettled,
        "cannot read header far.h: no answer",
    );
}

#[test]
fn an_edit_that_was_undone_is_still_a_change() {
    let tree = Tree::new(&[("a.h", "1")]);
    let file = fs::File::open(tree.path("a.h")).unwrap();
    let modified = file.metadata().unwrap().modified().unwrap();
    let before = tree.scan(SOURCE, &[""]);
    assert!(before.unchanged(&tree.scan(SOURCE, &[""])));
    // File times move in ticks of up to 10 ms.
    while file.metadata().unwrap().modified().unwrap() == modified {
        tree.write("a.h", "2");
    }
    tree.write("a.h", "1");
    if cfg!(unix) {
        file.set_modified(modified).unwrap();
    }
    let after = tree.scan(SOURCE, &[""]);
    assert_eq!(before.fields, after.fields);
    assert!(!before.unchanged(&after));
}

#[cfg(target_os = "linux")]
#[test]
fn a_pipe_is_never_opened_and_a_folder_is_passed_over() {
    let tree = Tree::new(&[("p/a.h/z.h", ""), ("q/a.h", "1"), ("q/b.h", "2")]);
    assert_eq!(
        tree.scan(SOURCE, &["p", "q"]).fields,
        tree.scan(SOURCE, &["q"]).fields
    );
    rustix::fs::mkfifoat(rustix::fs::CWD, tree.path("a.h"), rustix::fs::Mode::RWXU).unwrap();
    let includes = tree.scan("#include <a.h>\n#include <q/b.h>", &[""]);
    assert_doubt(&includes, Unsettled, "header a.h: it is not a regular file");
    assert_eq!(includes.headers()[0].name, "q/b.h");
}
