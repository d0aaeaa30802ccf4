//! After a refresh no old code serves, and the entry's shapes are made anew.

use std::fs;

use crate::*;

/// A lab whose entry has the shapes 8 and 16, with code that gives 10 in place of 9.
fn lab_with_wrong_code() -> Lab {
    let (lab, other) = (lab(), lab());
    other.write("k.cl", probe("10"));
    let donor = fs::read(other.app("k.cl --local 8,16").run().entry()).unwrap();
    let entry = lab.app("k.cl --local 8,16").run().entry();
    let wrong = support::archive::with_code_of(&fs::read(&entry).unwrap(), &donor);
    fs::write(&entry, wrong).unwrap();
    lab.app("k.cl --local 8,16").run().gives(10);
    lab
}

#[test]
fn no_old_code_serves_though_the_refresh_launches_nothing_and_has_no_worker() {
    let lab = lab_with_wrong_code();
    let mut refresh = lab.app("k.cl --hold --local 0");
    let refresh = Server::start(refresh.env("CLSTASH_MODE", "refresh"));
    // The driver's cache still has the old code.
    lab.app("k.cl").run().is("hit").gives(9);
    refresh.stop();
    start(&lab, "k.cl --local 8,16", "hit", 1);
}

#[test]
fn a_worker_makes_the_shapes_that_the_refresh_did_not_launch() {
    let lab = lab_with_wrong_code();
    let mut refresh = with_workers(by_hand(&lab, "keeps"));
    assert_eq!(compiles(&lab, refresh.env("CLSTASH_MODE", "refresh")), 1);
    let cache = fake_driver::store(&lab);
    wait_until("the job is done", || cache.pending().unwrap().is_empty());
    start(&lab, "k.cl --local 8,16", "hit", 0);
}

#[test]
fn the_command_makes_them_for_an_app_that_had_no_worker() {
    let lab = lab();
    start(&lab, "k.cl", "miss", 1);
    let mut refresh = lab.app("k.cl --local 16");
    check(&lab, refresh.env("CLSTASH_MODE", "refresh"), "miss", 1);
    lab.clstash("finish").run();
    start(&lab, "k.cl --local 8,16", "hit", 0);
}
