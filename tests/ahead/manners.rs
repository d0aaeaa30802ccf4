//! When no worker starts, when the pool stops, and what it leaves.

use rustix::process::{Pid, Signal, kill_process};

use crate::*;

/// A program that takes a compiler several seconds.
fn write_slow(lab: &Lab, name: &str) {
    let tenfold = |n| format!("#define X{n} {}\n", format!("X{} ", n - 1).repeat(10));
    let macros = String::from_iter((1..5).map(tenfold));
    let slow = "int slow(int x) { X4 return x; }\n";
    lab.write(
        name,
        format!("#define X0 x = x * x + 3;\n{macros}{slow}{}", probe("12")),
    );
}

/// Starts the app of `steps` after an upgrade, and gives the worker that is compiling for it.
fn with_busy_worker(lab: &Lab, steps: &str) -> (Started, u32) {
    let started = Started::new(upgraded(app(lab, steps)));
    let mut worker = None;
    wait_until("a worker holds a lock", || {
        let holders = String::from_iter(in_cache(lab, "locks").iter().flat_map(fs::read_to_string));
        let holds = |id: &u32| holders.contains(&format!("\"{id}/task/"));
        worker = processes(lab, "worker").into_iter().find(holds);
        worker.is_some()
    });
    (started, worker.unwrap())
}

fn signal(process: u32, signal: Signal) {
    kill_process(Pid::from_raw(process as i32).unwrap(), signal).unwrap();
}

fn no_job_was_done(lab: &Lab) -> bool {
    lab.clstash("log --workers --json").run().stdout.is_empty()
}

#[test]
fn none_starts_for_a_warm_start_with_no_jobs_allowed_or_on_one_cpu() {
    let lab = lab();
    app(&lab, STEPS).run();
    let warm = Started::new(app(&lab, STEPS));
    wait_until("it has hit", || told(&lab, "Uses") > 0);
    assert!(processes(&lab, "runner").is_empty() && in_cache(&lab, "jobs").is_empty());
    warm.finish();

    let mut off = upgraded(app(&lab, STEPS));
    assert_eq!(ahead(&off.env("CLSTASH_JOBS", "0").run()), [0, 0, 4]);

    lab.write("inc/base.h", "#define BASE 20\n");
    let mut pinned = runs::through(&lab, "--json", "taskset");
    let cpu = rustix::thread::sched_getcpu().to_string();
    pinned.args(["-c", &cpu]).arg(runs::app("starter"));
    assert_eq!(ahead(&with_steps(&lab, pinned, STEPS).run()), [0, 0, 4]);
    assert!(no_job_was_done(&lab));
}

#[test]
fn none_starts_for_one_edited_source() {
    let lab = lab();
    app(&lab, STEPS).run();
    lab.write("e.cl", probe("50"));
    let run = Started::new(app(&lab, "a.cl e.cl wait b.cl c.cl d.cl"));
    wait_until("it has compiled", || told(&lab, "Compiled") > 0);
    assert_eq!(processes(&lab, "worker"), [0; 0]);
    assert_eq!(ahead(&run.after_pool(&lab)), [0, 0, 1]);
}

#[test]
fn the_pool_stops_when_the_app_builds_other_programs() {
    let lab = lab();
    write_slow(&lab, "b.cl");
    app(&lab, "a.cl b.cl").run();
    let (mut started, worker) = with_busy_worker(&lab, "a.cl wait e.cl f.cl g.cl wait");
    signal(worker, Signal::STOP);
    std::io::Write::write_all(started.child.stdin.as_mut().unwrap(), b"\n").unwrap();
    let run = started.after_pool(&lab);
    assert_eq!((&*run.stdout, ahead(&run)), ("11\n15\n16\n17\n", [0, 0, 4]));
    let told = lab.clstash("log --workers").run().stdout;
    assert!(told.contains("builds other programs"), "{told}");
}

#[test]
fn the_pool_ends_with_the_app_and_leaves_nothing() {
    let lab = lab();
    write_slow(&lab, "b.cl");
    app(&lab, "a.cl b.cl").run();
    let (started, worker) = with_busy_worker(&lab, "a.cl wait");
    let stat = fs::read_to_string(format!("/proc/{worker}/stat")).unwrap();
    assert_eq!(
        stat.rsplit(") ").next().unwrap().split(' ').nth(16),
        Some("19")
    );
    signal(worker, Signal::STOP);
    started.finish();
    wait_until("the runner has ended", || {
        processes(&lab, "runner").is_empty()
    });
    assert!(support::has_ended(worker));
    for folder in ["jobs", "running", "locks", "tmp"] {
        assert_eq!(in_cache(&lab, folder), [] as [PathBuf; 0]);
    }
}

#[test]
fn a_workers_crash_or_failed_build_does_not_reach_the_app() {
    let lab = lab();
    write_slow(&lab, "b.cl");
    lab.write("c.cl", format!("#include \"gone.h\"\n{}", probe("13")));
    let gone = lab.write("inc/gone.h", "");
    app(&lab, "a.cl b.cl c.cl").run();
    fs::write(&gone, "#error for workers only\n").unwrap();
    let (started, worker) = with_busy_worker(&lab, "a.cl wait b.cl c.cl");
    signal(worker, Signal::KILL);
    wait_until("the pool has ended", || in_cache(&lab, "jobs").is_empty());
    fs::write(&gone, "").unwrap();
    let run = started.finish();
    assert_eq!((&run.stdout, ahead(&run)[2]), (&values(10, 3), 3));
    assert!(!run.stderr.contains("warning: ") && !run.stderr.contains("workers only"));
}

#[test]
fn the_app_does_not_wait_for_a_starved_worker() {
    let lab = lab();
    write_slow(&lab, "b.cl");
    app(&lab, "a.cl b.cl").run();
    let (started, worker) = with_busy_worker(&lab, "a.cl wait b.cl");
    let cpu = rustix::thread::sched_getcpu().to_string();
    lab.command("taskset")
        .args(["-acp", &cpu, &worker.to_string()])
        .run();
    let mut hog = lab.command("taskset");
    let mut hog = hog
        .args(["-c", &cpu, "sha256sum", "/dev/zero"])
        .spawn()
        .unwrap();
    let run = started.finish();
    hog.kill().and_then(|()| hog.wait()).unwrap();
    assert_eq!((&*run.stdout, ahead(&run)), ("11\n12\n", [0, 0, 2]));
}
