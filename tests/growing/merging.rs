//! No order of writers loses a shape.

use std::fs;

use crate::*;

#[test]
fn two_processes_with_separate_caches_both_add_their_shape() {
    let lab = lab();
    // Compiles what `fresh` may need, before the threads do so at once.
    logged(&lab, &mut lab.app(""));
    let server = |local| {
        Server::start(fresh(
            &lab,
            &mut lab.app(&format!("k.cl --hold --local {local}")),
        ))
    };
    std::thread::scope(|scope| {
        for local in [8, 16] {
            scope.spawn(move || server(local).stop());
        }
    });
    start(&lab, "k.cl --local 8,16", "hit", 0);
}

#[test]
fn an_entry_in_a_read_only_tier_grows_in_the_local_folder() {
    let lab = lab();
    let (folder, bundle) = (lab.root().join("shipped"), lab.root().join("bundle"));
    let shipped = check(&lab, lab.app("k.cl").env("CLSTASH_DIR", &folder), "miss", 1).entry();
    lab.clstash("export")
        .arg(&bundle)
        .env("CLSTASH_DIR", &folder)
        .run();
    let before = fs::read(&shipped).unwrap();
    for tier in [&folder, &bundle] {
        let app = |args, compiles| {
            check(
                &lab,
                lab.app(args).env("CLSTASH_READ_DIRS", tier),
                "hit",
                compiles,
            )
        };
        app("k.cl", 0);
        assert!(lab.entries().is_empty());
        app("k.cl --local 16", 1);
        app("k.cl --local 8,16", 0);
        fs::remove_dir_all(lab.cache()).unwrap();
    }
    assert!(fs::read(&shipped).unwrap() == before);
}

#[test]
fn each_of_a_tuners_programs_gets_its_own_shape_and_no_other() {
    let lab = lab();
    lab.write("k.cl", format!("#include \"v.h\"\n{}", probe("V")));
    for (outcome, compiles) in [("miss", 1), ("hit", 0)] {
        for local in [2, 4, 8] {
            lab.write("inc/v.h", format!("#define V {local}"));
            let mut app = lab.app(&format!("k.cl --local {local} -I"));
            let run = logged(&lab, app.arg(lab.path("inc"))).run();
            assert_eq!(run.is(outcome).gives(local).code_generations(), compiles);
        }
        assert_eq!(shapes(&lab), ["2", "4", "8"]);
        lab.empty_driver_cache();
    }
}

#[test]
fn an_entry_that_was_removed_is_not_brought_back() {
    let lab = lab();
    let server = Server::start(&mut lab.app("k.cl --hold"));
    wait_until("it has collected", || shapes(&lab) == ["8"]);
    let files = code_files(&lab);
    fs::remove_file(&lab.entries()[0]).unwrap();
    let code = fs::read(&files[0]).unwrap();
    write_as_driver(&files[0].with_file_name("probe.so.o"), &code);
    server.stop();
    assert!(lab.entries().is_empty());
}
