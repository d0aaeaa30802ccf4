//! A hit after which the driver compiled says so, and no more time is saved than was spent.

use std::time::{Duration, Instant};

use crate::*;

#[test]
fn a_hit_that_compiled_says_so_everywhere() {
    let lab = lab();
    let run = |args: &str, flags| {
        let mut run = runs::through(&lab, flags, env!("CARGO_BIN_EXE_clstash-test-app"));
        fresh(&lab, run.args(args.split(' '))).run().gives(9)
    };
    let told = |run: &Run| {
        (
            runs::summary(run)["hits_that_compiled"].as_u64(),
            run.code_generations(),
        )
    };
    assert_eq!(told(&run("k.cl", "--json")), (Some(0), 1));
    assert_eq!(told(&run("k.cl --local 16", "--json")), (Some(1), 1));
    assert_eq!(told(&run("k.cl --local 8,16", "--json")), (Some(0), 0));

    let log = lab.clstash("log --json").run().lines();
    assert_eq!(
        Vec::from_iter(log.iter().map(|event| event["compiled"] == true)),
        [false, true, false]
    );
    assert_eq!(
        lab.clstash("stats --json").run().json()["hits_that_compiled"],
        1
    );
    let remark = "compiled probe for shape 16x1x1";
    for (command, words) in [
        ("why", remark),
        ("log", remark),
        ("stats", "then compiled"),
        ("ls", "8x1x1 16x1x1"),
    ] {
        let shown = lab.clstash(command).run().stdout;
        assert!(shown.contains(words), "{shown}");
    }
    let shown = lab.clstash("inspect").arg(&lab.entries()[0]).run().stdout;
    assert!(shown.contains("8x1x1, 16x1x1"), "{shown}");
    let unstored = run("k.cl --local 4", "--mode read-only");
    assert!(unstored.stderr.contains("the driver compiled after 1 hit"));
}

#[test]
fn code_from_a_warm_drivers_cache_is_made_anew_and_not_called_a_compile() {
    let lab = lab();
    lab.app("k.cl --local 0").run();
    lab.app("k.cl").env("CLSTASH_MODE", "read-only").run();
    lab.app("k.cl").run().is("hit").gives(9);
    assert_eq!(shapes(&lab), [""]);
    lab.clstash("finish").run();
    start(&lab, "k.cl", "hit", 0);
    assert_eq!(
        lab.clstash("stats --json").run().json()["hits_that_compiled"],
        0
    );
}

#[test]
fn programs_built_on_many_threads_save_no_more_than_they_took() {
    support::in_process(&[Runtime::Rusticl], |context| {
        let build_all = |cache: &clstash::Cache| {
            let programs = (0..30).map(|value| {
                cache
                    .program(context)
                    .source(probe(&(value % 15).to_string()))
            });
            let programs = Vec::from_iter(programs);
            std::thread::scope(|scope| {
                programs
                    .into_iter()
                    .for_each(|own| _ = scope.spawn(|| own.build().unwrap()))
            });
        };
        let (first, second, started) =
            (clstash::Cache::new(), clstash::Cache::new(), Instant::now());
        build_all(&first);
        let spent = started.elapsed();
        assert_eq!(first.counters().saved_time, Duration::ZERO);
        build_all(&second);
        build_all(&second);
        let stored: Duration = second
            .entries()
            .unwrap()
            .iter()
            .map(|own| own.compile_time)
            .sum();
        assert_eq!(second.counters().hits, 60);
        assert!(second.counters().saved_time <= stored && stored <= spent);
    });
}
