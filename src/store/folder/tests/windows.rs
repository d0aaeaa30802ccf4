//! Windows' rules for files that are open.

use std::fs;
use std::os::windows::fs::OpenOptionsExt;

use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_BACKUP_SEMANTICS, FILE_SHARE_READ, FILE_WRITE_ATTRIBUTES,
};

use super::super::{Attempt, LockFile, Rules};
use super::*;

pub(super) fn open_for_times(path: &Path) -> File {
    let mut options = File::options();
    options.access_mode(FILE_WRITE_ATTRIBUTES);
    options.custom_flags(FILE_FLAG_BACKUP_SEMANTICS);
    options.open(path).unwrap()
}

#[test]
fn a_file_that_is_open_is_replaced_and_removed_and_stays_whole() {
    let (_parent, store) = new_store();
    let mut readers = Vec::new();
    for text in ["first", "second", "third"] {
        store.write(Kind::Note, &key(1), text.as_bytes()).unwrap();
        readers.push((store.open(Kind::Note, &key(1)).unwrap().unwrap(), text));
        if text == "second" {
            assert!(store.remove(Kind::Note, &key(1)).unwrap());
            assert_eq!(read(&store, Kind::Note, &key(1)), None);
        }
    }
    for (stored, text) in readers {
        assert_eq!(std::io::read_to_string(stored.file).unwrap(), text);
    }
    assert_eq!(names_in(&store.layout.folder(Kind::Note)).len(), 1);
}

#[test]
fn a_file_that_a_scanner_keeps_to_itself_is_left_whole() {
    let (_parent, store) = new_store();
    store.write(Kind::Entry, &key(1), b"old").unwrap();
    let mut unshared = File::options();
    unshared.read(true).share_mode(FILE_SHARE_READ);
    let scanner = unshared.open(store.path(Kind::Entry, &key(1))).unwrap();
    assert!(store.write(Kind::Entry, &key(1), b"new").is_err());
    assert_eq!(read(&store, Kind::Entry, &key(1)).unwrap(), b"old");
    assert!(names_in(&store.layout.temporaries()).is_empty());
    drop(scanner);
    store.write(Kind::Entry, &key(1), b"new").unwrap();
}

#[test]
fn a_sweep_deletes_what_a_killed_process_had_moved_aside() {
    let (_parent, store) = new_store();
    store.write(Kind::Entry, &key(1), b"entry").unwrap();
    store.write(Kind::Note, &key(1), b"note").unwrap();
    let folders = [store.layout.shard(&key(1)), store.layout.folder(Kind::Note)];
    let (ours, users) = ("00c0ffee12345678.deleted", "a-report-of-mine.deleted");
    for folder in &folders {
        fs::write(folder.join(ours), "").unwrap();
        fs::write(folder.join(users), "").unwrap();
    }
    store.collect(Rules::default()).unwrap();
    for folder in &folders {
        assert!(!folder.join(ours).exists());
        assert!(folder.join(users).exists());
    }
    assert_eq!(read(&store, Kind::Entry, &key(1)).unwrap(), b"entry");
}

#[test]
fn a_lock_is_free_while_a_waiter_still_has_its_old_file_open() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("lock");
    let holder = LockFile::try_acquire(&path).unwrap();
    let Ok(Attempt::Busy(_waiter)) = LockFile::try_acquire(&path) else {
        panic!("two hold it");
    };
    drop(holder);
    assert!(!fs::exists(&path).unwrap());
    assert!(matches!(LockFile::try_acquire(&path), Ok(Attempt::Held(_))));
}

/// Wine lets anybody read a locked range, so this asks whether the range is locked.
#[test]
fn a_lock_covers_none_of_the_files_bytes() {
    use std::os::windows::io::AsRawHandle;
    use windows_sys::Win32::Storage::FileSystem::LockFile as lock_range;

    let folder = TempDir::new().unwrap();
    let path = folder.path().join("lock");
    let _holder = LockFile::try_acquire(&path).unwrap();
    let other = File::options().read(true).write(true).open(&path).unwrap();
    // SAFETY: the handle is open.
    let is_free = unsafe { lock_range(other.as_raw_handle(), 0, 0, u32::MAX, 0) } != 0;
    assert!(is_free);
}
