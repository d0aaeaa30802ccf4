use super::*;

const HELPERS: &[&str] = &[
    "S(x)=#x",
    "X(x)=S(x)",
    "CAT(a,b)=a##b",
    "XCAT(a,b)=CAT(a,b)",
];

#[test]
fn macros_are_expanded_as_the_standard_says() {
    for (source, name) in [
        ("#define H \"x.h\"\n#include H", "x.h"),
        ("#define H <sub/x.h>\n#include H // note", "sub/x.h"),
        ("#include S(DIR/x.h)", "DIR/x.h"),
        ("#include S(min.h)", "min.h"),
        ("#include X(DIR/x.h)", "a/b/x.h"),
        ("#include X(2DIR.DIR/ /**/ x.h)", "2DIR.DIR/ x.h"),
        ("#include X(CAT(x,1).h)", "x1.h"),
        ("#include X(CAT(D,IR)/CAT(,x)CAT(,).h)", "a/b/x.h"),
        ("#include X(XCAT(DIR,c).h)", "a/bc.h"),
        ("#include X(SELF.h)", "SELF/x.h"),
        ("#include X(S.h)", "S.h"),
        ("#define V(...) #__VA_ARGS__\n#include V(a,b.h)", "a,b.h"),
        (
            "#define V(a, rest...) S(rest)\n#include V(1, (a,b).h)",
            "(a,b).h",
        ),
        ("#define F() S\n#include F()(x.h)", "x.h"),
        ("%:define D(a) %:a\n#include D(x.h)", "x.h"),
        ("#define _STR(a) #a\n#include _STR(x.h)", "x.h"),
        ("#if __has_include(X(DIR/x.h))", "a/b/x.h"),
    ] {
        let options = defines(&[HELPERS, &["DIR=a/b", "SELF=SELF/x"]].concat());
        assert_eq!(names(&scan_with(source, &options)), [name], "{source}");
    }
}

#[test]
fn every_definition_counts_and_so_does_none() {
    let source = "#if A\n#define N a\n#else\n#define N b\n#endif\n#include X(N/N.h)";
    assert_eq!(
        names(&scan_with(source, &defines(HELPERS))),
        ["N/N.h", "a/a.h", "b/b.h"]
    );
    let options = defines(&[HELPERS, &["N=a"]].concat());
    assert_eq!(
        names(&scan_with("#undef N\n#include X(N.h)", &options)),
        ["N.h", "a.h"]
    );
}

#[test]
fn a_header_can_name_the_next() {
    let tree = Tree::new(&[
        ("a.h", "#define H \"b.h\""),
        ("b.h", "#undef H\n#define H \"c.h\""),
    ]);
    let includes = tree.scan("#include \"a.h\"\n#include H\n#include H", &[""]);
    assert_eq!(names(&includes), ["a.h", "b.h", "c.h"]);
}

#[test]
fn an_option_is_read_with_and_without_its_quotes() {
    for define in ["H=\"x.h\"", "H=\\\"x.h\\\"", "H='\"x.h\"'", "\"H=<x.h>\""] {
        assert_eq!(
            names(&scan_with("#include H", &defines(&[define]))),
            ["x.h"],
            "{define}"
        );
    }
}

#[test]
fn an_optional_include_that_is_not_set_is_no_doubt() {
    assert!(names(&scan_with("#ifdef EXTRA\n#include EXTRA\n#endif", &[])).is_empty());
}
