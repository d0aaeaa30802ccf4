use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt as _, chown, symlink};
use std::process::Command;

use super::super::{Lock, Purpose, StoreError, Wait};
use super::*;

#[test]
fn nothing_that_anyone_can_write_is_trusted() {
    let (_parent, store) = new_store();
    store.write(Kind::Entry, &key(1), b"x").unwrap();
    let entry = store.path(Kind::Entry, &key(1));
    for place in entry.ancestors().take(5) {
        let before = fs::metadata(place).unwrap().permissions();
        for mode in [0o777, 0o1777, 0o702] {
            fs::set_permissions(place, Permissions::from_mode(mode)).unwrap();
            let error = store.open(Kind::Entry, &key(1)).unwrap_err();
            assert!(matches!(error, StoreError::Untrusted { path, .. } if path == place));
            if place != entry {
                let error = store.write(Kind::Entry, &key(1), b"y").unwrap_err();
                assert!(matches!(error, StoreError::Untrusted { path, .. } if path == place));
            }
        }
        fs::set_permissions(place, Permissions::from_mode(0o775)).unwrap();
        assert_eq!(read(&store, Kind::Entry, &key(1)).unwrap(), b"x");
        fs::set_permissions(place, before).unwrap();
    }
}

#[test]
fn another_users_folder_is_trusted_only_when_named() {
    let (_parent, named) = new_store();
    named.write(Kind::Entry, &key(1), b"x").unwrap();
    // Only root can give a folder away. For anyone else this checks their own folder.
    let is_foreign = chown(named.root(), Some(54_321), None).is_ok();
    let private = Store::new(named.root().into(), Ownership::Private, 1 << 20);
    let opened = private.open(Kind::Entry, &key(1));
    let refused = matches!(opened, Err(StoreError::Untrusted { .. }));
    assert_eq!(refused, is_foreign);
    assert_eq!(read(&named, Kind::Entry, &key(1)).unwrap(), b"x");
}

#[test]
fn a_pipe_is_refused_without_waiting_and_then_replaced() {
    let (_parent, store) = new_store();
    store.prepare().unwrap();
    let pipes = [
        store.path(Kind::Pending, &key(1)),
        store.layout.key_lock(&key(1), Purpose::Compile),
        store.layout.tally(),
    ];
    let made = Command::new("mkfifo").args(pipes).status().unwrap();
    assert!(made.success());
    let error = store.open(Kind::Pending, &key(1)).unwrap_err();
    assert!(error.to_string().contains("not a regular file"));
    let lock = store.lock(&key(1), Purpose::Compile, Wait::WhileAlive);
    assert!(matches!(lock, Lock::Unavailable(_)));
    store.write(Kind::Pending, &key(1), b"x").unwrap();
    assert_eq!(read(&store, Kind::Pending, &key(1)).unwrap(), b"x");
}

#[test]
fn links_are_read_through_but_never_written_through() {
    let (parent, store) = new_store();
    store.prepare().unwrap();
    let outside = parent.path().join("outside");
    fs::write(&outside, "mine").unwrap();
    fs::set_permissions(&outside, Permissions::from_mode(0o644)).unwrap();
    for link in [
        store.path(Kind::Pending, &key(1)),
        store.layout.key_lock(&key(1), Purpose::Compile),
        store.layout.tally(),
    ] {
        symlink(&outside, link).unwrap();
    }
    assert_eq!(read(&store, Kind::Pending, &key(1)).unwrap(), b"mine");
    assert_eq!(store.list(Kind::Pending).unwrap()[0].size, 4);
    drop(store.lock(&key(1), Purpose::Compile, Wait::No));
    store.write(Kind::Pending, &key(1), b"x").unwrap();
    store.clear().unwrap();
    assert_eq!(fs::read(outside).unwrap(), b"mine");
}
