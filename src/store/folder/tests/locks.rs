use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;
use std::{fs, thread};

use super::super::lock::Guard;
use super::super::lock::{TIMEOUTS, Timeouts, acquire};
use super::super::{Lock, LockFile, Purpose, Wait};
use super::*;

const SHORT: Timeouts = Timeouts {
    beat: Duration::from_millis(10),
    silence: Duration::from_millis(400),
    ..TIMEOUTS
};

#[track_caller]
fn held(lock: Lock) -> Guard {
    match lock {
        Lock::Held(guard) => guard,
        other => panic!("{other:?}"),
    }
}

#[track_caller]
fn why_unavailable(lock: Lock) -> String {
    match lock {
        Lock::Unavailable(why) => why,
        other => panic!("{other:?}"),
    }
}

#[test]
fn keys_and_purposes_are_independent_and_leave_no_files() {
    let (_parent, store) = new_store();
    let locks = [
        (1, Purpose::Compile),
        (1, Purpose::Finish),
        (2, Purpose::Compile),
    ];
    let take = |(number, purpose)| store.lock(&key(number), purpose, Wait::No);
    let guards = locks.map(take).map(held);
    assert!(locks.map(take).iter().all(|l| matches!(l, Lock::Busy)));
    thread::spawn(|| drop(guards)).join().unwrap();
    assert!(names_in(&store.layout.locks()).is_empty());
    drop(locks.map(take).map(held));
}

#[test]
fn threads_hold_a_key_one_at_a_time() {
    let (_parent, store) = new_store();
    let count = AtomicU32::new(0);
    let add_slowly = || {
        let _guard = held(store.lock(&key(1), Purpose::Compile, Wait::WhileAlive));
        let before = count.load(Ordering::SeqCst);
        thread::yield_now();
        count.store(before + 1, Ordering::SeqCst);
    };
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| (0..25).for_each(|_| add_slowly()));
        }
    });
    assert_eq!(count.into_inner(), 200);
}

#[test]
fn a_long_compile_is_waited_for_up_to_a_limit() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("lock");
    let guard = held(acquire(&path, Wait::No, SHORT));
    let wait = |timeouts| {
        let path = path.clone();
        thread::spawn(move || acquire(&path, Wait::WhileAlive, timeouts))
    };
    let (waiter, longest) = (wait(SHORT), SHORT.silence * 3);
    let less_patient = wait(Timeouts { longest, ..SHORT });
    assert!(why_unavailable(less_patient.join().unwrap()).contains("still held"));
    assert!(!waiter.is_finished());
    drop(guard);
    held(waiter.join().unwrap());
}

#[test]
fn a_silent_holder_is_replaced_and_cannot_disturb_its_successor() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("lock");
    let stopped = LockFile::try_acquire(&path).unwrap();
    let start = Instant::now();
    let _successor = held(acquire(&path, Wait::WhileAlive, SHORT));
    assert!(start.elapsed() >= SHORT.silence);
    drop(stopped);
    assert!(matches!(acquire(&path, Wait::No, SHORT), Lock::Busy));
}

#[test]
#[cfg(any(target_os = "linux", windows))]
fn a_thread_never_waits_for_itself() {
    let (_parent, store) = new_store();
    let take = || store.lock(&key(1), Purpose::Compile, Wait::WhileAlive);
    let _guard = held(take());
    assert!(why_unavailable(take()).contains("this thread holds it"));
}

#[test]
fn an_unusable_folder_gives_no_lock_and_says_why() {
    let (_parent, store) = new_store();
    fs::write(store.root(), "").unwrap();
    let lock = store.lock(&key(1), Purpose::Compile, Wait::WhileAlive);
    assert!(why_unavailable(lock).contains("not a folder"));
}
