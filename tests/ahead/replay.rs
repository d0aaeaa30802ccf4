//! What workers compile, and that the app then need not.

use crate::*;

#[test]
fn after_an_upgrade_the_app_compiles_only_its_first_program() {
    let lab = lab();
    let first = app(&lab, STEPS).run();
    assert_eq!((ahead(&first), compiles(&first)), ([0, 0, 4], [4, 4]));

    let trace = lab.root().join("trace.json");
    let traced = runs::through(
        &lab,
        &format!("--json --trace {}", trace.display()),
        runs::app("starter"),
    );
    let run = Started::new(upgraded(with_steps(&lab, traced, STEPS))).after_pool(&lab);
    assert_eq!((ahead(&run), compiles(&run)), ([3, 0, 1], [1, 1]));
    assert_eq!(run.stdout, values(10, 4));

    let trace: serde_json::Value = serde_json::from_slice(&fs::read(trace).unwrap()).unwrap();
    let slices = trace["traceEvents"].as_array().unwrap();
    let of_kind = |kind| {
        Vec::from_iter(
            slices
                .iter()
                .filter(|own| own["cat"] == kind)
                .map(|own| &own["pid"]),
        )
    };
    let (workers, hits) = (of_kind("compiled ahead"), of_kind("hit"));
    assert!(workers.len() == 3 && hits.len() == 3 && !workers.contains(&hits[0]));

    let warm = upgraded(app(&lab, STEPS)).run();
    assert_eq!((ahead(&warm), compiles(&warm)), ([0, 0, 0], [0, 0]));
}

#[test]
fn after_an_edit_workers_use_todays_header() {
    let lab = lab();
    app(&lab, STEPS).run();
    lab.write("inc/base.h", "#define BASE 20\n");
    let run = Started::new(app(&lab, STEPS)).after_pool(&lab);
    assert_eq!((ahead(&run), compiles(&run)), ([3, 0, 1], [1, 1]));
    assert_eq!(run.stdout, values(20, 4));
}

#[test]
fn a_header_that_changes_after_the_prediction_is_still_noticed() {
    let lab = lab();
    app(&lab, "a.cl wait b.cl").run();
    let started = Started::new(upgraded(app(&lab, "a.cl wait b.cl")));
    wait_until("a worker has compiled", || {
        lab.entries().len() == 4 && told(&lab, "Compiled") > 0
    });
    lab.write("inc/base.h", "#define BASE 20\n");
    let run = started.finish();
    assert_eq!((&*run.stdout, ahead(&run)), ("11\n22\n", [1, 1, 2]));
}

#[test]
fn a_compile_and_its_link_are_replayed_under_the_layer_alone() {
    let lab = lab();
    for name in ["b", "c"] {
        fs::rename(
            lab.path(format!("{name}.cl")),
            lab.path(format!("{name}.link")),
        )
        .unwrap();
    }
    let by_hand = || {
        let mut command = lab.command(runs::app("starter"));
        let bin = std::path::Path::new(env!("CARGO_BIN_EXE_clstash"))
            .parent()
            .unwrap();
        command.env("OPENCL_LAYERS", support::layer());
        command.env("PATH", format!("{}:/usr/bin", bin.display()));
        with_steps(&lab, command, "a.cl wait b.link c.link")
    };
    by_hand().run();
    let run = Started::new(upgraded(by_hand())).after_pool(&lab);
    assert_eq!((compiles(&run), run.stdout), ([1, 1], values(10, 3)));
}

#[test]
#[ignore = "needs PoCL 7: make test-spirv"]
fn a_spirv_module_is_replayed() {
    let lab = lab();
    let mut assemble = lab.command("spirv-as");
    assemble.args(["--target-env", "spv1.0", "-o", "k.spv"]);
    assemble.arg(support::fixture("probe.spvasm")).run();
    let steps = "a.cl wait b.cl -w k.spv";
    app(&lab, steps).run();
    let run = Started::new(upgraded(app(&lab, steps))).after_pool(&lab);
    assert_eq!((&*run.stdout, ahead(&run)), ("11\n12\n100\n", [2, 0, 1]));
}

#[test]
fn an_app_that_links_the_library_gets_the_same() {
    let lab = lab();
    let library_app = |files: &str| {
        let mut app = lab.app(&format!("--each -I inc {files}"));
        app.env("CLSTASH_RUN_COMMAND", env!("CARGO_BIN_EXE_clstash"));
        app.env_remove("CLSTASH_JOBS");
        app
    };
    library_app("a.cl b.cl c.cl").run();
    Started::new(upgraded(library_app("a.cl --hold"))).after_pool(&lab);
    let mut rest = upgraded(library_app("b.cl c.cl"));
    let run = rest.env("POCL_DEBUG", "general,llvm").run();
    assert_eq!((run.lines().len(), compiles(&run)), (2, [0, 0]));
}

#[test]
fn ranks_that_start_together_make_each_launch_once() {
    let lab = lab();
    app(&lab, "a.cl b.cl").run();
    let rank = || {
        let mut rank = upgraded(app(&lab, "wait a.cl b.cl"));
        rank.env("CLSTASH_JOBS", "1");
        Started::new(rank)
    };
    let mut ranks = [(); 4].map(|()| rank());
    ranks
        .iter_mut()
        .for_each(|own| drop(own.child.stdin.take()));
    let runs = ranks.map(Started::finish);
    assert!(runs.iter().all(|run| run.stdout == values(10, 2)));
    let sources: usize = runs.iter().map(|run| compiles(run)[0]).sum();
    let launches: usize = runs.iter().map(|run| compiles(run)[1]).sum();
    let jobs = lab.clstash("log --workers --json").run().lines();
    let made = jobs
        .iter()
        .filter(|own| own["kind"] == "launch-code-made")
        .count();
    assert!(
        sources <= 2 && launches + made == 2,
        "{sources} {launches} {jobs:?}"
    );
}
