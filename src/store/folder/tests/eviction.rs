use std::{fs, thread};

use super::super::{Listed, Lock, LockFile, Purpose, Rules, Usage, Wait, platform, tally};
use super::*;

const SIZE: u64 = 8192;

fn put(store: &Store, kind: Kind, number: u32) {
    let bytes = [0; SIZE as usize];
    store.write(kind, &key(number), &bytes).unwrap();
}

/// Entries `0..count`, entry `n` last used `n` hours ago.
fn put_aged(store: &Store, count: u32) {
    for number in 0..count {
        put(store, Kind::Entry, number);
        set_age(&store.path(Kind::Entry, &key(number)), HOUR * number);
    }
}

fn numbers(files: &[Listed]) -> Vec<u32> {
    let is_listed = |number: &u32| files.iter().any(|file| file.key == key(*number));
    (0..200).filter(is_listed).collect()
}

fn kept(store: &Store, kind: Kind) -> Vec<u32> {
    numbers(&store.list(kind).unwrap())
}

fn hit(store: &Store, number: u32) {
    let stored = store.open(Kind::Entry, &key(number)).unwrap();
    store.touch(&stored.expect("the entry in use was evicted"));
}

#[test]
fn the_least_recently_used_go_until_a_tenth_is_free() {
    let (_parent, store) = store_with_cap(10 * SIZE);
    put_aged(&store, 10);
    assert_eq!(kept(&store, Kind::Entry).len(), 10);
    hit(&store, 9);
    put(&store, Kind::Entry, 10);
    assert_eq!(kept(&store, Kind::Entry), [0, 1, 2, 3, 4, 5, 6, 9, 10]);
}

#[test]
fn the_entry_in_use_survives_a_burst_of_variants_and_recipes() {
    let (parent, store) = store_with_cap(20 * SIZE);
    let clock = parent.path().join("clock");
    put(&store, Kind::Entry, 0);
    for number in 1..200 {
        put(&store, KINDS[number as usize % 2], number);
        hit(&store, 0);
        assert!(store.usage().unwrap().size <= 20 * SIZE);
        // Files' times may be as coarse as the kernel's tick.
        let used = || {
            fs::metadata(store.path(Kind::Entry, &key(0)))
                .unwrap()
                .modified()
                .unwrap()
        };
        while fs::File::create(&clock)
            .and_then(|file| file.metadata()?.modified())
            .unwrap()
            <= used()
        {
            fs::remove_file(&clock).unwrap();
        }
    }
}

#[test]
fn a_file_larger_than_the_cap_stays_until_the_next_write() {
    let (_parent, store) = store_with_cap(100);
    for number in 0..2 {
        put(&store, Kind::Entry, number);
        assert_eq!(kept(&store, Kind::Entry), [number]);
    }
}

#[test]
fn a_hit_evicts_nothing() {
    let (_parent, store) = new_store();
    put_aged(&store, 5);
    hit(&Store::new(store.root().into(), Ownership::Named, 1), 4);
    assert_eq!(kept(&store, Kind::Entry).len(), 5);
}

#[test]
fn a_folder_copied_without_its_tally_is_measured() {
    let (_parent, store) = new_store();
    put_aged(&store, 10);
    fs::remove_file(store.layout.tally()).unwrap();
    let small = Store::new(store.root().into(), Ownership::Named, 3 * SIZE);
    put(&small, Kind::Entry, 10);
    assert_eq!(kept(&store, Kind::Entry), [0, 1, 10]);
}

#[test]
fn a_file_from_the_far_future_does_not_push_out_the_rest() {
    let (_parent, store) = store_with_cap(10 * SIZE);
    put_aged(&store, 10);
    let file = File::open(store.path(Kind::Entry, &key(0))).unwrap();
    file.set_modified(SystemTime::now() + DAY * 900).unwrap();
    put(&store, Kind::Entry, 10);
    assert_eq!(kept(&store, Kind::Entry), [1, 2, 3, 4, 5, 6, 7, 8, 10]);
}

#[test]
#[cfg_attr(windows, ignore = "Wine's appends, unlike Windows', are not atomic")]
fn the_tally_misses_no_concurrent_write() {
    let (_parent, store) = new_store();
    put(&store, Kind::Entry, 0);
    thread::scope(|scope| {
        for writer in 1..=8 {
            let store = &store;
            scope.spawn(move || (0..25).for_each(|n| put(store, Kind::Entry, writer * 100 + n)));
        }
    });
    assert_eq!(tally::read(&store.layout.tally()), 201 * SIZE);
}

#[test]
fn a_stopped_sweeper_neither_holds_up_writers_nor_ends_eviction() {
    let (_parent, store) = store_with_cap(10 * SIZE);
    put_aged(&store, 10);
    let path = store.layout.sweep_lock();
    let _stopped = LockFile::try_acquire(&path).unwrap();
    put(&store, Kind::Entry, 10);
    assert_eq!(kept(&store, Kind::Entry).len(), 11);
    set_age(&path, HOUR);
    put(&store, Kind::Entry, 11);
    assert_eq!(kept(&store, Kind::Entry).len(), 9);
}

#[test]
fn rules_combine_and_a_dry_run_reports_the_same() {
    let (_parent, store) = new_store();
    put_aged(&store, 8);
    for (dry_run, left) in [(true, 8), (false, 3)] {
        let rules = Rules {
            max_size: Some(3 * SIZE),
            max_age: Some(HOUR * 11 / 2),
            unwanted: Some(&|file| file.key == key(1)),
            dry_run,
        };
        let collected = store.collect(rules).unwrap();
        assert_eq!(numbers(&collected.removed), [1, 4, 5, 6, 7]);
        let expected = Usage {
            entries: 3,
            pending: 0,
            size: 3 * SIZE,
        };
        assert_eq!(collected.kept, expected);
        assert_eq!(store.usage().unwrap().entries, left);
    }
}

