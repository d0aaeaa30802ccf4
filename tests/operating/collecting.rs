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
    assert_fails(&mut lab.clstash("gc --older-than 6m"), 2, "6mo for months");
    let mut by_age = lab.clstash("gc --older-than 6mo --json");
    let by_age = by_age.env("CLSTASH_MAX_SIZE", "1B").run();
    assert_eq!(by_age.json()["removed"], json!([]));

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
}

#[test]
#[cfg(target_os = "linux")]
fn a_driver_that_the_loader_does_not_list_is_absent_only_once_its_library_has_gone() {
    let lab = Lab::new(Runtime::Rusticl);
    let name = fs::read_to_string(Runtime::Rusticl.vendor_file()).unwrap();
    let multiarch = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    let library = lab.write("env/lib/libRusticlOpenCL.so.1", "");
    fs::copy(Path::new(&multiarch).join(name.trim()), &library).unwrap();
    let vendor_file = lab.write("env/rusticl.icd", library.to_str().unwrap());
    let build = |name: &str| {
        lab.write(name, format!("// {name}\n{}", probe("1")));
        let mut build = lab.clstash(&format!("build {name}"));
        build.env("OCL_ICD_VENDORS", &vendor_file).run();
    };
    ["idle.cl", "used.cl"].into_iter().for_each(build);
    let outside = |args| lab.clstash(args).on(Runtime::Pocl).attempt().stdout;
    assert_has(
        &outside("doctor"),
        &["2 entries for drivers that are installed"],
    );
    outside("gc --absent-drivers");
    assert_eq!(names(&lab), ["idle.cl", "used.cl"]);

    // The system's copy of the driver still serves one of them.
    fs::remove_dir_all(lab.path("env")).unwrap();
    std::thread::sleep(Duration::from_secs(1));
    lab.clstash("build used.cl --json").run().is("hit");
    outside("gc --absent-drivers");
    assert_eq!(names(&lab), ["used.cl"]);
}

#[test]
fn entries_that_do_not_name_a_driver_on_this_host_are_never_called_absent() {
    let lab = Lab::new(Runtime::Rusticl);
    let bundle = support::fixture("golden/v1/entries.clstash");
    lab.clstash("import").arg(bundle).run();
    let collected = lab.clstash("gc --absent-drivers --json").run().json();
    assert_eq!(collected["entries"], 7);
}

#[test]
fn clear_removes_only_what_it_is_told_to_and_a_dry_run_only_tells() {
    let lab = Lab::new(Runtime::Rusticl);
    let [blur, ..] = store(&lab, ["blur", "sharpen", "scan"]);
    assert_fails(&mut lab.clstash("clear"), 2, "--all");
    assert_fails(&mut lab.clstash("clear --name="), 2, "--name");
    assert_fails(lab.clstash("clear --all").arg(&blur.key), 2, "--all");
    let told = lab.clstash("clear --all --dry-run").run().stdout;
    assert_has(&told, &["sharpen.cl", "Would remove 3 entries"]);
    lab.clstash("clear --driver nvidia").run();
    let clear = |args| lab.clstash(&format!("clear --json {args}")).run().json();
    let mut foretold = clear("--name BLUR -n");
    assert_eq!(foretold["removed"], json!([blur.key]));
    assert_eq!(names(&lab).len(), 3);
    foretold["dry_run"] = false.into();
    assert_eq!(clear("--name BLUR"), foretold);
    assert_eq!(names(&lab), ["scan.cl", "sharpen.cl"]);
}

#[test]
fn writing_a_device_configuration_replaces_other_text_only_by_force() {
    let lab = Lab::new(Runtime::Rusticl);
    let write = || lab.clstash("devices --write-config devices.toml");
    write().run();
    write().run();
    let written = fs::read_to_string(lab.path("devices.toml")).unwrap();
    let file = lab.write("devices.toml", "# mine\n");
    assert_fails(&mut write(), 1, "--force");
    assert_eq!(fs::read_to_string(&file).unwrap(), "# mine\n");
    write().arg("--force").run();
    assert_eq!(fs::read_to_string(&file).unwrap(), written);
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
    assert_fails(
        &mut lab.clstash("clear --all --mode read-only"),
        1,
        "no writing",
    );
    let mut one_wrong = lab.clstash(&format!("clear {} {}", a.key, "0".repeat(64)));
    assert_fails(&mut one_wrong, 1, "no key");
    let cleared = lab.clstash(&format!("clear {} --json", a.key)).run();
    assert_eq!(cleared.json()["removed"], json!([a.key]));
    assert_eq!(names(&lab), ["b.cl", "c.cl"]);

    let cleared = lab.clstash("clear --all --json").run().json();
    assert_eq!(cleared["removed"].as_array().unwrap().len(), 2);
    let stats = lab.clstash("stats --json").run();
    assert_eq!(rows(&stats, &["entries", "size", "misses"]), ["0 0 3"]);
    for path in foreign {
        assert_eq!(fs::read_to_string(path).unwrap(), "mine");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn an_entry_that_the_disk_fails_to_read_is_neither_repaired_away_nor_replaced() {
    let lab = Lab::new(Runtime::Rusticl);
    let [entry] = store(&lab, ["k"]);
    lab.clstash("export k.clstash").run();
    // A process that reads the start of this file gets the error of a failing disk.
    fs::remove_file(&entry.path).unwrap();
    std::os::unix::fs::symlink("/proc/self/mem", &entry.path).unwrap();
    for args in ["verify --repair", "import k.clstash"] {
        let run = lab.clstash(args).attempt();
        assert_eq!(run.code, Some(1));
        assert_has(&(run.stdout + &run.stderr), &["could not be read"]);
        assert!(entry.path.is_symlink(), "{args}");
    }
}
