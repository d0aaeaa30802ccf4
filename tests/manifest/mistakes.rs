//! Each mistake gets its line and a suggestion.

use clstash::ErrorKind;

use crate::{labels, read};

const FILES: &[&str] = &["blur.cl", "kernels/blur.cl", "include/a.h", "module.spv"];

#[track_caller]
fn assert_mistake(text: &str, line: usize, problem: &str, help: &str) {
    for saved in [
        text.to_owned(),
        format!("\u{feff}{}", text.replace('\n', "\r\n")),
    ] {
        let error = read(&saved, FILES).expect_err(text);
        let message = error.to_string();
        let [first, quoted, last] = message.lines().collect::<Vec<_>>()[..] else {
            panic!("{message}")
        };
        assert!(
            first.contains(&format!("clstash.toml:{line}: ")) && first.contains(problem),
            "{message}"
        );
        assert!(
            text.lines()
                .nth(line - 1)
                .unwrap_or_default()
                .starts_with(quoted.split_once("| ").unwrap().1),
            "{message}"
        );
        assert!(
            last.starts_with("  help: ") && last.contains(help),
            "{message}"
        );
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
    }
}

#[test]
fn mistakes_in_a_programs_files() {
    for (line, problem, help) in [
        ("fiel = 'blur.cl'", "no key `fiel`", "`file`"),
        ("File = 'blur.cl'", "no key `File`", "`file`"),
        ("files = ['blur.cl']", "no key `files`", "`sources` to join"),
        ("file = 'blurr.cl'", "no file \"blurr.cl\"", "\"blur.cl\""),
        ("file = 'kernel/*.cl'", "no file", "\"kernels\""),
        (
            "file = 'zzz.c'",
            "no file",
            "start at the manifest's folder",
        ),
        (
            "file = '*.ocl'",
            "no file that matches",
            "start at the manifest's folder",
        ),
        ("file = 'kernels'", "not a file", "*.cl"),
        ("file = 'a**b'", "nor a pattern", "**/*.cl"),
        ("file = []", "lists no file", "blur.cl"),
        ("file = true", "not this boolean", "file = ["),
        (
            "file = \"kernels\\blur.cl\"",
            "no file",
            "separate folders with /",
        ),
        (
            "file = \"kernels\\sharp.cl\"",
            "escape",
            "separate folders with /",
        ),
        ("file = blur.cl", "quoted", "key = \"text\""),
        ("file = “blur.cl”", "", "straight quotes"),
        ("file: 'blur.cl'", "", "key = \"text\""),
        (
            "sources = ['blur.cl', 'module.spv']",
            "cannot be joined",
            "`file`",
        ),
    ] {
        assert_mistake(&format!("# é\n[[program]]\n{line}\n"), 3, problem, help);
    }
}

#[test]
fn mistakes_in_a_programs_settings() {
    for (line, problem, help) in [
        ("file = 'blur.cl'", "duplicate", "[[heading]]"),
        ("sources = 'blur.cl'", "both", "`sources` to join"),
        ("name = ' '", "empty", "remove it"),
        ("include_dirs = 'include'", "no key", "`include`"),
        ("macros = 'A'", "no key", "`defines`"),
        ("shape = 64", "no key", "`shapes`"),
        ("zzz = 1", "no key", "name, file, sources, include"),
        ("include = 'includes'", "no folder", "\"include\""),
        (
            "include = 'include/a.h'",
            "not a folder",
            "the folder that holds",
        ),
        ("options = '-I inclde'", "no folder", "\"include\""),
        ("options = \"-w\\u0000\"", "NUL", "remove"),
        ("defines = { N = [1, 2] }", "list of values", "matrix = {"),
        ("defines = { N = inf }", "C can spell", "defines = {"),
        (
            "defines = ['-DN=4']",
            "not the name of a macro",
            "defines = {",
        ),
        (
            "defines = { 'A B' = false }",
            "not the name of a macro",
            "defines = {",
        ),
        (
            "defines = { N = \"1\\n#error\" }",
            "line break",
            "defines = {",
        ),
        ("matrix = [1, 2]", "a table of macros", "matrix = {"),
        ("matrix = { N = [] }", "no values", "give it a value"),
        ("matrix = { N = [4, '4'] }", "twice", "remove"),
        ("shapes = '64,1,1'", "not a work-group shape", "16x16"),
        ("shapes = [[16, 16]]", "not this array", "16x16"),
        ("shapes = [16, 16]", "ambiguous", "\"16x16\""),
        ("devices = ''", "device selector", "gpu"),
    ] {
        assert_mistake(
            &format!("[[program]]\nfile = 'blur.cl'\n{line}\n"),
            3,
            problem,
            help,
        );
    }
}

#[test]
fn mistakes_in_the_outline() {
    assert_mistake("", 1, "lists no program", "[[program]]");
    assert_mistake(
        "\n[[programs]]\nfile = 'blur.cl'",
        2,
        "no key `programs`",
        "`program`",
    );
    assert_mistake(
        "\nfile = 'blur.cl'",
        2,
        "belongs to a program",
        "[[program]]",
    );
    assert_mistake("\nprogram = 'blur.cl'", 2, "is a table", "[[program]]");
    assert_mistake("\n[[program]]\nname = 'blur'", 2, "has no file", "add file");
    assert_mistake("[[program]]\nfile = ['blur.cl'\n", 2, "", "[\"a\", \"b\"]");
    let twice = "[[program]]\nfile = 'blur.cl'\n[[program]]\nfile = 'kernels/blur.cl'";
    assert_mistake(twice, 3, "already a program called blur", "`name`");
}

#[test]
fn a_matrix_has_a_limit() {
    let manifest = |macros: usize, values: usize| {
        let values = Vec::from_iter(0..values);
        let axes: String = (0..macros)
            .map(|index| format!("matrix.M{index} = {values:?}\n"))
            .collect();
        format!("[[program]]\nfile = 'blur.cl'\n{axes}")
    };
    assert_eq!(labels(&manifest(4, 10), FILES).len(), 10_000);
    let one_more = manifest(4, 10) + "[[program]]\nfile = 'module.spv'";
    assert_mistake(&one_more, 7, "limit of 10000 programs", "combination");
    assert_mistake(
        &manifest(64, 10),
        1,
        "limit of 10000 programs",
        "combination",
    );
    assert_mistake(&manifest(65, 1), 3, "limit of 64 macros", "`defines`");
}

#[test]
fn a_file_that_is_not_a_small_text_is_refused() {
    let error = read(vec![b'#'; (1 << 20) + 1], &[]).unwrap_err();
    assert!(error.to_string().contains("1 MiB"), "{error}");
    let error = read(b"\xFF\xFE[\0[\0", &[]).unwrap_err();
    assert!(error.to_string().contains("UTF-8"), "{error}");
}
