use super::super::Place;
use super::*;

#[test]
fn stubs_in_place_of_all_headers_give_the_same_fields() {
    let source = "#include \"a.h\"\n#include NEXT\n#include <twin.h>";
    let secret = "#define TOKEN secret\n";
    for more in [
        "",
        "#pragma once",
        "__FILE__",
        "#include_next <a.h>",
        "#import <b.h>",
    ] {
        let a = format!("{secret}#define NEXT <b.h>\n#include \"sub/c.h\"\n{more}");
        let tree = Tree::new(&[
            ("p/a.h", &a),
            ("p/twin.h", &a),
            ("q/a.h", secret),
            (
                "q/b.h",
                "#define C \"sub/c.h\"\n#include C\n#include <absent.h>",
            ),
            ("p/sub/c.h", "secret"),
        ]);
        let before = tree.scan(source, &["p", "q"]);
        assert_eq!(before.doubt, None);
        for header in before.headers() {
            let (Place::File(path), stub) = (&header.place, before.text_to_store(header, None))
            else {
                unreachable!();
            };
            assert!(
                stub.starts_with(b"#error ") && !String::from_utf8_lossy(&stub).contains("secret")
            );
            fs::write(path, stub).unwrap();
        }
        assert_eq!(
            tree.scan(source, &["p", "q"]).fields,
            before.fields,
            "{more}"
        );
    }
}

#[test]
fn a_large_header_is_not_kept_and_is_read_again_only_unchanged() {
    let tree = Tree::new(&[]);
    let text = vec![b' '; super::super::limits::MAX_KEPT_SIZE + 1];
    tree.write("a.h", &text);
    let includes = tree.scan("#include <a.h>", &[""]);
    assert!(*includes.headers()[0].text().unwrap() == *text);
    tree.write("a.h", "other");
    assert!(includes.headers()[0].text().is_err());
}
