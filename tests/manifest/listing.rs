//! Which programs a manifest lists, and how an app finds one.

use clstash::{DeviceSelector, ErrorKind};

use crate::{labels, read};

const TREE: &[&str] = &[
    "b.cl",
    "a.cl",
    "._a.cl",
    "notes.txt",
    "k/z.cl",
    "k/deep/z.cl",
    "k/old.cl/x",
    "k/.git/y.cl",
];

#[test]
fn patterns_give_one_program_a_file_in_a_stable_order() {
    assert_eq!(labels("[[program]]\nfile = 'a.cl'", TREE), ["a"]);
    assert_eq!(labels("[[program]]\nfile = '*.cl'", TREE), ["a", "b"]);
    assert_eq!(
        labels("[[program]]\nfile = 'k/**/*.cl'", TREE),
        ["deep/z", "z"]
    );
    assert_eq!(
        labels("[[program]]\nfile = ['b.cl', '[a-c].c?']", TREE),
        ["b", "a"]
    );
    assert_eq!(labels("[[program]]\nfile = 'k/../?.cl'", TREE), ["a", "b"]);
}

#[test]
fn a_name_names_one_file_and_is_a_prefix_to_several() {
    assert_eq!(
        labels("[[program]]\nname = 'x'\nfile = 'a.cl'", TREE),
        ["x"]
    );
    assert_eq!(
        labels("[[program]]\nname = 'x'\nfile = 'a*.cl'", TREE),
        ["x/a"]
    );
    assert_eq!(
        labels("[[program]]\nname = 'x'\nfile = ['a.cl', 'b.cl']", TREE),
        ["x/a", "x/b"]
    );
}

#[test]
fn sources_are_joined_each_once_and_named_after_the_last() {
    let manifest = read("[[program]]\nsources = ['b.cl', '*.cl', 'k/z.cl']", TREE).unwrap();
    let files = manifest.program("z").unwrap().files();
    assert_eq!(
        Vec::from_iter(files.iter().map(|path| path.file_name().unwrap())),
        ["b.cl", "a.cl", "z.cl"]
    );
}

#[test]
#[cfg(unix)]
fn a_path_that_exists_is_never_a_pattern() {
    let files = [
        "a[1].cl",
        "a1.cl",
        "*.cl",
        "v[2] é/x y.cl",
        "v2 é/other.cl",
        "[.cl",
    ];
    for (file, name) in [
        ("a[1].cl", "a[1]"),
        ("*.cl", "*"),
        ("v[2] é/*.cl", "x y"),
        ("[.cl", "["),
    ] {
        assert_eq!(
            labels(&format!("[[program]]\nfile = '{file}'"), &files),
            [name]
        );
    }
}

#[test]
#[cfg(unix)]
fn a_link_to_a_folder_above_does_not_multiply_the_programs() {
    let folder = tempfile::tempdir().unwrap();
    for link in ["loop", "again"] {
        std::os::unix::fs::symlink(".", folder.path().join(link)).unwrap();
    }
    std::fs::write(folder.path().join("a.cl"), "").unwrap();
    std::fs::write(
        folder.path().join("clstash.toml"),
        "[[program]]\nfile = '**/*.cl'",
    )
    .unwrap();
    assert_eq!(
        clstash::Manifest::open(folder.path())
            .unwrap()
            .programs()
            .len(),
        1
    );
}

#[test]
fn a_matrix_keeps_the_order_written() {
    let text = "matrix = { Z = [1, 2], N = 0 }\n[[program]]\nfile = 'a.cl'\nmatrix = { N = [0x10, 1.0], F = true }";
    let expected = [
        "a [Z=1 N=0x10 F=true]",
        "a [Z=1 N=1.0 F=true]",
        "a [Z=2 N=0x10 F=true]",
        "a [Z=2 N=1.0 F=true]",
    ];
    assert_eq!(labels(text, TREE), expected);
}

#[test]
fn shapes_add_to_the_shared_ones_and_devices_replace_them() {
    let text = "shapes = 64\ndevices = 'gpu'\n[[program]]\nfile = 'a.cl'\n\
        [[program]]\nfile = 'b.cl'\nshapes = ['8x8', '64x1']\ndevices = ['cpu', 1]";
    let manifest = read(text, TREE).unwrap();
    let [a, b] = manifest.programs() else {
        panic!("{manifest:?}")
    };
    let selector = |text: &str| text.parse::<DeviceSelector>().unwrap();
    assert_eq!(
        (a.devices(), b.devices()),
        (&selector("gpu"), &selector("cpu").or(selector("1")))
    );
    assert_eq!(
        Vec::from_iter(b.shapes().iter().map(|shape| shape.sizes())),
        [[64, 1, 1], [8, 8, 1]]
    );
}

#[test]
fn an_app_finds_a_program_by_name_and_values_or_learns_what_there_is() {
    let text = "[[program]]\nfile = 'a.cl'\nname = 'blur'\nmatrix = { N = [4, 8], T = 'int' }\n\
        [[program]]\nfile = 'a.cl'\nname = 'blur'\nmatrix = { N = 2, T = 'long' }";
    let manifest = read(text, TREE).unwrap();
    let found = manifest
        .variant("blur", [("T", "long"), ("N", "2")])
        .unwrap();
    assert_eq!(found.to_string(), "blur [N=2 T=long]");
    for (result, words) in [
        (manifest.program("blurr"), "the nearest is \"blur\""),
        (
            manifest.program("blur"),
            "only blur [N=4 T=int], blur [N=8 T=int], blur [N=2 T=long]",
        ),
        (manifest.variant("blur", [("N", 4)]), "no blur [N=4],"),
        (
            manifest.variant("blur", [("N", "4"), ("T", "long")]),
            "no blur [N=4 T=long],",
        ),
    ] {
        let error = result.unwrap_err();
        assert!(
            error.kind() == ErrorKind::NotFound && error.to_string().contains(words),
            "{error}"
        );
    }
}
