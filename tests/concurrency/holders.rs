//! The process that holds a key is slow, dead or stopped, or there are no locks.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use super::*;

/// Makes the source builds of `command` wait until the file that this returns is removed.
fn gate(lab: &Lab, command: &mut Command) -> PathBuf {
    let gate = lab.write("../gate", "");
    command.watched(lab).env("FAKE_GATE", &gate);
    gate
}

fn wait_for_compiles(lab: &Lab, count: usize) {
    let have_begun = || count_calls(lab, "build-source") == count;
    wait_until("the compiles begin", have_begun);
}

/// An app in the middle of compiling `k.cl`, and its gate.
fn holder(lab: &Lab) -> (Running, PathBuf) {
    let mut app = lab.app("k.cl");
    let gate = gate(lab, &mut app);
    let holder = app.start();
    wait_for_compiles(lab, 1);
    (holder, gate)
}

#[test]
fn a_long_compile_is_waited_for_by_its_own_key_alone() {
    let lab = lab_with_kernel(Runtime::Rusticl);
    let (holder, gate) = holder(&lab);
    let mut waiters = start_many(3, &mut lab.app("k.cl"));
    all_give(vec![lab.app("k.cl --options -DN=8").start()], 8);
    wait_until("they wait", || waiters.iter().all(Running::is_polling));
    let [lock] = &files_in(&lab, "locks")[..] else {
        panic!("one key is held")
    };
    let heartbeat = || fs::metadata(lock).unwrap().modified().unwrap();
    // Longer than a silent holder is waited for.
    let late = heartbeat() + Duration::from_secs(6);
    wait_until("the holder has kept beating", || heartbeat() > late);
    assert!(!waiters.iter_mut().any(Running::has_ended));
    fs::remove_file(gate).unwrap();
    holder.succeed().is("miss").gives(7);
    assert_eq!(outcomes(&all_give(waiters, 7)), [3, 0, 0]);
}

#[test]
fn when_the_holder_is_killed_one_waiter_takes_its_place() {
    let lab = lab_with_kernel(Runtime::Rusticl);
    let (holder, _gate) = holder(&lab);
    let waiters = start_many(4, &mut lab.app("k.cl"));
    wait_until("they wait", || waiters.iter().all(Running::is_polling));
    holder.signal(Signal::KILL);
    assert_eq!(outcomes(&all_give(waiters, 7)), [3, 1, 0]);
    assert!(files_in(&lab, "locks").is_empty());
}

#[test]
fn a_stopped_holder_is_given_up_on_and_may_resume() {
    let lab = lab_with_kernel(Runtime::Rusticl);
    let (holder, gate) = holder(&lab);
    holder.signal(Signal::STOP);
    let waiters = start_many(4, &mut lab.app("k.cl"));
    assert_ne!(outcomes(&all_give(waiters, 7))[0], 0, "none of them hit");
    fs::remove_file(gate).unwrap();
    holder.signal(Signal::CONT);
    holder.succeed().is("miss").gives(7);
    assert_sound(&lab);
    lab.app("k.cl").run().is("hit").gives(7);
}

#[test]
#[cfg(unix)]
fn a_process_stopped_while_storing_holds_up_no_other_key() {
    let lab = lab_with_kernel(Runtime::Rusticl);
    // Under this cap every store evicts too.
    let app = |value: u64| {
        let mut app = lab.app(&format!("k.cl --options -DN={value}"));
        app.env("CLSTASH_MAX_SIZE", "1B");
        app
    };
    app(0).run();
    let mut steps = 0;
    for step in (1..).step_by(4) {
        let mut first = app(step).on_bad_disk(&lab, "FAKE_STOP_AT", step).start();
        wait_until("it stops", || first.is_stopped() || first.has_ended());
        if first.has_ended() {
            break;
        }
        all_give(vec![app(1000 + step).start()], 1000 + step as i32);
        first.signal(Signal::CONT);
        all_give(vec![first], step as i32);
        assert_sound(&lab);
        steps += 1;
    }
    assert!(steps > 3, "it stopped only {steps} times");
    assert_eq!(counts(&lab), [0, 2 * steps + 2, 0]);
}

#[test]
fn a_command_that_dies_leaves_the_key_to_the_next() {
    let lab = lab_with_kernel(Runtime::Pocl);
    let mut build = lab.clstash("build k.cl");
    let gate = gate(&lab, &mut build);
    let holder = build.start();
    wait_for_compiles(&lab, 1);
    let waiters = start_many(3, &mut lab.clstash("build k.cl --json"));
    holder.signal(Signal::KILL);
    assert_eq!(outcomes(&all_succeed(waiters)), [2, 1, 0]);
    fs::remove_file(gate).unwrap();
    lab.app("k.cl").run().is("hit").gives(7);
}

#[test]
#[cfg(unix)]
fn without_locks_all_compile_at_once_and_the_cache_still_works() {
    for runtime in [Runtime::Rusticl, Runtime::Pocl] {
        let lab = lab_with_kernel(runtime);
        let mut app = lab.app("k.cl");
        let gate = gate(&lab, app.on_bad_disk(&lab, "FAKE_NO_LOCKS", 1));
        let crowd = start_many(3, &mut app);
        wait_for_compiles(&lab, 3);
        fs::remove_file(gate).unwrap();
        assert_eq!(outcomes(&all_give(crowd, 7)), [0, 3, 0]);
        app.start().succeed().is("hit").gives(7);
        assert_eq!(counts(&lab), [1, 3, 0]);
        assert!(files_in(&lab, "locks").is_empty());
    }
}

#[test]
fn apps_that_will_store_nothing_do_not_queue() {
    let lab = lab_with_kernel(Runtime::Rusticl);
    lab.app("k.cl").run();
    let mut app = lab.app("k.cl");
    app.failing(&lab, "create-binary", -42, 1000).run();
    forget_calls(&lab);
    let gate = gate(&lab, &mut app);
    let crowd = start_many(3, &mut app);
    wait_for_compiles(&lab, 3);
    fs::remove_file(gate).unwrap();
    assert_eq!(outcomes(&all_give(crowd, 7)), [0, 0, 3]);
}
