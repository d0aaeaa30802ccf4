//! Compilers that crash or hang, and a prewarm that is interrupted or killed.

use std::fs;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Finish, Lab, Run, Runtime, probe, wait_until};
use crate::{EVERY_FILE, assert_fails, outcomes, project};

/// `before` is the largest, so one worker has stored it when `stuck` hangs.
fn project_with_a_hang() -> Lab {
    let manifest = "[[program]]\nfile = ['before.cl', 'after.cl']\n[[program]]\nfile = 'stuck.cl'\ndefines = 'HANG'";
    project(
        Runtime::quick(),
        manifest,
        &[("before", "1 + 1 + 1"), ("stuck", "1 + 1"), ("after", "1")],
    )
}

fn with_faults(lab: &Lab, args: &str) -> Command {
    let mut command = lab.clstash(args);
    let layer = lab.compile_c("prewarm/hang.c", &["-shared", "-fPIC"]);
    command
        .env("OPENCL_LAYERS", layer)
        .env("HUNG", lab.path("hung"));
    command
}

fn hung_process(lab: &Lab) -> u32 {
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

/// An orphan stays a zombie in a container whose first process reaps none.
fn wait_until_gone(process: u32) {
    let is_gone = || {
        fs::read_to_string(format!("/proc/{process}/stat"))
            .map_or(true, |stat| stat.contains(") Z "))
    };
    wait_until("the hung process ends", is_gone);
}

fn start(mut command: Command) -> Child {
    command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

fn stop(prewarm: Child, signal: Signal) -> Run {
    kill_process(Pid::from_child(&prewarm), signal).unwrap();
    prewarm.wait_with_output().unwrap().into()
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
fn it_resumes_after_an_interruption() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let lab = project_with_a_hang();
        let prewarm = start(with_faults(&lab, "prewarm -j1"));
        let worker = hung_process(&lab);
        let run = stop(prewarm, signal);
        assert!(
            run.code == Some(code) && run.stderr.contains("interrupted after 1 of 3"),
            "{run:#?}"
        );
        wait_until_gone(worker);
        let resumed = lab.clstash("prewarm --json").run();
        assert_eq!(
            outcomes(&resumed),
            ["after miss", "before hit", "stuck miss"]
        );
    }
}

#[test]
fn no_helper_outlives_the_command_and_the_next_run_finishes_the_entry() {
    let lab = project(
        Runtime::Pocl,
        &format!("{EVERY_FILE}defines = 'HANG_LATE'\nshapes = '8'"),
        &[("a", "4")],
    );
    for signal in [Signal::INT, Signal::KILL] {
        lab.write("hung", "");
        let prewarm = start(with_faults(&lab, "prewarm"));
        let helper = hung_process(&lab);
        stop(prewarm, signal);
        wait_until_gone(helper);
    }
    lab.clstash("prewarm --json")
        .run()
        .is("miss")
        .because("lacks code for shape");
    lab.app("a.cl --options -DHANG_LATE")
        .run()
        .is("hit")
        .gives(4);
}

#[test]
fn a_program_that_was_built_but_not_finished_is_a_failure() {
    let lab = project(
        Runtime::Pocl,
        &format!("{EVERY_FILE}defines = 'CRASH_LATE'\nshapes = '8'"),
        &[("a", "4")],
    );
    assert_fails(
        &with_faults(&lab, "prewarm").attempt(),
        &["a: it was built, but", "SIGKILL"],
    );
    assert_fails(
        &lab.clstash("prewarm --check").attempt(),
        &["would not hit"],
    );
}
