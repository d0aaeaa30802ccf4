//! What a prewarm stores, and what it prints.

use crate::support::{Finish, Lab, Runtime, probe};
use crate::{EVERY_FILE, assert_fails, outcomes, project};

#[test]
fn an_app_hits_each_variant_and_a_second_prewarm_builds_nothing() {
    let manifest = "[[program]]\nfile = 'sum.cl'\nmatrix = { B = [10, 20], A = [1, 2] }";
    let lab = project(Runtime::quick(), manifest, &[("sum", "A + B")]);
    assert_eq!(
        outcomes(&lab.clstash("prewarm --json -j3").run()),
        ["sum miss"; 4]
    );
    for (b, a) in [(10, 1), (10, 2), (20, 1), (20, 2)] {
        let mut app = lab.app("sum.cl --options");
        app.arg(format!("-DB={b} -DA={a}"))
            .run()
            .is("hit")
            .gives(a + b);
    }
    let (again, calls) = lab.spy(&mut lab.clstash("prewarm"));
    assert!(
        again.stdout.contains("   hit  sum [B=20 A=1]"),
        "{again:#?}"
    );
    assert!(again.stdout.ends_with(": 0 built, 4 found\n"), "{again:#?}");
    let count = |call: &str| calls.iter().filter(|own| *own == call).count();
    assert_eq!(
        (
            count("clCreateProgramWithSource"),
            count("clCreateProgramWithBinary")
        ),
        (0, 4)
    );
}

#[test]
fn the_key_is_that_of_the_build_command_from_any_folder() {
    let lab = Lab::new(Runtime::quick());
    lab.write(
        "app/k/main.cl",
        format!(
            "#include \"a.h\"\n#include <b.h>\n{}",
            probe("A + B + Z + Y + M")
        ),
    );
    lab.write("app/first/a.h", "#define A 100\n");
    lab.write("app/second/b.h", "#define B 200\n");
    let manifest = "options = '-w'\ndefines = { Z = 1 }\ninclude = ['./first/', 'k']\n[[program]]\n\
        options = ['-I', 'second', '-cl-mad-enable']\nmatrix = { M = 3 }\nfile = 'k/main.cl'\ndefines = ['Y=2', 'F']";
    lab.write("app/clstash.toml", manifest);
    let key = lab
        .clstash("prewarm app --json")
        .run()
        .is("miss")
        .text("key");
    let mut build =
        lab.clstash("build k/main.cl --json -I first -I k -DZ=1 -DY=2 -DF -DM=3 --options");
    build
        .args(["-w -I second -cl-mad-enable"])
        .current_dir(lab.path("app"));
    assert_eq!(build.run().is("hit").text("key"), key);
}

#[test]
fn the_largest_program_starts_first() {
    let kernels = [("a", "1"), ("b", "1 + 1 + 1"), ("c", "1 + 1")];
    let lab = project(Runtime::quick(), EVERY_FILE, &kernels);
    let lines = lab.clstash("prewarm --json --jobs 1").run().lines();
    assert_eq!(
        Vec::from_iter(lines.iter().map(|line| line["name"].clone())),
        ["b", "c", "a"]
    );
}

#[test]
fn every_failure_is_told_with_its_log_and_the_rest_is_stored() {
    let kernels = [
        ("one", "no_such_a"),
        ("good", "7"),
        ("two", "no_such_b"),
        ("clock", "__TIME__[2]"),
    ];
    let lab = project(Runtime::quick(), EVERY_FILE, &kernels);
    let run = lab.clstash("prewarm --json").attempt();
    assert_fails(
        &run,
        &[
            "no_such_a",
            "no_such_b",
            "clock: it bypasses the cache",
            "3 of 4 programs failed",
        ],
    );
    assert_eq!(
        outcomes(&run),
        ["clock failed", "good miss", "one failed", "two failed"]
    );
    let one = run
        .lines()
        .into_iter()
        .find(|line| line["name"] == "one")
        .unwrap();
    assert!(
        one["log"].as_str().unwrap().contains("no_such_a") && one["outcome"] == "error",
        "{one}"
    );
    lab.app("good.cl").run().is("hit").gives(7);
}

