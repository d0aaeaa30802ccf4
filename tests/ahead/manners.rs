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

/// Starts `app` after an upgrade, and gives the worker that is compiling for it.
fn with_busy_worker(lab: &Lab, app: Command) -> (Started, u32) {
    let started = Started::new(upgraded(app));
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
    assert_eq!(lab.clstash("log --workers --json").run().stdout, "");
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
    let (mut started, worker) = with_busy_worker(&lab, app(&lab, "a.cl wait e.cl f.cl g.cl wait"));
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
    let (started, worker) = with_busy_worker(&lab, app(&lab, "a.cl wait"));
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
    app(&lab, "a.cl c.cl b.cl").run();
    fs::write(&gone, "#error for workers only\n").unwrap();
    let (started, worker) = with_busy_worker(&lab, app(&lab, "a.cl wait c.cl b.cl"));
    signal(worker, Signal::KILL);
    wait_until("the pool has ended", || in_cache(&lab, "jobs").is_empty());
    fs::write(&gone, "").unwrap();
    let run = started.finish();
    assert_eq!((&*run.stdout, ahead(&run)[2]), ("11\n13\n12\n", 3));
    assert!(!run.stderr.contains("warning: ") && !run.stderr.contains("workers only"));
}

#[test]
fn the_app_does_not_wait_for_a_starved_worker() {
    let lab = lab();
    write_slow(&lab, "b.cl");
    app(&lab, "a.cl b.cl").run();
    let (started, worker) = with_busy_worker(&lab, app(&lab, "a.cl wait b.cl"));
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

#[test]
#[ignore = "needs root, to make a cgroup: make test-root"]
fn under_a_limit_that_only_one_compile_fits_nothing_is_killed() {
    let lab = lab();
    write_slow(&lab, "b.cl");
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap();
    // The group lies inside this process's own, so that it keeps that one's limits.
    let (parent, [limit, peak, events]) = match groups.split_once(":memory:") {
        Some((_, path)) => (
            format!("/sys/fs/cgroup/memory{}", path.lines().next().unwrap()),
            ["limit_in_bytes", "max_usage_in_bytes", "oom_control"],
        ),
        None => (
            format!("/sys/fs/cgroup{}", groups.trim().trim_start_matches("0::")),
            ["max", "peak", "events"],
        ),
    };
    let group = PathBuf::from(format!("{parent}/clstash-{}", std::process::id()));
    fs::create_dir(&group).unwrap();
    let file = |name| group.join(format!("memory.{name}"));
    let confined = |steps| {
        let mut shell = lab.command("sh");
        shell
            .args(["-c", "echo $$ >\"$0\"/cgroup.procs && exec \"$@\""])
            .arg(&group);
        shell.args([env!("CARGO_BIN_EXE_clstash"), "run", "--json", "--"]);
        shell
            .arg(runs::app("starter"))
            .env("CLSTASH_LAYER", support::layer());
        with_steps(&lab, shell, steps)
    };
    confined("a.cl c.cl b.cl").run();
    let needed: u64 = fs::read_to_string(file(peak))
        .unwrap()
        .trim()
        .parse()
        .unwrap();
    fs::write(file(limit), (needed * 5 / 4).to_string()).unwrap();
    let run = Started::new(upgraded(confined("a.cl wait c.cl b.cl"))).after_pool(&lab);
    let events = fs::read_to_string(file(events)).unwrap();
    wait_until("the group is empty", || fs::remove_dir(&group).is_ok());
    assert_eq!((&*run.stdout, ahead(&run)), ("11\n13\n12\n", [0, 0, 3]));
    assert!(events.contains("oom_kill 0"), "{events}");
    let told = lab.clstash("log --workers").run().stdout;
    assert!(told.contains("too little free memory"), "{told}");
}

/// PoCL poses as a GPU with 8 GiB of its own, of which the app takes more than its quarter.
#[test]
fn workers_end_before_an_app_takes_much_of_a_gpus_memory() {
    let lab = lab();
    write_slow(&lab, "b.cl");
    let posing = lab.compile_c("fake_driver/posing.c", &["-shared", "-fPIC"]);
    let on_gpu = |steps| {
        let mut run = runs::through(&lab, "--json", "env");
        let (posing, ours) = (posing.display(), support::layer());
        run.arg(format!("OPENCL_LAYERS={posing}:{}", ours.display()));
        run.arg(runs::app("starter"));
        let mut app = with_steps(&lab, run, steps);
        app.env("POSE_DEVICE", "gpu").env("POSE_0x1035", "0");
        app.env("POSE_0x101f", (8_u64 << 30).to_string());
        app
    };
    on_gpu("a.cl b.cl").run();
    let mut filler = on_gpu("a.cl wait reserve");
    filler.env("FILL_MIB", "3000");
    let (started, _) = with_busy_worker(&lab, filler);
    assert_eq!(started.finish().stdout, "11\n");
    let told = lab.clstash("log --workers").run().stdout;
    assert!(told.contains("needs the GPU's memory"), "{told}");
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn an_app_can_fill_the_gpus_memory_while_workers_are_at_work_on_nvidia() {
    let lab = lab();
    write_slow(&lab, "b.cl");
    app(&lab, "a.cl b.cl").run();
    let mut query = lab.command("nvidia-smi");
    query.args([
        "--id=0",
        "--query-gpu=memory.free",
        "--format=csv,noheader,nounits",
    ]);
    let free: u32 = query.run().stdout.trim().parse().unwrap();
    // This leaves room for the app's own context, and for no second one.
    let mut filler = app(&lab, "a.cl wait fill b.cl");
    filler.env("FILL_MIB", (free - 700).to_string());
    let (started, _) = with_busy_worker(&lab, filler);
    assert_eq!(started.finish().stdout, "11\n12\n");
    let told = lab.clstash("log --workers").run().stdout;
    assert!(told.contains("needs the GPU's memory"), "{told}");
}

#[test]
fn on_rusticl_a_worker_is_ready_before_the_first_kernel_is_created() {
    let lab = Lab::new(Runtime::Rusticl);
    write_sources(&lab);
    lab.write("first.idle", probe("1"));
    let mut with_code = app(&lab, "first.idle wait a.cl");
    with_code.env("CLSTASH_NATIVE_CODE", "on");
    let started = Started::new(with_code);
    wait_until("a worker runs", || processes(&lab, "worker").len() == 1);
    let run = started.finish();
    assert_eq!(run.stdout, values(10, 1));
    assert_eq!(runs::summary(&run)["finished"], 1);
    assert_eq!(in_cache(&lab, "jobs"), [] as [PathBuf; 0]);
}
