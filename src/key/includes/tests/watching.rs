use super::*;

/// Whether `change` disturbs a compile that reads `q/a.h` and looks in `p` and `new/deep` first.
fn is_disturbed_by(change: impl FnOnce(&Tree)) -> bool {
    let tree = Tree::new(&[("p/other", ""), ("q/a.h", "1"), ("r/a.h", "2")]);
    // Where only times decide, they move in ticks of up to 16 ms.
    std::thread::sleep(std::time::Duration::from_millis(20));
    let watch = tree
        .scan("#include <a.h>", &["p", "new/deep", "q"])
        .watch(false);
    change(&tree);
    watch.was_disturbed()
}

#[test]
fn a_header_or_folder_that_comes_and_goes_is_noticed() {
    assert!(!is_disturbed_by(|_| ()));
    assert!(is_disturbed_by(|tree| {
        tree.write("p/a.h", "2");
        fs::remove_file(tree.path("p/a.h")).unwrap();
    }));
    assert!(is_disturbed_by(|tree| {
        tree.write("new/deep/a.h", "2");
        fs::remove_dir_all(tree.path("new")).unwrap();
    }));
    assert!(is_disturbed_by(|tree| {
        for (from, to) in [("q", "old"), ("r", "q"), ("q", "r"), ("old", "q")] {
            fs::rename(tree.path(from), tree.path(to)).unwrap();
        }
    }));
}

#[cfg(target_os = "linux")]
#[test]
fn other_files_in_the_same_folders_are_not() {
    assert!(!is_disturbed_by(|tree| {
        tree.write("p/app.log", "");
        tree.write("results/1", "");
        fs::remove_file(tree.path("p/other")).unwrap();
    }));
}

#[cfg(unix)]
#[test]
fn a_file_that_comes_and_goes_behind_a_link_is_noticed() {
    let tree = Tree::new(&[("p/other", ""), ("far/other", "")]);
    std::os::unix::fs::symlink("../far/b.h", tree.path("p/a.h")).unwrap();
    let watch = tree.scan("#include <a.h>", &["p"]).watch(false);
    tree.write("far/b.h", "");
    fs::remove_file(tree.path("far/b.h")).unwrap();
    assert!(watch.was_disturbed());
}
