//! However the first process ends, the second compiles nothing.

use std::os::unix::process::ExitStatusExt;

use rustix::process::{Pid, Signal, kill_process};

use crate::*;

#[test]
fn a_program_that_is_never_released_is_learned() {
    let lab = lab();
    start(&lab, "k.cl --never-drop", "miss", 1);
    start(&lab, "k.cl --never-drop", "hit", 0);
    // The binary that `lingers` asks for holds generic code too.
    for (scenario, first) in [("keeps", 1), ("lingers", 2), ("hurries", 1), ("forks", 1)] {
        std::fs::remove_dir_all(lab.cache()).unwrap();
        let both = [(); 2].map(|()| compiles(&lab, &mut by_hand(&lab, scenario)));
        assert_eq!(both, [first, 0], "{scenario}");
    }
}

#[test]
fn launches_through_a_raw_handle_are_learned_after_the_drop() {
    for drivers_cache in ["1", "0"] {
        let lab = lab();
        for (outcome, compiles) in [("miss", 2), ("hit", 0)] {
            let mut app = lab.app("k.cl --raw --local 8,16");
            check(
                &lab,
                app.env("POCL_KERNEL_CACHE", drivers_cache),
                outcome,
                compiles,
            );
        }
    }
}

#[test]
fn a_worker_hits_beside_a_live_server_and_after_its_death() {
    let lab = lab();
    let server = Server::start(fresh(&lab, &mut lab.app("k.cl --hold")));
    start(&lab, "k.cl --local 16", "hit", 1);
    wait_until("the server has collected", || shapes(&lab) == ["8,16"]);
    drop(server);
    start(&lab, "k.cl --local 8,16", "hit", 0);
}

#[test]
fn run_collects_for_an_app_that_dies_at_its_first_result() {
    for (scenario, drivers_cache) in [("crashes", "1"), ("quits", "0")] {
        let lab = lab();
        let both = [(); 2].map(|()| {
            compiles(
                &lab,
                under_run(&lab, scenario).env("POCL_KERNEL_CACHE", drivers_cache),
            )
        });
        assert_eq!(both, [1, 0], "{scenario}");
    }
}

#[test]
fn a_signal_ends_run_with_the_app_and_the_rest_is_picked_up_later() {
    let lab = lab();
    let mut run = runs::through(&lab, "", env!("CARGO_BIN_EXE_clstash-test-app"));
    // With its lock held, the shape is never made: `run` would hang if it waited for that.
    let held = hold_finishing(&lab);
    let mut run = Server::start(run.args(["k.cl", "--hold", "--shape", "16"]));
    kill_process(Pid::from_child(&run.0), Signal::TERM).unwrap();
    wait_until("run ends", || {
        held.set_modified(std::time::SystemTime::now()).unwrap();
        run.0.try_wait().unwrap().is_some()
    });
    assert_eq!(run.0.wait().unwrap().signal(), Some(libc::SIGTERM));
    assert_eq!(shapes(&lab), ["8"]);
    drop(held);
    lab.clstash("finish").run();
    start(&lab, "k.cl --local 8,16", "hit", 0);
}

#[test]
fn run_generates_while_the_app_runs() {
    let lab = lab();
    let mut run = runs::through(&lab, "", env!("CARGO_BIN_EXE_clstash-test-app"));
    let run = Server::start(run.args(["k.cl", "--hold", "--shape", "16"]));
    wait_until("the shape is made", || shapes(&lab) == ["8,16"]);
    run.stop();
}

#[test]
fn a_deleted_working_folder_is_no_obstacle() {
    let lab = lab();
    let mut run = runs::through(&lab, "--json", env!("CARGO_BIN_EXE_clstash-test-app"));
    run.arg(lab.path("k.cl")).args(["--shape", "16"]);
    for (outcome, finished) in [("miss", 1), ("hit", 0)] {
        let run = fake_driver::after_shell(&lab, "mkdir g; cd g; rmdir ../g", &run).run();
        assert_eq!(runs::summary(&run)["finished"], finished, "{}", run.stderr);
        run.is(outcome).gives(9);
    }
    start(&lab, "k.cl --local 8,16", "hit", 0);
}

#[test]
fn a_kill_at_any_step_of_collecting_loses_only_the_new_shape() {
    use fake_driver::{Faulty, assert_sound};
    let lab = lab();
    let entry = start(&lab, "k.cl", "miss", 1).entry();
    let before = std::fs::read(&entry).unwrap();
    // The soak tries every step.
    for step in (1..).step_by(3) {
        std::fs::write(&entry, &before).unwrap();
        let mut app = lab.app("k.cl --local 16");
        let app = fresh(&lab, &mut app).on_bad_disk(&lab, "FAKE_KILL_AT", step);
        let run = app.attempt();
        assert_sound(&lab);
        assert!(["8", "8,16"].contains(&&*shapes(&lab)[0]), "step {step}");
        if run.code == Some(0) {
            assert!(step > 4);
            break;
        }
    }
    start(&lab, "k.cl --local 8,16", "hit", 0);
}
