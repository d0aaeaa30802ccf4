use std::{fs, thread};

use super::*;

#[test]
fn each_kind_is_written_replaced_listed_and_removed_on_its_own() {
    let (_parent, store) = new_store();
    for kind in KINDS {
        assert_eq!(read(&store, kind, &key(1)), None);
        store.write(kind, &key(1), b"first").unwrap();
        store.write(kind, &key(1), b"second").unwrap();
        assert_eq!(read(&store, kind, &key(1)).unwrap(), b"second");
        let listed = store.list(kind).unwrap();
        let listed: Vec<_> = listed.iter().map(|f| (f.kind, f.key, f.size)).collect();
        assert_eq!(listed, [(kind, key(1), 6)]);
    }
    for kind in KINDS {
        assert!(store.remove(kind, &key(1)).unwrap());
        assert!(!store.remove(kind, &key(1)).unwrap());
    }
    assert!(names_in(&store.layout.temporaries()).is_empty());
}

#[test]
fn the_layout_is_the_released_one() {
    let (_parent, store) = new_store();
    let digits = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    let paths = [
        format!("v1/entries/ba/{digits}.zip.gz"),
        format!("v1/pending/{digits}.zip.gz"),
        format!("v1/notes/{digits}.note"),
    ];
    for (kind, path) in KINDS.into_iter().zip(paths) {
        store.write(kind, &Key::of("abc"), b"x").unwrap();
        assert_eq!(fs::read(store.root().join(path)).unwrap(), b"x");
    }
    let tag = fs::read_to_string(store.root().join("CACHEDIR.TAG")).unwrap();
    assert!(tag.starts_with("Signature: 8a477f597d28d172789f06886806bc55\n"));
}

#[test]
fn the_tag_never_hides_a_users_files_from_backups() {
    let (_parent, store) = new_store();
    fs::create_dir(store.root()).unwrap();
    fs::write(store.root().join("thesis.tex"), "").unwrap();
    store.prepare().unwrap();
    assert_eq!(names_in(store.root()), ["thesis.tex", "v1"]);
    assert!(store.root().join("v1/CACHEDIR.TAG").is_file());
}

#[test]
fn only_writing_creates_the_folder() {
    let (_parent, store) = new_store();
    assert_eq!(read(&store, Kind::Entry, &key(1)), None);
    assert_eq!(store.list(Kind::Entry).unwrap(), []);
    assert_eq!(store.usage().unwrap().size, 0);
    assert_eq!(store.clear().unwrap().removed, []);
    assert!(!store.remove(Kind::Entry, &key(1)).unwrap());
    assert!(!store.root().exists());
}

#[test]
fn a_folder_deleted_under_a_running_app_comes_back() {
    let (_parent, store) = new_store();
    store.write(Kind::Entry, &key(1), b"x").unwrap();
    fs::remove_dir_all(store.root()).unwrap();
    store.write(Kind::Entry, &key(2), b"y").unwrap();
    assert_eq!(read(&store, Kind::Entry, &key(2)).unwrap(), b"y");
}

#[test]
fn a_root_that_is_a_file_is_named_and_left_alone() {
    let (_parent, store) = new_store();
    fs::write(store.root(), "mine").unwrap();
    let expected = format!("cannot use {}: it is not a folder", store.root().display());
    let reading = store.open(Kind::Entry, &key(1)).unwrap_err();
    let writing = store.write(Kind::Entry, &key(1), b"x").unwrap_err();
    assert_eq!(reading.to_string(), expected);
    assert_eq!(writing.to_string(), expected);
    assert_eq!(fs::read(store.root()).unwrap(), b"mine");
}

#[test]
fn a_failed_write_leaves_no_temporary_file() {
    let (_parent, store) = new_store();
    store.prepare().unwrap();
    fs::create_dir(store.path(Kind::Pending, &key(1))).unwrap();
    store.write(Kind::Pending, &key(1), b"x").unwrap_err();
    assert!(names_in(&store.layout.temporaries()).is_empty());
}

#[test]
fn readers_see_whole_files_beside_writers_and_clearing() {
    let (_parent, store) = new_store();
    thread::scope(|scope| {
        let store = &store;
        let writers = [1_u8, 2, 3].map(|byte| {
            scope.spawn(move || {
                for _ in 0..100 {
                    let bytes = vec![byte; usize::from(byte) * 20_000];
                    store.write(Kind::Entry, &key(1), &bytes).unwrap();
                }
            })
        });
        while !writers.iter().all(|writer| writer.is_finished()) {
            if let Some(bytes) = read(store, Kind::Entry, &key(1)) {
                assert!(bytes == vec![bytes[0]; usize::from(bytes[0]) * 20_000]);
                store.clear().unwrap();
            }
        }
    });
}
