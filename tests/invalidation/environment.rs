//! An app that changes its environment while it runs affects only itself.

use std::process::Command;

use clstash::opencl3::program::Program;

use crate::support::{Finish, Lab, Run, Runtime, in_process, layer, probe, value_of};

const FLAGS: &str = "POCL_EXTRA_BUILD_FLAGS";

/// `environment.c`, without clstash.
pub fn bare_app(lab: &Lab, arguments: &str) -> Command {
    let flags = ["-rdynamic", "-pthread", "-lOpenCL", "-ldl"];
    let mut app = lab.command(lab.compile_c("invalidation/environment.c", &flags));
    app.args(arguments.split(' '));
    app
}

pub fn app(lab: &Lab, arguments: &str) -> Command {
    let mut app = bare_app(lab, arguments);
    app.env("OPENCL_LAYERS", layer()).env("CLSTASH_LOG", "info");
    app
}

#[track_caller]
pub fn check(run: &Run, output: &str, logged: &str) {
    assert_eq!(run.stdout.trim(), output, "{}", run.stderr);
    assert!(run.stderr.contains(logged), "{}", run.stderr);
}

#[test]
fn a_variable_that_changes_between_builds_poisons_no_other_process() {
    let lab = Lab::new(Runtime::Pocl);
    let changed = format!("the app changed {FLAGS}");
    // PoCL 3 keeps the first value that it finds.
    for steps in [
        format!("steps other -{FLAGS} probe"),
        format!("steps other {FLAGS}=-DVALUE=2 probe"),
        format!("steps other {FLAGS}=-DVALUE=2 other {FLAGS}=-DVALUE=1 probe"),
    ] {
        check(
            &app(&lab, &steps).env(FLAGS, "-DVALUE=1").run(),
            "1",
            &changed,
        );
    }
    let in_place = format!("steps {FLAGS}=-DVALUE=1 other {FLAGS}=-DVALUE=2 probe");
    check(&app(&lab, &in_place).run(), "1", &changed);

    check(&app(&lab, "steps probe").run(), "0", "miss");
    let mut later = app(&lab, "steps probe");
    check(&later.env(FLAGS, "-DVALUE=2").run(), "2", "miss");
    // Set late but only once, it is the value that PoCL reads.
    let late = format!("steps {FLAGS}=-DVALUE=2 probe");
    check(&app(&lab, &late).run(), "2", "hit");
}

#[test]
fn a_variable_that_is_set_after_the_driver_has_read_it_is_not_signed_as_used() {
    let lab = Lab::new(Runtime::Rusticl);
    let run = app(&lab, "steps RUSTICL_CL_VERSION=1.2 probe").run();
    check(&run, "0", "the app changed RUSTICL_CL_VERSION");
    assert!(lab.entries().is_empty());
    check(&app(&lab, "steps APP_OWN=1 probe").run(), "0", "miss");
    check(&app(&lab, "steps APP_OWN=2 probe").run(), "0", "hit");
}

#[test]
fn a_value_that_pocl_kept_from_the_apps_own_build_is_noticed_by_the_library() {
    in_process(&[Runtime::Pocl], |context| {
        // SAFETY: this process runs only this test, and the driver's threads are idle.
        unsafe { std::env::set_var(FLAGS, "-DVALUE=5") };
        Program::create_and_build_from_source(context, &probe("0"), "").unwrap();
        // SAFETY: as above.
        unsafe { std::env::remove_var(FLAGS) };
        let cache = clstash::Cache::new();
        let program = cache
            .program(context)
            .source(probe("VALUE"))
            .build()
            .unwrap();
        assert_eq!(program.outcome().kind(), clstash::OutcomeKind::Bypass);
        assert_eq!(value_of(&program, context), 5);
    });
}

#[test]
fn another_thread_may_set_variables_during_builds() {
    let lab = Lab::new(Runtime::Rusticl);
    for _ in 0..3 {
        let run = app(&lab, "race").env_remove("CLSTASH_LOG").run();
        assert_eq!(run.stdout, "7\n");
    }
}

#[test]
fn neither_clstash_nor_its_dependencies_call_getenv() {
    for runtime in Runtime::each() {
        let lab = Lab::new(runtime);
        for outcome in ["miss", "hit"] {
            let run = app(&lab, "steps probe").env_remove("CLSTASH_DIR").run();
            check(&run, "0", outcome);
            assert!(!run.stderr.contains("called getenv"), "{}", run.stderr);
        }
    }
}

/// The test above sees only the paths that a build takes.
#[test]
fn the_library_reads_the_environment_only_through_its_door() {
    let source = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for file in crate::support::files_under(&source) {
        let name = file.strip_prefix(&source).unwrap().to_str().unwrap();
        if ["bin/", "host/environment", "tests", "windows"]
            .iter()
            .any(|part| name.contains(part))
        {
            continue;
        }
        let text = std::fs::read_to_string(&file).unwrap();
        let code = text.split("mod tests {").next().unwrap().lines();
        for line in code.filter(|line| !line.trim_start().starts_with("//")) {
            let unsafe_ways = [
                "env::var",
                "env::temp_dir",
                "env::home_dir",
                "tempfile::tempdir()",
            ];
            assert!(
                !unsafe_ways.iter().any(|way| line.contains(way)),
                "{name}: {line}"
            );
        }
    }
}
