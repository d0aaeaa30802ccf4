//! Compilers that crash or hang.

use std::fs;
use std::process::Command;

use crate::support::{Finish, Lab, Runtime, has_ended, probe, wait_until};
use crate::{EVERY_FILE, assert_fails, outcomes, project};

/// `before` is the largest, so one worker has stored it when `stuck` hangs.
pub fn project_with_a_hang() -> Lab {
    let manifest = "[[program]]\nfile = ['before.cl', 'after.cl']\n[[program]]\nfile = 'stuck.cl'\ndefines = 'HANG'";
    project(
        Runtime::quick(),
        manifest,
        &[("before", "1 + 1 + 1"), ("stuck", "1 + 1"), ("after", "1")],
    )
}

pub fn with_faults(lab: &Lab, args: &str) -> Command {
    let mut command = lab.clstash(args);
    let layer = lab.compile_c("prewarm/hang.c", &["-shared", "-fPIC"]);
    command
        .env("OPENCL_LAYERS", layer)
        .env("HUNG", lab.path("hung"));
    command
}

pub fn hung_process(lab: &Lab) -> u32 {
    let id = || {
        fs::read_to_string(lab.path("hung"))
            .ok()?
            .trim()
            .parse()
            .ok()
    };
    wait_until("a process hangs", || id().is_some());
    id().unwrap()
}

pub fn wait_until_gone(process: u32) {
    wait_until("the hung process ends", || has_ended(process));
}

#[test]
fn a_compiler_that_crashes_fails_one_program() {
    let lab = project(Runtime::Rusticl, EVERY_FILE, &[("good", "3")]);
    lab.write(
        "crash.cl",
        format!("#pragma clang __debug llvm_fatal_error\n{}", probe("1")),
    );
    let run = lab.clstash("prewarm --json -j1").attempt();
    assert_fails(
        &run,
        &["crash: the compiler's process ended with", "LLVM ERROR"],
    );
    assert_eq!(outcomes(&run), ["crash failed", "good miss"]);
    lab.app("good.cl").run().is("hit").gives(3);
}

#[test]
fn a_compiler_that_hangs_is_ended_and_the_rest_goes_on() {
    let lab = project_with_a_hang();
    let run = with_faults(&lab, "prewarm --json -j1 --timeout 5s").attempt();
    assert_fails(&run, &["stuck: it was not done after 5.00 s"]);
    assert_eq!(
        outcomes(&run),
        ["after miss", "before miss", "stuck failed"]
    );
    wait_until_gone(hung_process(&lab));
}

#[test]
#[cfg_attr(windows, ignore = "needs PoCL")]
fn a_program_that_was_built_but_not_finished_is_a_failure() {
    let lab = project(
        Runtime::Pocl,
        &format!("{EVERY_FILE}defines = 'CRASH_LATE'\nshapes = '8'"),
        &[("a", "4")],
    );
    assert_fails(
        &with_faults(&lab, "prewarm").attempt(),
        &["a: PoCL's compiler ended with", "SIGKILL"],
    );
    assert_fails(
        &lab.clstash("prewarm --check").attempt(),
        &["would not hit"],
    );
}