#[test]
fn an_entry_used_during_a_collection_stays() {
    let (_parent, store) = new_store();
    put_aged(&store, 3);
    let use_one = |_: &Listed| {
        hit(&store, 2);
        true
    };
    let rules = Rules {
        unwanted: Some(&use_one),
        ..Rules::default()
    };
    store.collect(rules).unwrap();
    assert_eq!(kept(&store, Kind::Entry), [2]);
}

#[test]
fn the_daily_sweep_takes_what_is_old_and_unheld() {
    let (_parent, store) = new_store();
    for (kind, life) in [(Kind::Pending, 30), (Kind::Note, 180)] {
        for (number, days) in [(0, life - 1), (1, life + 1)] {
            put(&store, kind, number);
            set_age(&store.path(kind, &key(number)), DAY * days);
        }
    }
    let [old_folder, young_folder] = [(); 2].map(|()| store.temp_dir().unwrap().keep());
    fs::write(old_folder.join("header.h"), "").unwrap();
    set_age(&old_folder, DAY * 2);
    set_age(&young_folder, HOUR * 2);
    let old_file = store.layout.temporaries().join("clstash-a.tmp");
    let young_file = store.layout.temporaries().join("clstash-b.tmp");
    let dead_lock = store.layout.key_lock(&key(1), Purpose::Finish);
    let live_lock = store.layout.key_lock(&key(1), Purpose::Compile);
    let _held = crate::store::folder::LockFile::try_acquire(&live_lock).unwrap();
    for path in [&old_file, &dead_lock, &live_lock] {
        fs::write(path, "").unwrap();
        set_age(path, HOUR * 2);
    }
    fs::write(&young_file, "").unwrap();

    put(&store, Kind::Entry, 0);
    assert!(old_file.exists(), "a write scanned when no sweep was due");
    set_age(&store.layout.swept(), DAY * 2);
    put(&store, Kind::Entry, 0);
    assert_eq!(kept(&store, Kind::Pending), [0]);
    assert_eq!(kept(&store, Kind::Note), [0]);
    assert!(!old_folder.exists() && !old_file.exists() && !dead_lock.exists());
    assert!(young_folder.exists() && young_file.exists() && live_lock.exists());
}

#[test]
fn notes_outlive_entries_but_are_bounded() {
    let (_parent, store) = store_with_cap(4 * SIZE);
    for number in 0..150 {
        put(&store, Kind::Entry, number);
        store.write(Kind::Note, &key(number), b"hint").unwrap();
    }
    assert!(kept(&store, Kind::Entry).len() <= 4);
    assert!((64..70).contains(&kept(&store, Kind::Note).len()));
}

#[test]
fn a_marker_outlives_age_crowding_and_clearing() {
    let (_parent, store) = store_with_cap(4 * SIZE);
    store.write(Kind::Note, &key(0), b"").unwrap();
    set_age(&store.path(Kind::Note, &key(0)), DAY * 1000);
    for number in 1..150 {
        store.write(Kind::Note, &key(number), b"hint").unwrap();
    }
    store.clear().unwrap();
    assert_eq!(kept(&store, Kind::Note), [0]);
}

#[test]
fn a_process_that_sets_no_cap_keeps_to_the_larger_one_that_was_set() {
    let (_parent, large) = store_with_cap(100 * SIZE);
    (0..10).for_each(|number| put(&large, Kind::Entry, number));
    let mut small = Store::new(large.root().into(), Ownership::Named, 3 * SIZE);
    small.is_cap_default = true;
    put(&small, Kind::Entry, 10);
    assert_eq!(kept(&small, Kind::Entry).len(), 11);
    small.is_cap_default = false;
    put(&small, Kind::Entry, 11);
    assert!(kept(&small, Kind::Entry).len() <= 3);
    small.is_cap_default = true;
    assert_eq!(small.max_size(), 3 * SIZE);
}

#[test]
fn clearing_deletes_only_what_is_ours() {
    let (_parent, store) = new_store();
    KINDS.into_iter().for_each(|kind| put(&store, kind, 1));
    let held = store.lock(&key(1), Purpose::Compile, Wait::No);
    assert!(matches!(held, Lock::Held(_)));
    let (ours, elsewhere) = (key(1), key(2));
    let theirs = [
        "notes.txt".to_owned(),
        format!("v2/entries/{ours:.2}/{ours}.zip.gz"),
        format!("v1/entries/{ours:.2}/{ours}.zip.gz.bak"),
        format!("v1/entries/{ours:.2}/{elsewhere}.zip.gz"),
        format!("v1/entries/saved/{ours}.zip.gz"),
        "v1/pending/mine.zip.gz".to_owned(),
        "v1/notes/mine.note".to_owned(),
        "v1/locks/mine.compile".to_owned(),
        "v1/tmp/mine.tmp".to_owned(),
    ];
    let theirs = theirs.map(|name| store.root().join(name));
    for path in &theirs {
        platform::create_folders(path.parent().unwrap(), false).unwrap();
        fs::write(path, "").unwrap();
        set_age(path, DAY * 1000);
    }
    assert_eq!(store.clear().unwrap().removed.len(), 2);
    assert!(KINDS.iter().all(|kind| kept(&store, *kind).is_empty()));
    assert!(theirs.iter().all(|path| path.exists()));
    let again = store.lock(&key(1), Purpose::Compile, Wait::No);
    assert!(matches!(again, Lock::Busy));
}
