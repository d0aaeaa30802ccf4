//! Ctrl-C, and processes that must not outlive their parent.

use std::fs;
use std::os::windows::process::CommandExt;
use std::process::Command;

use windows_sys::Win32::Foundation::STATUS_CONTROL_C_EXIT;
use windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;

use crate::fake_driver::{Faulty, Running, Start, count_calls, wait_until};
use crate::layer::app;
use crate::runs::{counts, lab_with_probe, through};
use crate::support::{Finish, Lab, Runtime, has_ended};

fn in_own_console(command: &mut Command) -> Running {
    command.creation_flags(CREATE_NO_WINDOW).start()
}

fn press_ctrl_c(lab: &Lab, process: &Running) {
    let mut app = lab.command(app(lab));
    app.args(["interrupts", &process.id().to_string()]).run();
}

/// `clstash run`, and the id of its app, which has built its program and waits.
fn waiting_app(lab: &Lab) -> (Running, u32) {
    let run = in_own_console(through(lab, "--json", app(lab)).arg("waits"));
    let id = || {
        fs::read_to_string(lab.path("waiting"))
            .ok()?
            .trim()
            .parse()
            .ok()
    };
    wait_until("the app waits", || id().is_some());
    (run, id().unwrap())
}

/// A prewarm whose worker compiles until the file `gate` is removed.
fn held_prewarm(lab: &Lab) -> Running {
    lab.write("clstash.toml", "[[program]]\nfile = 'probe.cl'");
    let mut prewarm = lab.clstash("prewarm");
    prewarm.watched(lab).env("FAKE_GATE", lab.write("gate", ""));
    let prewarm = in_own_console(&mut prewarm);
    wait_until("it compiles", || count_calls(lab, "build-source") == 1);
    prewarm
}

/// A worker that still lived would hold the key, and this would wait for it.
fn assert_prewarm_resumes(lab: &Lab) {
    lab.clstash("prewarm").start().succeed();
    lab.app("probe.cl").run().is("hit").gives(7);
}

#[test]
fn ctrl_c_ends_the_app_and_run_still_sums_up() {
    let lab = lab_with_probe(Runtime::Chosen);
    let (run, _) = waiting_app(&lab);
    press_ctrl_c(&lab, &run);
    let run = run.end();
    assert_eq!(counts(&run), [0, 1, 0]);
    // Wine's default handler exits with 0.
    assert!(matches!(run.code, Some(0 | STATUS_CONTROL_C_EXIT)));
}

#[test]
fn ending_run_ends_its_app() {
    let lab = lab_with_probe(Runtime::Chosen);
    let (run, id) = waiting_app(&lab);
    assert!(!has_ended(id));
    drop(run);
    wait_until("the app ends", || has_ended(id));
}

#[test]
fn ctrl_c_stops_a_prewarm_and_its_workers() {
    let lab = lab_with_probe(Runtime::Chosen);
    let prewarm = held_prewarm(&lab);
    press_ctrl_c(&lab, &prewarm);
    let run = prewarm.end();
    assert_eq!(run.code, Some(130), "{run:?}");
    assert_prewarm_resumes(&lab);
}

#[test]
fn a_worker_does_not_outlive_a_prewarm_that_is_killed() {
    let lab = lab_with_probe(Runtime::Chosen);
    drop(held_prewarm(&lab));
    assert_prewarm_resumes(&lab);
}
