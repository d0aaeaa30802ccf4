use super::*;
use crate::common::outcome::Cause::Unsettled;

#[test]
fn every_spelling_of_an_include_is_found() {
    let spellings: &[&[u8]] = &[
        b"#include \"x.h\"",
        b"#include<x.h>// note",
        b" \t#  include\t\"x.h\" /* note\n */",
        b"/* a */ # /* b\n */ include /* c\n */ <x.h>",
        b"#inc\\\nlude \"x\\\r\n.h\"",
        b"#\\ \t\ninclude \\\r<x.h>",
        b"#inc\\\n\rlude <x.h>",
        b"%:include <x.h>",
        b"%\\\n:include <x.h>",
        b"??=include <x.h>",
        b"#inc??/\nlude <x.h>",
        b"// ???/\n/*\n#include <x.h>\n*/",
        b"// ??/\n#include <x.h>",
        b"\xef\xbb\xbf#include <x.h>",
        b"int a;\r\n#include <x.h>\r\n",
        b"// note\r#include <x.h>\r",
        b"\0\x0c#\0include\x0b<x.h>",
        b"#\xc2\xa0include\xc2\xa0<x.h>",
        b"/* caf\xe9 */\n#include <x.h>",
        b"#if 0\nit's /* open\n#else\n#include <x.h>\n#endif",
        b"char *s = \"/*\\\"/*\", c = '\"';\n#include <x.h>",
        b"char *s = \"\\\\\n\n#include <x.h>",
        b"/*/ */ /* *\\\n/\n#include <x.h>",
        b"// /*\n#include <x.h>",
        b"#import <x.h>",
        b"#include_next <x.h>",
        b"#if __has_include(<x.h>)",
        b"#elif defined(__has_include) && (__has_include ( \"x.h\" ))",
        b"#if defined __has_include_next && __has_inc\\\nlude_next(<x.h>)",
        b"#pragma GCC dependency \"x.h\"",
    ];
    for source in spellings {
        assert_eq!(
            names(&scan_with(source, &[])),
            ["x.h"],
            "{}",
            source.escape_ascii()
        );
    }
}

#[test]
fn comments_literals_and_macro_bodies_hold_no_includes() {
    for source in [
        "// #include <x.h>",
        "// a \\\n#include <x.h>",
        "/*\n#include <x.h>\n*/",
        "char *s = \"#include <x.h>\";",
        "#define S(include) #include <x.h>",
        "#ifndef __has_include\n#define __has_include(x) 0\n#endif",
        "/* __TIME__ */ char *s = \"__DATE__\"; int a__TIME__, __TIME__b; // __FILE__",
    ] {
        let includes = scan_with(source, &[]);
        assert!(
            names(&includes).is_empty() && !includes.uses_paths,
            "{source}"
        );
    }
}

#[test]
fn a_long_text_is_read_the_same_wherever_it_is_cut() {
    let tricky = "/*\n#include <no.h>\n*/ #inc\\\nlude /*\n*/ \\\r\n<x.h> // \\\n#include <no.h>\n";
    for padding in 4000..4100 {
        let source = format!("{}{tricky}", "\n".repeat(padding)).repeat(3);
        assert_eq!(names(&scan_with(source, &[])), ["x.h"], "{padding}");
    }
}

#[test]
fn what_cannot_be_settled_is_a_doubt_with_its_reason() {
    for (source, words) in [
        ("char *s = __TIME__;", "the source uses __TIME__"),
        ("#define D __DA\\\nTE__", "__DATE__"),
        ("f(__TIMESTAMP__)", "__TIMESTAMP__"),
        ("#embed \"data\"", "#embed"),
        ("__asm(\".incbin \\\"data\\\"\");", ".incbin"),
        ("#define HAS(x) __has_include(x)", "inside a macro"),
        ("#if CALL(__has_include, <x.h>)", "to a macro"),
        ("#if ID(__has_include(<x.h>))", "to a macro"),
        ("#warning a /*\n#include <x.h>\n*/", "opens a comment"),
        ("#include <a/*.h>\n#include <x.h>\n*/", "open a comment"),
    ] {
        assert_doubt(&scan_with(source, &[]), Unsettled, words);
    }
    assert_doubt(
        &scan_with("", &defines(&["T=__TIME__"])),
        Unsettled,
        "a -D option uses __TIME__",
    );
    let test = defines(&["H=__has_include(<x.h>)"]);
    assert_doubt(&scan_with("", &test), Unsettled, "__has_include");
}

#[test]
fn literals_that_only_cplusplus_has_are_a_doubt_there() {
    let cplusplus = [BuildOption::Other("-cl-std=CLC++".to_owned())];
    for source in ["f(R\"(\" /*)\");\n#include <x.h>", "f(1'000, '/*');"] {
        assert_doubt(&scan_with(source, &cplusplus), Unsettled, "raw string");
        assert_eq!(scan_with(source, &[]).doubt, None);
    }
    assert_eq!(scan_with("f('a', \"R\");", &cplusplus).doubt, None);
}

#[test]
fn options_that_pull_in_files_are_followed_or_doubted() {
    let words = |text: &str| -> Vec<_> {
        text.split(' ')
            .map(|word| BuildOption::Other(word.to_owned()))
            .collect()
    };
    assert_eq!(
        names(&scan_with("", &words("-include a.h -imacros b.h"))),
        ["a.h", "b.h"]
    );
    assert!(
        names(&scan_with(
            "",
            &words("-cl-mad-enable -w -g -cl-nv-verbose")
        ))
        .is_empty()
    );
    for text in [
        "-isystem a",
        "-iquote a",
        "-idirafter a",
        "-includex.h",
        "-include",
        "-include-pch a",
        "--include=a",
        "-Wp,-Ia",
        "-Xclang -Ia",
        "@options",
        "\"-Ia\"",
    ] {
        assert_doubt(
            &scan_with("", &words(text)),
            Unsettled,
            "cannot be followed",
        );
    }
    let split = [BuildOption::IncludeDir("-".to_owned())];
    assert_doubt(&scan_with("", &split), Unsettled, "-I-");
}

#[test]
fn debug_info_puts_paths_in_the_key() {
    for (word, counts) in [("-g", true), ("-gline-tables-only", true), ("-g0", false)] {
        let includes = scan_with("", &[BuildOption::Other(word.into())]);
        assert_eq!(includes.uses_paths, counts, "{word}");
    }
}
