//! `--check`, the gate for a pipeline.

use crate::support::{Finish, Runtime, files_under, probe};
use crate::{EVERY_FILE, assert_fails, outcomes, project};

#[test]
fn it_builds_and_writes_nothing_and_names_what_would_miss() {
    let lab = project(Runtime::quick(), EVERY_FILE, &[("a", "1")]);
    lab.write("b.cl", format!("#include \"n.h\"\n{}", probe("N")));
    lab.write("n.h", "#define N 1\n");
    assert_fails(
        &lab.clstash("prewarm --check").attempt(),
        &["2 of 2 programs would not hit"],
    );
    assert!(!lab.cache().exists());

    lab.clstash("prewarm").run();
    let files = files_under(&lab.cache());
    let (passed, calls) = lab.spy(&mut lab.clstash("prewarm --check"));
    assert!(
        passed.stdout.ends_with("2 programs would hit\n"),
        "{passed:#?}"
    );
    assert_eq!((calls, files_under(&lab.cache())), (Vec::new(), files));

    lab.write("n.h", "#define N 2\n");
    let failed = lab.clstash("prewarm --check --json").attempt();
    assert_fails(&failed, &["1 of 2 programs would not hit: b"]);
    assert_eq!(outcomes(&failed), ["a hit", "b failed"]);
    assert_eq!(failed.lines()[1]["cause"], "header-changed");
}

#[test]
fn a_damaged_entry_and_a_bypass_fail_it() {
    let lab = project(Runtime::quick(), EVERY_FILE, &[("a", "1")]);
    let entry = lab.clstash("prewarm --json").run().entry();
    lab.clstash("prewarm --check --json --mode off")
        .attempt()
        .is("bypass");
    std::fs::write(entry, "").unwrap();
    assert_fails(
        &lab.clstash("prewarm --check --json").attempt().is("miss"),
        &["would not hit"],
    );
    lab.clstash("prewarm --json").run().is("miss");
    lab.write("a.cl", probe("__DATE__[0]"));
    assert_fails(
        &lab.clstash("prewarm --check --json").attempt().is("bypass"),
        &["would not hit"],
    );
}

#[test]
#[cfg_attr(windows, ignore = "needs PoCL")]
fn generic_code_is_a_warning_and_a_missing_shape_a_failure() {
    let lab = project(Runtime::Pocl, EVERY_FILE, &[("a", "1")]);
    for command in ["prewarm", "prewarm --check"] {
        let run = lab.clstash(command).run();
        assert!(
            run.stderr.contains("warning: generic only: a\n"),
            "{run:#?}"
        );
    }
    lab.write("clstash.toml", format!("{EVERY_FILE}shapes = 8"));
    for mode in ["on", "read-only"] {
        let run = lab
            .clstash("prewarm --check --json --mode")
            .arg(mode)
            .attempt();
        assert_fails(
            &run.because("lacks code for shape 8x1x1"),
            &["would not hit"],
        );
    }
    assert_eq!(
        lab.clstash("prewarm --json").run().text("state"),
        "finished"
    );
    assert_eq!(lab.clstash("prewarm --check").run().stderr, "");
}
