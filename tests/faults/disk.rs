//! Disks that fill, processes that die while writing, and the size cap.

#[cfg(unix)]
use std::fs;

use clstash::{Cache, OutcomeKind};

use super::*;

#[test]
#[cfg(unix)]
fn a_disk_that_fills_at_any_point_leaves_no_partial_entry() {
    let lab = lab_with_kernel(Runtime::quick());
    let size = size_of_files(&[lab.app("k.cl").run().entry()]);
    // The app's own file in `running` is written first, and takes some of the room.
    for free in [0, 100, 300, size / 2, size, size + 2000] {
        fs::remove_dir_all(lab.cache()).unwrap();
        let mut app = lab.app("k.cl");
        let run = app.on_bad_disk(&lab, "FAKE_FREE_BYTES", free).run();
        let run = run.is("miss").gives(7);
        let is_stored = !lab.entries().is_empty();
        assert_eq!(is_stored, free > size, "{free} of {size}");
        if !is_stored {
            warned_once(run, "No space left");
        }
        assert_sound(&lab);
        assert!(files_in(&lab, "tmp").is_empty());
        let next = if is_stored { "hit" } else { "miss" };
        lab.app("k.cl").run().is(next).gives(7);
    }
    let mut app = lab.app("k.cl");
    let run = app.on_bad_disk(&lab, "FAKE_FREE_BYTES", 0).run();
    assert_eq!(run.is("hit").gives(7).stderr, "");
}

#[test]
#[cfg(unix)]
fn a_disk_that_fills_while_collecting_keeps_the_base() {
    let lab = lab_with_kernel(Runtime::Pocl);
    lab.app("k.cl --local 0").run().is("miss");
    let room = size_of_files(&archives(&lab)) + 2000;
    fs::remove_dir_all(lab.cache()).unwrap();
    let mut app = lab.app("k.cl");
    let run = app.on_bad_disk(&lab, "FAKE_FREE_BYTES", room).run();
    warned_once(run.is("miss").gives(7), "was not stored");
    assert!(files_in(&lab, "tmp").is_empty());
    assert_sound(&lab);
    lab.app("k.cl").run().is("hit").gives(7);
}

#[test]
#[cfg(unix)]
fn embedded_headers_need_no_room_in_the_cache() {
    let lab = Lab::new(Runtime::quick());
    lab.write("k.cl", format!("#include \"n.h\"\n{}", probe("N")));
    lab.write("inside/n.h", "#define N 7\n");
    let mut app = lab.app("k.cl --header inside/n.h");
    app.on_bad_disk(&lab, "FAKE_FREE_BYTES", 0).run().gives(7);
    assert!(files_in(&lab, "tmp").is_empty());
}

#[test]
#[cfg(unix)]
fn a_limit_on_file_size_does_not_end_the_app() {
    let lab = lab_with_kernel(Runtime::Rusticl);
    let mut app = lab.app("k.cl");
    // The driver's own cache would get the signal.
    app.env("MESA_SHADER_CACHE_DISABLE", "true");
    let limited = || after_shell(&lab, "ulimit -f 1", &app).run().gives(7);
    warned_once(limited().is("miss"), "ulimit -f");
    assert!(archives(&lab).is_empty() && files_in(&lab, "tmp").is_empty());
    lab.app("k.cl").run().is("miss");
    limited().is("hit");
}

#[test]
#[cfg(unix)]
fn death_in_the_middle_of_a_first_store_harms_nothing() {
    let lab = lab_with_kernel(Runtime::Rusticl);
    let mut outcomes = Vec::new();
    // Every fourth step, for time: the soak tries them all.
    for step in (1..).step_by(4) {
        let mut app = lab.app("k.cl");
        if app.on_bad_disk(&lab, "FAKE_KILL_AT", step).attempt().code == Some(0) {
            break;
        }
        assert_sound(&lab);
        let before: u64 = counts(&lab).iter().sum();
        let next = lab.app("k.cl").start().succeed().gives(7);
        assert_eq!(next.stderr, "", "step {step}");
        assert_eq!(lab.entries().len(), 1, "step {step}");
        assert_eq!(counts(&lab).iter().sum::<u64>(), before + 1);
        outcomes.push(next.text("outcome"));
        fs::remove_dir_all(lab.cache()).unwrap();
    }
    outcomes.dedup();
    assert_eq!(outcomes, ["miss", "hit"]);
}

#[test]
fn five_hundred_variants_stay_under_the_cap_and_spare_the_entry_in_use() {
    in_process(&[Runtime::Rusticl], |context| {
        const CAP: u64 = 200_000;
        let cache = Cache::builder().max_size(CAP).build();
        let build = |n: i32| {
            let program = cache.program(context).source(probe("N")).define("N", n);
            program.build().unwrap()
        };
        drop(build(0));
        let entries = cache.dir().unwrap().join("v1/entries");
        for n in 1..=500 {
            let (variant, in_use) = (build(n), build(0));
            assert_eq!(variant.outcome().kind(), OutcomeKind::Miss);
            assert!(in_use.outcome().reason().contains("found in the local"));
            assert!(size_of_files(&files_under(&entries)) <= CAP);
            if n % 50 == 0 {
                assert_eq!(value_of(&variant, context), n);
                assert_eq!(value_of(&in_use, context), 0);
            }
        }
        assert!(size_of_files(&files_under(&entries)) > CAP / 2);
        assert!(files_under(cache.dir().unwrap()).len() < 200);
        assert_eq!(build(500).outcome().kind(), OutcomeKind::Hit);
        assert_eq!(build(1).outcome().kind(), OutcomeKind::Miss);
    });
}

#[test]
#[cfg(unix)]
fn a_full_cache_does_not_make_pocls_own_grow_at_each_start() {
    for is_disk_full in [true, false] {
        let lab = lab_with_kernel(Runtime::Pocl);
        let start = || {
            let mut app = lab.app("k.cl");
            if is_disk_full {
                app.on_bad_disk(&lab, "FAKE_FREE_BYTES", 0);
            }
            app.run().is("miss").gives(7);
            lab.clstash("gc --max-size 0").run();
            let mut files = crate::support::files_under(&lab.driver_cache());
            // PoCL leaves an empty file behind after any compile.
            files.retain(|file| fs::metadata(file).unwrap().len() > 0);
            files
        };
        start();
        assert_eq!(start(), start());
    }
}
