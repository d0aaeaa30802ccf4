//! Many who want a program at once.

use std::sync::Barrier;
use std::thread;

use clstash::{Cache, OutcomeKind};

use super::*;

#[test]
fn of_sixteen_commands_one_misses_and_fifteen_hit() {
    let lab = lab_with_kernel(Runtime::Pocl);
    let crowd = start_many(16, &mut lab.clstash("build k.cl --json"));
    assert_eq!(outcomes(&all_succeed(crowd)), [15, 1, 0]);
    assert_eq!(counts(&lab), [15, 1, 0]);
    assert_eq!(archives(&lab).len(), 1);
    assert!(files_in(&lab, "locks").is_empty() && files_in(&lab, "tmp").is_empty());
    lab.empty_driver_cache();
    lab.app("k.cl").run().is("hit").gives(7);
}

#[test]
fn sixteen_apps_compile_once() {
    let lab = lab_with_kernel(Runtime::Rusticl);
    let crowd = start_many(16, lab.app("k.cl").watched(&lab));
    assert_eq!(outcomes(&all_give(crowd, 7)), [15, 1, 0]);
    assert_eq!(count_calls(&lab, "build-source"), 1);
}

#[test]
fn apps_that_finish_at_once_leave_one_entry() {
    let lab = lab_with_kernel(Runtime::Pocl);
    let runs = all_give(start_many(8, &mut lab.app("k.cl")), 7);
    assert_eq!(counts(&lab), outcomes(&runs));
    assert_eq!(archives(&lab), lab.entries(), "a recipe is left");
    lab.empty_driver_cache();
    lab.app("k.cl").run().is("hit").gives(7);
}

#[test]
fn sixteen_threads_compile_once_whether_or_not_they_share_a_cache() {
    in_process(&[Runtime::Rusticl], |context| {
        for (value, shared) in [(1, Some(Cache::new())), (2, None)] {
            let all_ready = Barrier::new(16);
            let build = || {
                let cache = shared.clone().unwrap_or_default();
                let program = cache.program(context).source(probe(&value.to_string()));
                all_ready.wait();
                program.build().unwrap()
            };
            let programs = thread::scope(|scope| {
                let threads = [(); 16].map(|()| scope.spawn(build));
                threads.map(|thread| thread.join().unwrap())
            });
            let mut compiles = 0;
            for program in &programs {
                assert_eq!(value_of(program, context), value);
                compiles += u32::from(program.outcome().kind() != OutcomeKind::Hit);
            }
            assert_eq!(compiles, 1);
        }
    });
}

#[test]
fn sixteen_apps_are_right_while_garbage_is_collected() {
    for (runtime, rounds) in [(Runtime::Rusticl, 2), (Runtime::Pocl, 1)] {
        let lab = lab_with_kernel(runtime);
        lab.app("k.cl").run();
        let (mut runs, mut removed) = (Vec::new(), 0);
        for _ in 0..rounds {
            let mut crowd = start_many(16, &mut lab.app("k.cl"));
            wait_until("the apps end", || {
                removed += shrink(&lab, 0);
                crowd.iter_mut().all(Running::has_ended)
            });
            runs.extend(all_give(crowd, 7));
        }
        assert!(removed > 1);
        let [hits, misses, _] = outcomes(&runs);
        assert_eq!(counts(&lab), [hits, misses + 1, 0]);
        assert_sound(&lab);
        lab.app("k.cl").run().gives(7);
        lab.app("k.cl").run().is("hit").gives(7);
    }
}

#[test]
fn writers_of_different_keys_keep_the_cap_together() {
    let lab = lab_with_kernel(Runtime::Rusticl);
    let cap = 5 * size_of_files(&[lab.app("k.cl").run().entry()]);
    let start = |value| {
        let mut app = lab.app(&format!("k.cl --options -DN={value}"));
        (
            app.env("CLSTASH_MAX_SIZE", format!("{cap}B")).start(),
            value,
        )
    };
    for (app, value) in Vec::from_iter((10..26).map(start)) {
        all_give(vec![app], value);
    }
    assert_sound(&lab);
    // Writes that land as an eviction ends are left to the next write.
    start(26).0.succeed();
    assert!((cap / 2..=cap).contains(&size_of_files(&archives(&lab))));
}

#[test]
#[cfg(unix)]
fn eight_apps_load_one_binary_with_pocls_cache_switched_off() {
    let lab = lab_with_kernel(Runtime::Pocl);
    let mut app = lab.app("k.cl");
    app.env("POCL_KERNEL_CACHE", "0").run().is("miss").gives(7);
    for _ in 0..3 {
        assert_eq!(outcomes(&all_give(start_many(8, &mut app), 7)), [8, 0, 0]);
    }
}
