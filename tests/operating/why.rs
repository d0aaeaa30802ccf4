//! `clstash why`.

use crate::*;

#[test]
fn it_gives_the_reason_that_the_app_got_for_its_last_miss() {
    let lab = project(Runtime::Rusticl);
    let why = |args: &str| lab.clstash(&format!("why {args}")).run();
    app(&lab, 4).run().gives(44);
    assert_has(&why("").stdout, &["k.cl"]);

    app(&lab, 8).run().gives(48).because("-DN=4 → -DN=8");
    assert!(why("").stdout.starts_with("k.cl: miss: -DN=4 → -DN=8\n"));

    lab.write("inc/common.h", "#define BASE 50\n");
    let missed = app(&lab, 8).run().gives(58);
    app(&lab, 8).run().is("hit");
    assert_has(&why("").stdout, &["header common.h changed", "it has hit"]);
    let told = why("--json");
    assert_has(
        &told.text("reason"),
        &["common.h changed, line 1", "BASE 50"],
    );
    for field in ["outcome", "cause", "reason", "key"] {
        assert_eq!(told.text(field), missed.text(field));
    }

    lab.write("time.cl", probe("sizeof __TIME__"));
    lab.clstash("build time.cl").run();
    why("--json").is("bypass").because("__TIME__");
    why("--json --app test-app").because("common.h");
    why("--json --program K.CL").because("common.h");
    crate::assert_fails(&mut lab.clstash("why --app absent"), 1, "no app called");
}

#[test]
fn it_foretells_a_build_and_neither_compiles_nor_writes() {
    let lab = project(Runtime::Rusticl);
    let key = app(&lab, 4).run().text("key");
    let before = contents(&lab.cache());
    let why = |n: i32| lab.clstash(&format!("why k.cl -I inc -DN={n} --json"));
    assert_eq!(why(4).run().is("hit").text("key"), key);
    let (run, calls) = lab.spy(&mut why(8));
    run.is("miss").because("-DN=4 → -DN=8");
    assert_eq!(calls, [""; 0]);
    let elsewhere = why(4).on(Runtime::Pocl).run();
    elsewhere.because(support::either(
        "platform rusticl → Portable Computing Language",
        " → Pocl",
    ));
    assert_eq!(contents(&lab.cache()), before);

    assert_fails(&mut lab.clstash("why -DN=4"), 2, "<FILE>");
    assert_fails(&mut lab.clstash("why absent.cl"), 1, "absent.cl");
}

#[test]
fn among_the_variants_of_a_matrix_the_nearest_has_the_fewest_other_macros() {
    let lab = project(Runtime::Rusticl);
    for macros in ["-DN=4 -DT=int", "-DN=4 -DT=char"] {
        lab.clstash(&format!("build k.cl -I inc {macros}")).run();
    }
    let why = lab.clstash("why k.cl -I inc -DN=8 -DT=int --json").run();
    assert_eq!(why.text("reason"), "-DN=4 → -DN=8");
}

#[test]
fn it_names_a_driver_upgrade_wherever_the_old_entry_lies() {
    let lab = project(Runtime::Rusticl);
    app(&lab, 4).on_release(&lab, "580.159").run();
    lab.clstash("export old.clstash").run();
    let shipped = ship(&lab);
    for place in [shipped, lab.path("old.clstash")] {
        let mut why = lab.clstash("why k.cl -I inc -DN=4 --json");
        let why = why.env("CLSTASH_READ_DIRS", place);
        let why = why.on_release(&lab, "580.178").run();
        assert_eq!(why.text("reason"), "driver 580.159 → 580.178");
    }

    lab.clstash("import old.clstash").run();
    app(&lab, 4).on_release(&lab, "580.178").run().gives(44);
    assert_has(
        &lab.clstash("why").run().stdout,
        &["k.cl: miss: driver 580.159 → 580.178\n", "clstash rebuild"],
    );
}

#[test]
fn a_changed_source_is_quoted_beside_the_entry_that_is_most_like_it() {
    let lab = Lab::new(Runtime::Rusticl);
    let build = |atoms: i32, value: &str| {
        lab.write("k.cl", format!("#define ATOMS {atoms}\n{}", probe(value)));
        lab.clstash("build k.cl --json").run()
    };
    let key = build(216, "ATOMS").text("key");
    build(500, "7");
    let change = r##"line 1: "#define ATOMS 216" → "#define ATOMS 180" (only numbers differ)"##;
    let reason = format!("source changed since entry {}, {change}", &key[..12]);
    assert_eq!(build(180, "ATOMS").text("reason"), reason);
}

#[test]
fn a_failed_build_is_counted_and_shown_with_the_compilers_error() {
    let lab = Lab::new(Runtime::Rusticl);
    lab.write("k.cl", format!("#warning aside\n{}", probe("undeclared")));
    assert_fails(&mut lab.clstash("build k.cl"), 1, "undeclared");
    let why = lab.clstash("why").run().stdout;
    assert_has(&why, &["k.cl: failed", "'undeclared'"]);
    assert!(!why.contains("prewarm") && !why.contains("aside"), "{why}");
    assert_has(&lab.clstash("log").run().stdout, &["'undeclared'"]);
    assert_eq!(lab.clstash("stats --json").run().json()["failed"], 1);
}

#[test]
fn a_miss_names_a_read_only_folder_that_does_not_exist() {
    let lab = project(Runtime::Rusticl);
    let run = || app(&lab, 4).env("CLSTASH_READ_DIRS", "shiped").run();
    let warning = "shiped does not exist; check CLSTASH_READ_DIRS";
    assert_has(&run().is("miss").stderr, &[warning]);
    assert!(!run().is("hit").stderr.contains(warning));
    lab.clstash("why --json")
        .run()
        .because("shiped does not exist");
}

#[test]
fn a_command_that_does_not_exist_brings_the_one_that_was_meant_and_no_hidden_one() {
    let lab = Lab::new(Runtime::Rusticl);
    assert_fails(&mut lab.clstash("rm"), 2, "'clear', 'gc'");
    assert_fails(&mut lab.clstash("stast"), 2, "'stats'");
    let hidden = lab.clstash("bench-sampel").attempt().stderr;
    assert!(!hidden.contains("bench-sample"), "{hidden}");
}
