//! No order of writers loses a shape, and an entry takes nothing that is not its own.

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
fn a_refresh_keeps_the_shapes_and_the_command_makes_them_again() {
    let lab = lab();
    start(&lab, "k.cl", "miss", 1);
    let mut refresh = lab.app("k.cl --local 16");
    check(&lab, refresh.env("CLSTASH_MODE", "refresh"), "miss", 1);
    start(&lab, "k.cl --local 8,16", "hit", 0);
    let has_old_code = || {
        let entry = fs::read(&lab.entries()[0]).unwrap();
        memchr::memmem::find(&entry, b"clstash/earlier/").is_some()
    };
    assert!(has_old_code());
    lab.clstash("finish").run();
    assert!(!has_old_code());
    start(&lab, "k.cl --local 8,16", "hit", 0);
}

#[test]
fn a_refresh_that_finds_other_code_drops_all_the_old() {
    let (lab, other) = (lab(), lab());
    other.write("k.cl", probe("10"));
    let donor = fs::read(other.app("k.cl --local 8,16").run().entry()).unwrap();
    let entry = start(&lab, "k.cl --local 8,16", "miss", 2).entry();
    let wrong = support::archive::with_code_of(&fs::read(&entry).unwrap(), &donor);
    fs::write(&entry, wrong).unwrap();
    fresh(&lab, &mut lab.app("k.cl")).run().gives(10);
    check(
        &lab,
        lab.app("k.cl").env("CLSTASH_MODE", "refresh"),
        "miss",
        1,
    );
    start(&lab, "k.cl --local 8,16", "hit", 1);
}

#[test]
fn old_code_that_was_restored_after_a_refresh_is_gone_once_it_is_made_anew() {
    let (lab, other) = (lab(), lab());
    other.write("k.cl", probe("10"));
    let donor = fs::read(other.app("k.cl").run().entry()).unwrap();
    let entry = lab.app("k.cl").run().entry();
    let wrong = support::archive::with_code_of(&fs::read(&entry).unwrap(), &donor);
    fs::write(&entry, wrong).unwrap();
    let mut refresh = lab.app("k.cl --hold --local 0");
    let refresh = Server::start(refresh.env("CLSTASH_MODE", "refresh"));
    lab.app("k.cl").run().gives(10);
    refresh.stop();
    lab.clstash("finish").run();
    lab.app("k.cl").run().is("hit").gives(9);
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
fn half_written_and_foreign_files_are_never_collected() {
    let (lab, other) = (lab(), lab());
    other.write("k.cl", "kernel void other(global int *out) { *out = 1; }");
    other.clstash("build k.cl --shape 8").run();
    other.app("k.cl --local 0").run();
    lab.app("k.cl").run();
    let (own, foreign) = (code_files(&lab).remove(0), code_files(&other).remove(0));
    let code = fs::read(&own).unwrap();
    let place = |size: u32| {
        let folder = own
            .ancestors()
            .nth(2)
            .unwrap()
            .join(format!("{size}-1-1-goffs0"));
        fs::create_dir(&folder).unwrap();
        folder.join("probe.so")
    };
    fs::write(place(1), &code[..code.len() - 1]).unwrap();
    fs::write(place(2), "").unwrap();
    fs::write(place(3), vec![0; code.len()]).unwrap();
    fs::copy(foreign, place(4)).unwrap();
    std::os::unix::fs::symlink(&own, place(5)).unwrap();
    fs::write(place(7).with_file_name("parallel_Ab12Cd.so"), &code).unwrap();
    Command::new("mkfifo").arg(place(6)).run();
    lab.app("k.cl --local 16").run().is("hit").gives(9);
    assert_eq!(shapes(&lab), ["8,16"]);
}

#[test]
fn code_is_collected_by_its_folder_whatever_its_ending() {
    let lab = lab();
    lab.app("k.cl").run();
    let code = code_files(&lab).remove(0);
    let object = code.with_extension("so.o");
    fs::copy(&code, &object).unwrap();
    lab.app("k.cl").run();
    lab.empty_driver_cache();
    lab.app("k.cl").run().gives(9);
    assert!(object.exists());
}

#[test]
fn a_restored_file_that_a_power_cut_left_short_is_replaced() {
    let lab = lab();
    lab.app("k.cl").run();
    let code = code_files(&lab).remove(0);
    let bitcode = code.ancestors().nth(3).unwrap().join("program.bc");
    for file in [code, bitcode] {
        fs::write(&file, &fs::read(&file).unwrap()[..1000]).unwrap();
    }
    let run = logged(&lab, &mut lab.app("k.cl")).run();
    assert_eq!(run.is("hit").gives(9).code_generations(), 0);
}

#[test]
fn an_entry_that_was_removed_is_not_brought_back() {
    let lab = lab();
    let server = Server::start(&mut lab.app("k.cl --hold"));
    wait_until("it has collected", || shapes(&lab) == ["8"]);
    let files = code_files(&lab);
    fs::remove_file(&lab.entries()[0]).unwrap();
    fs::copy(&files[0], files[0].with_file_name("probe.so.o")).unwrap();
    server.stop();
    assert!(lab.entries().is_empty());
}
