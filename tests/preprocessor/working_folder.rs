//! The working folder counts only where some driver would notice it.

use std::path::Path;

use crate::{scan_in, write};

fn plant(folder: &Path, start: &str) {
    write(
        folder.join("a.h"),
        format!("{start}\n#include \"b.h\"\n#include \"sub/c.h\""),
    );
    write(folder.join("b.h"), format!("{start}\n#include \"a.h\""));
    write(
        folder.join("sub/c.h"),
        format!("{start}\n#include \"../b.h\"\n#include \"b.h\""),
    );
}

fn fields(base: &Path, source: &str, working: &str, search: &[&str]) -> Vec<(String, String)> {
    let option = |folder| format!("-I{}", base.join(folder).display());
    let options: Vec<_> = search.iter().map(option).collect();
    let scan = scan_in(&base.join(working), source.as_bytes(), &options);
    assert_eq!(scan.doubt(), None);
    scan.fields()
}

#[test]
fn a_copy_of_the_tree_or_the_tree_itself_changes_nothing() {
    for (start, source) in [
        ("", "#include \"a.h\"\n#include <b.h>"),
        (
            "#pragma once",
            "#include <a.h>\n#include <b.h>\n#include <sub/c.h>",
        ),
    ] {
        let base = tempfile::tempdir().unwrap();
        let base = base.path();
        plant(&base.join("kernels"), start);
        plant(&base.join("copy"), start);
        let usual = fields(base, source, "", &["kernels"]);
        assert_eq!(usual, fields(base, source, "kernels", &["kernels"]));
        assert_eq!(usual, fields(base, source, "", &["copy"]));
        if start.is_empty() {
            assert_eq!(usual, fields(base, source, "copy", &["kernels"]));
        }
    }
}

#[test]
fn a_copy_of_headers_read_once_counts_only_if_a_driver_would_read_both() {
    let base = tempfile::tempdir().unwrap();
    let base = base.path();
    for folder in ["kernels", "copy"] {
        write(
            base.join(folder).join("a.h"),
            "#pragma once\n#include \"b.h\"",
        );
        write(base.join(folder).join("b.h"), "#pragma once");
    }
    for (second, counts) in [("\"b.h\"", false), ("<b.h>", true)] {
        let source = format!("#include \"a.h\"\n#include {second}");
        let [apart, copy] =
            ["", "copy"].map(|working| fields(base, &source, working, &["kernels"]));
        assert_eq!(apart != copy, counts, "{second}");
    }
}

#[test]
fn a_header_that_only_the_working_folder_has_counts() {
    let base = tempfile::tempdir().unwrap();
    let base = base.path();
    write(base.join("kernels/a.h"), "1");
    write(base.join("other/a.h"), "2");
    let source = "#include <a.h>";
    let usual = fields(base, source, "", &["kernels"]);
    assert_ne!(usual, fields(base, source, "kernels", &[]));
    assert_ne!(usual, fields(base, source, "other", &["kernels"]));
}

#[test]
fn the_working_folder_is_part_of_a_relative_path_that_the_program_sees() {
    let base = tempfile::tempdir().unwrap();
    let [one, other] = ["one", "other"].map(|name| {
        write(base.path().join(name).join("a.h"), "__FILE__");
        fields(base.path(), "#include \"a.h\"", name, &[])
    });
    assert_ne!(one, other);
}
