//! What takes another process: death, and limits that apply to a whole process.

use std::io::{BufRead as _, BufReader};
use std::os::unix::fs::PermissionsExt as _;
use std::process::{Child, Command, Stdio};
use std::{env, fs, thread};

use super::super::{Lock, Purpose, Wait};
use super::*;

const ROOT: &str = "STORE_TEST_ROOT";

/// Runs the calling test again in a child, after some shell commands. There [`child_root`] is set.
fn rerun(setup: &str, root: &Path) -> Child {
    Command::new("sh")
        .args(["-c", &format!("{setup}; exec \"$0\" \"$@\"")])
        .arg(env::current_exe().unwrap())
        .args(["--exact", "--nocapture", thread::current().name().unwrap()])
        .env(ROOT, root)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap()
}

fn child_root() -> Option<std::path::PathBuf> {
    env::var_os(ROOT).map(Into::into)
}

#[test]
fn death_frees_a_key_though_a_grandchild_lives() {
    if let Some(root) = child_root() {
        let store = Store::new(root, Ownership::Named, 1 << 20);
        let _lock = store.lock(&key(1), Purpose::Compile, Wait::No);
        // It lives until the test closes the standard input that we share.
        let mut grandchild = Command::new("cat").spawn().unwrap();
        println!("\nholding");
        grandchild.wait().unwrap();
        return;
    }
    let (_parent, store) = new_store();
    let mut child = rerun(":", store.root());
    let _input = child.stdin.take();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap() == "holding"));
    let take = || store.lock(&key(1), Purpose::Compile, Wait::No);
    assert!(matches!(take(), Lock::Busy));
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(matches!(take(), Lock::Held(_)));
}

#[test]
fn a_limit_on_file_size_is_an_error_and_not_a_signal() {
    if let Some(root) = child_root() {
        let store = Store::new(root, Ownership::Named, 1 << 30);
        let error = store.write(Kind::Entry, &key(1), &[0; 5000]).unwrap_err();
        assert!(error.to_string().contains("ulimit -f"), "{error}");
        let _lock = store.lock(&key(1), Purpose::Compile, Wait::No);
        store.write(Kind::Note, &key(1), b"").unwrap();
        return;
    }
    for blocks in [0, 1] {
        let (_parent, store) = new_store();
        // Large enough for the tally to be past the limit too.
        let large = vec![0; 5 << 20];
        store.write(Kind::Pending, &key(1), &large).unwrap();
        let child = rerun(&format!("ulimit -f {blocks}"), store.root());
        assert!(child.wait_with_output().unwrap().status.success());
        assert_eq!(read(&store, Kind::Entry, &key(1)), None);
        assert_eq!(read(&store, Kind::Note, &key(1)).unwrap(), b"");
        assert!(names_in(&store.layout.temporaries()).is_empty());
    }
}

#[test]
fn a_new_folder_is_private_unless_it_is_made_to_be_shared() {
    if let Some(root) = child_root() {
        for (name, ownership) in [
            ("default", Ownership::Private),
            ("above/named", Ownership::Named),
            ("shared", Ownership::Named),
        ] {
            let store = Store::new(root.join(name), ownership, 1 << 20);
            if name == "shared" {
                store.create_shared().unwrap();
            }
            store.write(Kind::Entry, &key(1), b"x").unwrap();
            assert_eq!(read(&store, Kind::Entry, &key(1)).unwrap(), b"x");
        }
        return;
    }
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    for (umask, folder, file) in [
        ("077", 0o700, 0o600),
        ("022", 0o755, 0o644),
        ("002", 0o775, 0o664),
        ("000", 0o775, 0o664),
    ] {
        let parent = TempDir::new().unwrap();
        let child = rerun(&format!("umask {umask}"), parent.path());
        assert!(child.wait_with_output().unwrap().status.success());
        assert_eq!(mode(&parent.path().join("default")), 0o700);
        assert_eq!(mode(&parent.path().join("above/named")), 0o700);
        assert_eq!(mode(&parent.path().join("above")), folder);
        let shared = Store::new(parent.path().join("shared"), Ownership::Named, 0);
        let entry = shared.path(Kind::Entry, &key(1));
        let modes: Vec<_> = entry.ancestors().take(5).map(mode).collect();
        assert_eq!(modes, [file, folder, folder, folder, folder], "{umask}");
    }
}
