//! piglit's tests of programs and kernels give the same verdicts with no layer, cold and warm.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::runs::{Runs, counts};
use crate::support::{Lab, Run, Runtime, fetch, files_under};

static PIGLIT: LazyLock<PathBuf> = LazyLock::new(|| fetch("piglit"));

/// Each test, and whether it builds from source.
const API_TESTS: [(&str, bool); 16] = [
    ("build-program", true),
    ("compile-program", true),
    ("create-kernel", true),
    ("create-kernels-in-program", true),
    ("create-program-with-binary", true),
    ("create-program-with-source", false),
    ("get-kernel-arg-info", true),
    ("get-kernel-info", true),
    ("get-kernel-work-group-info", true),
    ("get-program-build-info", true),
    ("get-program-info", true),
    ("link-program", true),
    ("retain_release-kernel", true),
    ("retain_release-program", false),
    ("set-kernel-arg", true),
    ("unload-compiler", true),
];

/// Its status, and the lines with its results.
fn verdict(run: &Run) -> (Option<i32>, Vec<&str>) {
    let lines = run
        .stdout
        .lines()
        .filter(|line| line.starts_with("PIGLIT:"));
    (run.code, lines.collect())
}

/// Checks that the verdicts agree. Gives whether the test passed, and the warm run's counts.
fn judge(runtime: Runtime, program: &str, file: Option<&Path>) -> (bool, [u64; 3]) {
    let runs = Runs::of(
        &Lab::new(runtime),
        PIGLIT.join("bin").join(program),
        |test| {
            test.args(file)
                .env("LD_LIBRARY_PATH", PIGLIT.join("lib"))
                .env("PIGLIT_SOURCE_DIR", &*PIGLIT)
        },
    );
    let (wanted, counts) = (verdict(&runs.bare), counts(&runs.warm));
    println!("{program} {file:?} on {runtime:?}: {wanted:?} {counts:?}");
    for run in [&runs.cold, &runs.warm] {
        assert_eq!(verdict(run), wanted, "{run:#?}\n{:#?}", runs.bare);
    }
    (
        runs.bare.stdout.ends_with("{\"result\": \"pass\" }\n"),
        counts,
    )
}

#[test]
fn api_tests() {
    let mut passes = 0;
    for (name, builds) in API_TESTS {
        let (passed, [hits, ..]) = judge(Runtime::Chosen, &format!("cl-api-{name}"), None);
        assert_eq!(hits > 0, builds, "{name}");
        passes += usize::from(passed);
    }
    // Drivers fail a few on their own. This guards against agreeing that nothing works.
    assert!(passes >= 10, "only {passes} pass");
}

#[test]
fn build_tests() {
    let (folder, mut passes) = (PIGLIT.join("tests/cl/program/build"), 0);
    for file in files_under(&folder) {
        let (passed, counts) = judge(Runtime::quick(), "cl-program-tester", Some(&file));
        let builds = passed != file.starts_with(folder.join("fail"));
        assert_eq!(
            counts,
            if builds { [1, 0, 0] } else { [0, 1, 0] },
            "{file:?}"
        );
        passes += usize::from(passed);
    }
    assert!(passes >= 16, "only {passes} pass");
}
