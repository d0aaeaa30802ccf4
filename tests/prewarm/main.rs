//! `clstash prewarm`, and its `--check`.

#![cfg(any(target_os = "linux", windows))]

mod building;
mod check;
mod faults;
#[cfg(unix)]
mod shipping;
#[cfg(unix)]
mod signals;
#[path = "../support/mod.rs"]
mod support;

use support::{Lab, Run, Runtime, probe};

/// A lab with this manifest, and a file `NAME.cl` for each name and its kernel's expression.
fn project(runtime: Runtime, manifest: &str, kernels: &[(&str, &str)]) -> Lab {
    let lab = Lab::new(runtime);
    lab.write("clstash.toml", manifest);
    for (name, expression) in kernels {
        lab.write(format!("{name}.cl"), probe(expression));
    }
    lab
}

const EVERY_FILE: &str = "[[program]]\nfile = '*.cl'\n";

/// `NAME OUTCOME` for each line of `--json`, sorted. A line with an error has `failed`.
fn outcomes(run: &Run) -> Vec<String> {
    let outcome = |line: &serde_json::Value| {
        let outcome = line
            .get("error")
            .map_or(line["outcome"].as_str(), |_| Some("failed"));
        format!("{} {}", line["name"].as_str().unwrap(), outcome.unwrap())
    };
    let mut outcomes: Vec<_> = run.lines().iter().map(outcome).collect();
    outcomes.sort();
    outcomes
}

#[track_caller]
fn assert_fails(run: &Run, words: &[&str]) {
    assert_eq!(run.code, Some(1), "{run:#?}");
    for word in words {
        assert!(run.stderr.contains(word), "no {word:?} in {run:#?}");
    }
}
