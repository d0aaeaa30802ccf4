//! A warm start loads its next programs side by side, and still notices whatever changes.

use crate::*;

const STEPS: &str = "a.cl b.cl wait c.cl d.cl";

/// The app at its gate, with `c.cl` and `d.cl` loaded though it has not asked for them.
fn with_programs_waiting(lab: &Lab) -> Started {
    app(lab, STEPS).run();
    let started = Started::new(app(lab, STEPS));
    wait_until("it has two programs", || told(lab, "Uses") == 2);
    assert_eq!(told(lab, "Survived"), 3);
    started
}

#[test]
fn each_program_is_loaded_once_and_nothing_is_compiled() {
    let lab = lab();
    let run = with_programs_waiting(&lab).finish();
    assert_eq!((&*run.stdout, compiles(&run)), (&*values(10, 4), [0, 0]));

    let layers = [
        lab.compile_c("support/spy.c", &["-shared", "-fPIC"]),
        support::layer(),
    ];
    let mut spied = with_steps(&lab, lab.command(runs::app("starter")), STEPS);
    spied.env("OPENCL_LAYERS", std::env::join_paths(layers).unwrap());
    assert_eq!(
        spied.env("SPY_LOG", lab.path("calls")).run().stdout,
        values(10, 4)
    );
    let calls = fs::read_to_string(lab.path("calls")).unwrap();
    assert_eq!(calls.matches("clCreateProgramWithBinary").count(), 4);
}

#[test]
fn a_header_that_changes_in_between_is_noticed() {
    let lab = lab();
    let started = with_programs_waiting(&lab);
    lab.write("inc/base.h", "#define BASE 20\n");
    assert_eq!(started.finish().stdout, "11\n12\n23\n24\n");
}

#[test]
fn an_entry_that_is_cleared_in_between_is_compiled() {
    let lab = lab();
    let started = with_programs_waiting(&lab);
    lab.clstash("clear --all").run();
    let run = started.finish();
    assert_eq!((&*run.stdout, ahead(&run)[2]), (&*values(10, 4), 2));
}

#[test]
fn nothing_is_loaded_ahead_with_no_jobs_allowed() {
    let lab = lab();
    app(&lab, STEPS).run();
    let mut off = app(&lab, STEPS);
    off.env("CLSTASH_JOBS", "0");
    let started = Started::new(off);
    wait_until("it has two programs", || told(&lab, "Uses") == 2);
    assert_eq!(told(&lab, "Loading"), 2);
    assert_eq!(started.finish().stdout, values(10, 4));
}

#[test]
fn only_an_entry_under_suspicion_is_kept_from_being_loaded_ahead() {
    let lab = lab();
    app(&lab, STEPS).run();
    let mut last = lab.clstash("why --json d.cl -I");
    let key = last.arg(lab.path("inc")).run().text("key");
    lab.write(lab.cache().join(format!("v1/running/{key}.suspect")), "{}");
    let started = Started::new(app(&lab, STEPS));
    wait_until("it has two programs", || told(&lab, "Uses") == 2);
    assert_eq!((told(&lab, "Survived"), told(&lab, &key)), (2, 0));
    assert_eq!(started.finish().stdout, values(10, 4));
}
