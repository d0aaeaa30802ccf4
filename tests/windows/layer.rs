//! The layer as a DLL, under Khronos's loader.

use std::fs;
use std::path::PathBuf;

use crate::runs::{GIVES_SEVEN, Runs, counts, lab_with_probe, through};
use crate::searching;
use crate::support::{Finish, Lab, Runtime, layer};

pub fn app(lab: &Lab) -> PathBuf {
    lab.compile_c("windows/app.c", &[])
}

#[test]
fn the_loader_takes_the_layer_from_the_registry() {
    let lab = lab_with_probe(Runtime::Chosen);
    fs::copy(layer(), lab.path("registered_layer.dll")).unwrap();
    for _ in 0..2 {
        let mut app = lab.command(app(&lab));
        let run = searching(&mut app, &lab.path("")).arg("keeps").run();
        assert_eq!(run.stdout.trim(), GIVES_SEVEN.trim());
    }
    assert_eq!(crate::fake_driver::counts(&lab), [1, 1, 0]);
}

#[test]
fn an_app_hits_however_its_first_run_ended_and_keeps_its_status() {
    for scenario in ["keeps", "releases", "dies"] {
        let lab = lab_with_probe(Runtime::Chosen);
        let runs = Runs::of(&lab, app(&lab), |app| app.arg(scenario)).agree();
        assert_eq!(runs.warm.stdout.trim(), GIVES_SEVEN.trim());
        assert_eq!(runs.warm.code == Some(0), scenario != "dies");
        runs.count([1, 0, 0]);
    }
}

#[test]
fn the_layer_answers_as_the_driver_does() {
    for (scenario, printed) in [
        ("whole", "value_of("),
        ("all-kernels", "value_of("),
        ("rebuilds", "value_of("),
        ("references", "owner == program = 1"),
    ] {
        let lab = Lab::new(Runtime::Chosen);
        let app = lab.compile_c("layer/apps/answers.c", &[]);
        let runs = Runs::of(&lab, app, |app| app.arg(scenario)).agree();
        assert!(counts(&runs.print(printed).warm)[0] > 0, "{scenario}");
    }
}

#[test]
fn run_puts_the_layer_ahead_of_the_users() {
    let lab = lab_with_probe(Runtime::Chosen);
    let theirs = lab.compile_c("fake_driver/layer.c", &["-shared"]);
    let mut run = through(&lab, "", app(&lab));
    let run = run.arg("shows-layers").env("OPENCL_LAYERS", &theirs).run();
    let wanted = format!("{};{}", layer().display(), theirs.display());
    assert_eq!(run.stdout.lines().last(), Some(&*wanted));
}

#[test]
fn run_says_what_to_do_if_the_layer_was_never_loaded() {
    let lab = Lab::new(Runtime::Chosen);
    let run = through(&lab, "", "cmd").args(["/c", "exit 3"]).attempt();
    assert_eq!(run.code, Some(3));
    assert!(run.stderr.contains("administrator"), "{run:?}");
}

#[test]
fn the_library_under_the_layer_does_not_wait_for_itself() {
    let lab = lab_with_probe(Runtime::Chosen);
    for outcome in ["miss", "hit"] {
        let mut run = through(&lab, "", lab.app("").get_program());
        run.arg("probe.cl").run().is(outcome).gives(7);
    }
}