#[test]
fn a_cache_that_cannot_store_is_a_failure() {
    let lab = project(Runtime::quick(), EVERY_FILE, &[("a", "1"), ("b", "2")]);
    for mode in ["off", "read-only"] {
        assert_fails(
            &lab.clstash("prewarm --mode").arg(mode).attempt(),
            &["nothing can be stored", mode],
        );
    }
    if cfg!(unix) {
        let homeless = lab
            .clstash("prewarm")
            .env_remove("HOME")
            .env_remove("CLSTASH_DIR")
            .attempt();
        assert_fails(&homeless, &["set CLSTASH_DIR"]);
    }
    let on_a_file = lab.clstash("prewarm --dir a.cl -j2").attempt();
    assert_fails(&on_a_file, &["cannot create", "a.cl"]);
    assert_eq!(on_a_file.stderr.lines().count(), 1, "{on_a_file:#?}");
}

#[test]
fn a_cap_too_small_for_the_manifest_is_a_failure() {
    let manifest = "[[program]]\nfile = 'a.cl'\nmatrix.N = [1, 2, 3, 4, 5, 6]";
    let lab = project(Runtime::quick(), manifest, &[("a", "N")]);
    let entry = lab.clstash("build a.cl -DN=0 --json").run().entry();
    let cap = entry.metadata().unwrap().len().next_multiple_of(4096) * 3;
    let run = lab
        .clstash("prewarm -j1")
        .env("CLSTASH_MAX_SIZE", format!("{cap}B"))
        .attempt();
    assert_fails(&run, &["already evicted", "raise CLSTASH_MAX_SIZE"]);
}

#[test]
fn the_global_flags_reach_the_workers() {
    let lab = project(Runtime::quick(), EVERY_FILE, &[("a", "1")]);
    let first = lab.clstash("prewarm --json --dir=-other").run().is("miss");
    assert!(
        first.text("entry").contains("-other") && lab.entries().is_empty(),
        "{first:#?}"
    );
    lab.clstash("prewarm --json --dir=-other --mode refresh")
        .run()
        .is("miss")
        .because("fresh compile");
}

#[test]
fn a_missing_device_fails_its_programs_and_the_flag_outranks_the_manifest() {
    let manifest = "[[program]]\nfile = 'a.cl'\ndevices = 'Voodoo2'\n[[program]]\nfile = 'b.cl'";
    let lab = project(Runtime::quick(), manifest, &[("a", "1"), ("b", "2")]);
    let run = lab.clstash("prewarm --json").attempt();
    assert_fails(&run, &["a: no device matches \"Voodoo2\""]);
    assert_eq!(outcomes(&run), ["a failed", "b miss"]);
    assert_eq!(
        outcomes(&lab.clstash("prewarm --json --device 0").run()),
        ["a miss", "b hit"]
    );
}

#[test]
#[cfg_attr(windows, ignore = "needs two kinds of device")]
fn each_platform_gets_an_entry() {
    let lab = project(
        Runtime::Rusticl,
        "devices = 'all'\n[[program]]\nfile = 'a.cl'",
        &[("a", "5")],
    );
    for runtime in [Runtime::Pocl, Runtime::Rusticl] {
        lab.write(
            format!("vendors/{runtime:?}.icd"),
            std::fs::read(runtime.vendor_file()).unwrap(),
        );
    }
    let run = lab
        .clstash("prewarm --json")
        .env("OCL_ICD_VENDORS", lab.path("vendors"))
        .run();
    assert_eq!(outcomes(&run), ["a miss", "a miss"]);
    for runtime in [Runtime::Pocl, Runtime::Rusticl] {
        let mut app = lab.app("a.cl");
        app.env("OCL_ICD_VENDORS", runtime.vendor_file())
            .run()
            .is("hit")
            .gives(5);
    }
}

#[test]
fn a_name_cannot_drive_the_terminal() {
    let manifest = "[[program]]\nname = \"a\\u001b[2J\\nb\"\nfile = 'a.cl'";
    let run = project(Runtime::quick(), manifest, &[("a", "oops")])
        .clstash("prewarm")
        .attempt();
    assert_fails(&run, &["a\\u{1b}[2J\\nb"]);
    assert!(!(run.stdout + &run.stderr).contains('\u{1b}'));
}

#[test]
fn wrong_usage_exits_with_2_and_a_wrong_manifest_with_1() {
    let lab = project(
        Runtime::quick(),
        "[[program]]\nfile = 'blr.cl'",
        &[("blur", "1")],
    );
    for flags in ["-j 0", "--timeout 0", "--timeout soon", "--timeout=-5s"] {
        assert_eq!(
            lab.clstash(&format!("prewarm {flags}")).attempt().code,
            Some(2),
            "{flags}"
        );
    }
    assert_fails(
        &lab.clstash("prewarm").attempt(),
        &["clstash.toml:2: ", "\"blur.cl\""],
    );
    assert_fails(
        &lab.clstash("prewarm none.toml").attempt(),
        &["cannot read none.toml"],
    );
}
