//! Warming a cache to ship, proving that it is warm, and being told what is in the way.

use crate::runs::{GIVES_SEVEN, app, lab_with_probe, live, summary, through};
use crate::support::{Finish, Lab, Run, Runtime, probe};

#[track_caller]
fn assert_not_warm(run: &Run, cause: &str) {
    assert_eq!(run.code, Some(1), "{run:#?}");
    let names_it = |line: &str| line.contains("not warm") && line.contains(cause);
    assert!(run.stderr.lines().any(names_it), "{run:#?}");
}

#[test]
fn a_proof_fails_with_the_cause_until_nothing_is_compiled() {
    let lab = lab_with_probe(Runtime::Pocl);
    let prove = || live(&lab, "--expect-hits --mode read-only", "keeps").attempt();
    assert_not_warm(&prove(), "probe: miss: first build");
    lab.clstash("build probe.cl").run();
    // The driver's own cache must not let the second proof pass.
    for _ in 0..2 {
        assert_not_warm(&prove(), "the driver then compiled");
    }
    live(&lab, "", "keeps").run();
    lab.empty_driver_cache();
    let warm = prove();
    assert_eq!(
        (warm.code, &*warm.stdout),
        (Some(0), GIVES_SEVEN),
        "{warm:#?}"
    );

    assert_not_warm(
        &through(&lab, "--expect-hits", "true").attempt(),
        "no build",
    );
    let mut failing = through(&lab, "--expect-hits", "sh");
    assert_eq!(failing.args(["-c", "exit 7"]).attempt().code, Some(7));
}

#[test]
fn a_proof_holds_where_the_temporary_folder_may_hold_no_code() {
    let lab = lab_with_probe(Runtime::Pocl);
    live(&lab, "", "keeps").run();
    let proof = live(&lab, "--expect-hits", "keeps");
    let script = r#"mkdir "$TMPDIR" && mount -t tmpfs -o noexec none "$TMPDIR" && exec "$0" "$@""#;
    let mut hardened = lab.command("unshare");
    hardened.args(["--map-root-user", "--mount", "sh", "-c", script]);
    hardened.arg(proof.get_program()).args(proof.get_args());
    hardened.env("CLSTASH_LAYER", crate::support::layer());
    // Root passes over a temporary folder that other users cannot reach.
    let open = tempfile::tempdir_in("/tmp").unwrap();
    let anyone = std::os::unix::fs::PermissionsExt::from_mode(0o755);
    std::fs::set_permissions(&open, anyone).unwrap();
    hardened.env("TMPDIR", open.path().join("noexec"));
    assert_eq!(hardened.run().stdout, GIVES_SEVEN);
}

#[test]
fn a_cache_can_be_warmed_for_another_number_of_cores() {
    const SCRIPT: &str = "import pyopencl as cl
queue = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()))
program = cl.Program(queue.context, open('probe.cl').read()).build()
program.probe(queue, (1024,), None, cl.Buffer(queue.context, 0, 4096)).wait()";
    let lab = lab_with_probe(Runtime::Pocl);
    let run = |flags| {
        lab.empty_driver_cache();
        through(&lab, flags, "/usr/bin/python3")
            .args(["-c", SCRIPT])
            .attempt()
    };
    assert_eq!(run("--cores 2").code, Some(0));
    assert_not_warm(&run("--cores 16 --expect-hits"), "then compiled");
    let why = lab
        .clstash("why --json")
        .env("POCL_MAX_PTHREAD_COUNT", "16")
        .run();
    assert!(why.text("advice").contains("run --cores 16"), "{why:#?}");
    for flags in ["--cores 2 --expect-hits", "--cores 16 --expect-hits"] {
        assert_eq!(run(flags).code, Some(0));
    }
}

#[test]
fn code_that_is_compiled_for_a_saved_binary_is_explained_and_kept() {
    let lab = lab_with_probe(Runtime::Pocl);
    lab.clstash("build probe.cl --options=-w --shape 1").run();
    let save = |file| {
        lab.empty_driver_cache();
        let mut app = through(&lab, "--expect-hits", app("keeper"));
        app.args(["keeps", "probe.cl", file]).attempt()
    };
    assert_not_warm(&save("first.bin"), "for any shape");
    let why = lab.clstash("why --json").run();
    assert!(why.text("advice").contains("to save it"), "{why:#?}");
    assert_eq!(save("second.bin").code, Some(0));
}

#[test]
fn a_warm_up_that_the_apps_own_cache_answered_says_so() {
    let lab = lab_with_probe(Runtime::Pocl);
    let arguments = ["keeps", "probe.cl", "own.bin"];
    lab.command(app("keeper")).args(arguments).run();
    let run = |flags| through(&lab, flags, app("keeper")).args(arguments).run();
    assert!(run("").stderr.contains("empty the app's own"));
    std::fs::remove_file(lab.path("own.bin")).unwrap();
    for _ in 0..2 {
        assert_eq!(summary(&run("--json"))["own_binaries"], 0);
    }
}

#[test]
fn a_build_that_fails_is_compiled_once() {
    let lab = Lab::new(Runtime::Pocl);
    lab.write("probe.cl", probe("undeclared"));
    let run = live(&lab, "", "keeps").attempt();
    assert_eq!(
        run.stderr.matches("1 error generated").count(),
        1,
        "{run:#?}"
    );
    assert_eq!(summary(&run)["failed"], 1);
}

#[test]
fn why_quotes_a_header_and_knows_a_size_in_the_source() {
    let lab = Lab::new(Runtime::Rusticl);
    let why_after = |header: &str, size: &str| {
        lab.write("n.h", format!("// One.\n#define N {header}\n"));
        lab.write("probe.cl", format!("#include \"n.h\"\n{}", probe(size)));
        live(&lab, "--no-finish", "keeps").arg("-I.").run();
        lab.clstash("why --json").run()
    };
    why_after("1", "N + 216");
    why_after("(1)", "N + 216")
        .because(r##"n.h changed, line 2: "#define N 1" → "#define N (1)""##);
    let advice = why_after("(1)", "N + 180").text("advice");
    assert!(advice.contains("its input's size"), "{advice}");
}
