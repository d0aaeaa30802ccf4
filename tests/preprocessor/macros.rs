//! Whatever name clang computes from random macros is among the names that the scanner follows.

use std::path::Path;

use fastrand::Rng;

use crate::{pick, preprocess, scan_in, seeds, write};

const CASES_PER_RUN: usize = 1500;
const SIGNATURES: &[(&str, &[&str])] = &[
    ("A", &[]),
    ("B", &[]),
    ("F(x)", &["x", "x", "#x"]),
    (
        "G(x,y)",
        &["x", "y", "x##y", "x ## k", "k ## y ## x", "# y"],
    ),
    (
        "V(x,...)",
        &["x", "__VA_ARGS__", "#__VA_ARGS__", "x ## __VA_ARGS__"],
    ),
];

fn random_tokens(random: &mut Rng, parameters: &[&str], depth: u8) -> String {
    let mut text = String::new();
    for _ in 0..random.u8(..4) {
        text += pick(random, &["", "", " ", "/**/"]);
        let choice = random.u8(if depth == 0 { 4..12 } else { 0..12 });
        let mut inner = || random_tokens(random, parameters, depth - 1);
        text += &match choice {
            0 => format!("-F({})", inner()),
            1 => format!(" G({},{})", inner(), inner()),
            2 => format!(" V({},{},{})", inner(), inner(), inner()),
            3 => format!("({})", inner()),
            4..=7 if !parameters.is_empty() => format!("{}/**/", pick(random, parameters)),
            4..=5 => pick(random, &["A", "B", "F"]).to_owned(),
            _ => pick(
                random,
                &["A", ".B", "k", "-", ".h", "2e+A", "'\\n'", "\"s\""],
            )
            .to_owned(),
        }
        .replace("/**/", pick(random, &["-", ".", " "]));
    }
    text
}

#[test]
fn computed_names_match_those_of_clang() {
    let options = ["-DS(x)=#x", "-DX(x)=S(x)"].map(str::to_owned);
    for seed in seeds(1) {
        let random = &mut Rng::with_seed(seed);
        let mut cases = Vec::new();
        let mut program = "#define S(x) #x\n#define X(x) S(x)\n".to_owned();
        for number in 0..CASES_PER_RUN {
            let mut source = String::new();
            for (signature, parameters) in SIGNATURES {
                let body = random_tokens(random, parameters, 1);
                source += &format!("#undef {}\n#define {signature} {body}\n", &signature[..1]);
            }
            let operand = format!("X(n{})", random_tokens(random, &[], 2));
            program += &format!(
                "{source}#line {}\n@{number}@ {operand}\n",
                (number + 1) * 100
            );
            cases.push(format!("{source}#include {operand}"));
        }
        let folder = tempfile::tempdir().unwrap();
        let output = preprocess(
            folder.path(),
            &[write(folder.path().join("all.cl"), program)],
        );
        let errors = String::from_utf8(output.stderr).unwrap();
        let mut compared = 0;
        for case in String::from_utf8(output.stdout).unwrap().split("\n@") {
            let Some((number, name)) = case.trim_start().trim_start_matches('@').split_once("@ ")
            else {
                continue;
            };
            let number: usize = number.parse().unwrap();
            let name = name
                .trim()
                .strip_prefix('"')
                .and_then(|name| name.strip_suffix('"'));
            let failed = errors.contains(&format!("all.cl:{}:", (number + 1) * 100));
            let source = &cases[number];
            let scan = scan_in(Path::new("/"), source.as_bytes(), &options);
            if let (Some(name), false, None) = (name, failed, scan.doubt()) {
                let found = scan.fields().iter().any(|(subject, _)| subject == name);
                assert!(
                    found,
                    "seed {seed}: no {name:?} in {:#?} from\n{source}",
                    scan.fields()
                );
                compared += 1;
            }
        }
        assert!(
            compared > CASES_PER_RUN / 2,
            "only {compared} cases were valid"
        );
    }
}
