//! On PoCL, an entry ends up with the code of each launch, so a fresh container compiles nothing.

mod support;

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use support::{Finish, Lab, Run, Runtime, files_under, probe};

fn lab() -> Lab {
    let lab = Lab::new(Runtime::Pocl);
    lab.write("inc dir/value.h", "#define VALUE 9");
    lab.write("k.cl", format!("#include \"value.h\"\n{}", probe("VALUE")));
    lab
}

fn app(lab: &Lab, args: &str) -> Command {
    let mut command = lab.app(&format!("k.cl {args}"));
    command.args(["-I", "inc dir"]);
    command
}

/// Runs in a fresh container, and says whether PoCL generated any code.
fn compiles_at_launch(lab: &Lab, command: &mut Command) -> (Run, bool) {
    lab.empty_driver_cache();
    let run = command
        .env("POCL_LEAVE_KERNEL_COMPILER_TEMP_FILES", "1")
        .run()
        .is("hit");
    let generated = files_under(&lab.driver_cache())
        .iter()
        .any(|file| file.ends_with("parallel.bc"));
    (run, generated)
}

#[track_caller]
fn assert_nothing_left(lab: &Lab, command: &mut Command) {
    let (run, generated) = compiles_at_launch(lab, command);
    run.gives(9);
    assert!(!generated, "PoCL compiled at the launch");
}

#[test]
fn dropping_a_program_stores_the_shapes_that_it_launched() {
    let lab = lab();
    app(&lab, "--local 8,16").run().is("miss").gives(9);
    assert_nothing_left(&lab, &mut app(&lab, "--local 16,8"));
    let (run, generated) = compiles_at_launch(&lab, &mut app(&lab, "--local 4"));
    run.gives(9);
    assert!(generated, "the check cannot see a compile");
}

#[test]
fn embedded_headers_and_links_keep_their_shapes() {
    let lab = lab();
    lab.write("held/value.h", "#define VALUE 9");
    for args in [
        "k.cl --as-text --header held/value.h",
        "k.cl --as-text --header held/value.h --link",
    ] {
        lab.app(args).run().is("miss").gives(9);
        assert_nothing_left(&lab, &mut lab.app(args));
    }
}

#[test]
fn an_app_that_never_drops_its_program_hits_on_its_third_run() {
    let lab = lab();
    app(&lab, "--never-drop").run().is("miss").gives(9);
    assert!(lab.entries().is_empty());
    app(&lab, "--never-drop")
        .run()
        .is("miss")
        .because("not been finished")
        .gives(9);
    assert_nothing_left(&lab, &mut app(&lab, "--never-drop"));
}

#[test]
fn nobody_waits_for_a_running_app_to_finish() {
    let lab = lab();
    let mut first = app(&lab, "--hold")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    BufReader::new(first.stdout.as_mut().unwrap())
        .read_line(&mut String::new())
        .unwrap();
    let second = app(&lab, "--never-drop --local 16")
        .run()
        .is("miss")
        .gives(9);
    assert_eq!(second.text("state"), "pending");
    assert!(first.wait_with_output().unwrap().status.success());
    // Both compiled with one salt, so the first collected the second's launch too.
    assert_nothing_left(&lab, &mut app(&lab, "--local 8,16"));
}

#[test]
fn the_later_setting_leaves_finishing_to_the_command() {
    let lab = lab();
    for _ in 0..2 {
        app(&lab, "")
            .env("CLSTASH_FINISH", "later")
            .run()
            .is("miss")
            .gives(9);
        assert!(lab.entries().is_empty());
    }
    let build = lab
        .clstash("build k.cl --json")
        .args(["-I", "inc dir"])
        .run();
    assert_eq!(build.text("state"), "finished");
    assert_nothing_left(&lab, &mut app(&lab, ""));
}

#[test]
fn named_shapes_are_added_to_those_that_an_entry_has() {
    let lab = lab();
    let build = |args: &str| {
        lab.clstash(&format!("build k.cl --json {args}"))
            .args(["-I", "inc dir"])
            .run()
    };
    assert_eq!(build("").is("miss").text("state"), "generic-only");
    app(&lab, "--local 0")
        .run()
        .is("hit")
        .because("generic only");
    assert_eq!(
        build("--shape 8")
            .is("miss")
            .because("lacks code for shape 8x1x1")
            .text("state"),
        "finished"
    );
    lab.empty_driver_cache();
    build("--shape 16x1x1").is("miss");
    build("--shape 8 --shape 16").is("hit");
    assert_nothing_left(&lab, &mut app(&lab, "--local 8,16"));
}

#[test]
fn launches_are_kept_with_the_drivers_cache_switched_off() {
    let lab = lab();
    app(&lab, "")
        .env("POCL_KERNEL_CACHE", "0")
        .run()
        .is("miss")
        .gives(9);
    app(&lab, "")
        .env("POCL_KERNEL_CACHE", "0")
        .run()
        .is("hit")
        .gives(9);
    assert_nothing_left(&lab, &mut app(&lab, ""));
}

#[test]
fn a_header_edited_before_the_drop_is_not_stored() {
    let lab = lab();
    let mut command = app(&lab, "--hold");
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    BufReader::new(child.stdout.as_mut().unwrap())
        .read_line(&mut String::new())
        .unwrap();
    lab.write("inc dir/value.h", "#define VALUE 10");
    let run = Run::from(child.wait_with_output().unwrap());
    assert_eq!(run.warnings().len(), 1, "{}", run.stderr);
    assert!(lab.entries().is_empty());
    app(&lab, "")
        .run()
        .is("miss")
        .because("header value.h changed")
        .gives(10);
}
