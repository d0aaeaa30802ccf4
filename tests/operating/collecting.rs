//! `clstash gc` and `clstash clear`.

use serde_json::json;

use crate::*;

#[test]
fn gc_goes_by_age_and_by_size_and_a_dry_run_only_tells() {
    let lab = Lab::new(Runtime::Rusticl);
    let [a, b, c, d] = store(&lab, ["a", "b", "c", "d"]);
    for (entry, days) in [(&a, 2), (&b, 40), (&c, 10), (&d, 0)] {
        entry.last_used(days);
    }
    let gc = |args: &str| lab.clstash(&format!("gc {args}")).run();
    let size = |entry: &Stored| entry.path.metadata().unwrap().len();
    assert_eq!(gc("--json").json()["removed"], json!([]));
    assert_fails(&mut lab.clstash("gc --max-size 500"), 2, "a unit");
    assert_fails(&mut lab.clstash("gc --older-than 5"), 2, "a unit");

    let told = gc("--older-than 30d --dry-run").stdout;
    assert_has(&told, &["b.cl", "Would remove 1 entry", "leaving 3"]);
    assert!(!told.contains("c.cl"));
    let mut foretold = gc("--older-than 30d --dry-run --json").json();
    assert_eq!(foretold["removed"], json!([b.key]));
    assert_eq!(foretold["freed"], size(&b));
    foretold["dry_run"] = false.into();
    assert_eq!(gc("--older-than 30d --json").json(), foretold);

    // A hit renews an entry, and looking at one does not.
    lab.clstash("build c.cl").run();
    lab.clstash(&format!("inspect {}", a.key)).run();
    lab.clstash("verify").run();
    gc(&format!("--max-size {}B", size(&c) + size(&d)));
    assert_eq!(names(&lab), ["c.cl", "d.cl"]);
}

#[test]
fn gc_removes_what_absent_drivers_built_and_nothing_if_it_sees_no_driver() {
    let lab = Lab::new(Runtime::Rusticl);
    for (name, release) in [("old", "1.0"), ("new", "2.0")] {
        lab.write(format!("{name}.cl"), probe("1"));
        let mut build = lab.clstash(&format!("build {name}.cl"));
        build.on_release(&lab, release).run();
    }
    let gc = || lab.clstash("gc --absent-drivers");
    assert_fails(gc().with_no_driver(&lab), 1, "no driver");
    if cfg!(unix) {
        // Rusticl is then still here, with its device hidden.
        gc().env_remove("RUSTICL_ENABLE").env_remove("LP_CL").run();
    }
    assert_eq!(names(&lab), ["new.cl", "old.cl"]);
    gc().on_release(&lab, "2.0").run();
    assert_eq!(names(&lab), ["new.cl"]);
    gc().on(Runtime::Pocl).run();
    assert_eq!(names(&lab), [""; 0]);
}

#[test]
fn clear_removes_entries_and_leaves_foreign_files_and_the_history() {
    let lab = Lab::new(Runtime::Rusticl);
    let [a, b, _] = store(&lab, ["a", "b", "c"]);
    let foreign = [
        lab.cache().join("thesis.tex"),
        lab.cache().join("v1/entries/README"),
        lab.cache().join("v1/notes/mine.note"),
        b.path.with_file_name("backup.zip.gz"),
    ];
    for path in &foreign {
        fs::write(path, "mine").unwrap();
    }
    assert_fails(&mut lab.clstash("clear --mode read-only"), 1, "no writing");
    let mut one_wrong = lab.clstash(&format!("clear {} {}", a.key, "0".repeat(64)));
    assert_fails(&mut one_wrong, 1, "no key");
    let cleared = lab.clstash(&format!("clear {} --json", a.key)).run();
    assert_eq!(cleared.json()["removed"], json!([a.key]));
    assert_eq!(names(&lab), ["b.cl", "c.cl"]);

    let cleared = lab.clstash("clear --json").run().json();
    assert_eq!(cleared["removed"].as_array().unwrap().len(), 2);
    let stats = lab.clstash("stats --json").run();
    assert_eq!(rows(&stats, &["entries", "size", "misses"]), ["0 0 3"]);
    for path in foreign {
        assert_eq!(fs::read_to_string(path).unwrap(), "mine");
    }
}
