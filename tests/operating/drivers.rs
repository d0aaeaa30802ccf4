//! Drivers that nobody has tested, or that are known to be broken.

use crate::*;

fn posing_as(lab: &Lab, platform: &str, mut command: Command) -> Command {
    command.on_release(lab, "1").env("PLATFORM_NAME", platform);
    command
}

#[test]
fn a_broken_driver_is_bypassed_unless_the_user_insists() {
    let lab = project(Runtime::Rusticl);
    let mut app = posing_as(&lab, "ATI Stream", app(&lab, 1));
    app.run().is("bypass").because("does not reload").gives(41);
    assert!(lab.entries().is_empty());
    app.env("CLSTASH_BROKEN_DRIVERS", "on");
    app.run().is("miss").gives(41);
    app.run().is("hit").gives(41);
}

#[test]
fn an_unknown_driver_gets_plain_binaries_and_the_commands_say_so() {
    let lab = project(Runtime::Rusticl);
    let run = |command| posing_as(&lab, "Acme", command).run();
    run(app(&lab, 1)).is("miss").gives(41);
    run(app(&lab, 1)).is("hit").gives(41);
    assert_has(&run(lab.clstash("devices")).stdout, &["untested driver"]);
    let bench = run(lab.clstash("bench k.cl -I inc -DN=1 --only hit --samples 1"));
    assert_has(&bench.stderr, &["cannot isolate"]);
}

/// The one device of a self-check's report.
fn checked(run: &Run) -> Value {
    run.json()["devices"][0].take()
}

#[test]
fn the_self_check_finds_nothing_left_and_leaves_the_users_caches_alone() {
    for runtime in Runtime::each() {
        let lab = Lab::new(runtime);
        let mut doctor = lab.clstash("doctor --drivers --json");
        doctor.env_remove("CLSTASH_NATIVE_CODE");
        let run = doctor
            .envs(["TMPDIR", "TMP"].map(|name| (name, lab.path(""))))
            .run();
        let device = checked(&run);
        assert_eq!(device["right_after_hit"], true, "{device:#}");
        assert_eq!(device["left_to_compile"], false, "{device:#}");
        assert_has(
            &device["signature"].to_string(),
            &[support::either(
                "compiler lib",
                "compiler common_clang64.dll",
            )],
        );
        assert!(!run.stdout.contains(lab.root().to_str().unwrap()));
        assert!(lab.entries().is_empty());
        assert_eq!(fs::read_dir(lab.path("")).unwrap().count(), 0);
    }
}

#[test]
fn the_self_check_never_clears_an_unknown_driver_whose_cache_it_did_not_see() {
    let lab = Lab::new(Runtime::Rusticl);
    let mut doctor = posing_as(&lab, "Acme", lab.clstash("doctor --drivers --json"));
    assert_ne!(checked(&doctor.run())["left_to_compile"], false);

    // The driver for Windows keeps no cache that could be seen.
    let mut doctor = posing_as(&lab, "Acme", lab.clstash("doctor --drivers"));
    let run = doctor.env_remove("MESA_SHADER_CACHE_DIR").run();
    assert_has(
        &run.stdout,
        &[
            "right",
            support::either("added code", "of a miss's time"),
            "plain binaries",
        ],
    );
}

#[test]
fn the_self_check_fails_on_a_hit_that_is_wrong_or_crashes() {
    let lab = Lab::new(Runtime::Rusticl);
    let layer = lab.compile_c("fake_driver/layer.c", &["-shared", "-fPIC"]);
    for (fault, problem) in [("wrong", "wrong result"), ("crash", "the hit failed")] {
        let mut doctor = lab.clstash("doctor --drivers --json");
        doctor.env("OPENCL_LAYERS", &layer);
        let run = doctor.env("FAKE_LOADED", fault).attempt();
        assert_eq!(run.code, Some(1));
        assert_has(checked(&run)["problem"].as_str().unwrap(), &[problem]);
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs PyPI's PoCL: make test-pypi-pocl"]
fn the_pocl_that_pip_installs_compiles_nothing_on_the_second_run() {
    let (lab, folder) = (Lab::new(Runtime::Pocl), support::fetch("pypi-pocl"));
    lab.write("k.cl", probe("3"));
    let library = fs::read_to_string(folder.join("pocl.icd")).unwrap();
    let mut app = lab.app("k.cl");
    app.env("OCL_ICD_VENDORS", folder.join(library.trim()));
    for (outcome, compiles) in [("miss", 1), ("hit", 0)] {
        lab.empty_driver_cache();
        let run = app.env("POCL_DEBUG", "general").run().is(outcome).gives(3);
        assert!(run.warnings().is_empty(), "{run:#?}");
        assert_eq!(run.code_generations(), compiles);
    }
}
