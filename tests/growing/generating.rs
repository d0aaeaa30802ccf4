//! Code that no launch has made: named shapes, and whole binaries.

use crate::*;

#[test]
fn named_shapes_are_added_to_those_that_an_entry_has() {
    let lab = lab();
    let build = |args: &str| lab.clstash(&format!("build k.cl --json {args}")).run();
    assert_eq!(build("").is("miss").text("state"), "generic-only");
    start(&lab, "k.cl --local 4", "hit", 1).because("generic only");
    let named = build("--shape 8")
        .is("miss")
        .because("lacks code for shape 8x1x1");
    assert_eq!(named.text("state"), "finished");
    build("--shape 16x1x1").is("miss");
    build("--shape 8 --shape 16").is("hit");
    start(&lab, "k.cl --local 4,8,16", "hit", 0);
}

#[test]
fn the_library_makes_a_named_shape_with_the_command_or_says_how() {
    let lab = lab();
    let how = "put it on the PATH";
    let without = |args| lab.app(args).env("PATH", "").attempt();
    let dropped = without("k.cl --local 0 --shape 16");
    assert!(dropped.is("miss").warnings().concat().contains(how));
    let asked = without("k.cl --local 0 --shape 16 --finish");
    assert!(
        asked.code == Some(1) && asked.stderr.contains(how),
        "{asked:?}"
    );
    without("k.cl --local 0 --shape 16").is("hit").because(how);

    with_workers(lab.app("k.cl --local 0 --shape 16")).run();
    start(&lab, "k.cl --local 16", "hit", 0);
}

#[test]
fn later_leaves_named_shapes_to_the_command_and_still_collects() {
    let lab = lab();
    let mut app = with_workers(lab.app("k.cl --shape 16"));
    check(&lab, app.env("CLSTASH_FINISH", "later"), "miss", 1);
    assert_eq!(shapes(&lab), ["8"]);
    std::fs::remove_file(lab.path("k.cl")).unwrap();
    lab.clstash("finish").run();
    assert_eq!(shapes(&lab), ["8,16"]);
}

#[test]
fn binaries_are_whole_and_work_without_clstash() {
    let lab = lab();
    start(&lab, "k.cl", "miss", 1);
    start(&lab, "k.cl --binary first", "hit", 1);
    start(&lab, "k.cl --binary second", "hit", 0);
    for (binary, specialises) in [("first", "1"), ("second", "0")] {
        let mut app = lab.command(runs::app("keeper"));
        app.args(["keeps", "absent.cl", binary]);
        app.env("POCL_WORK_GROUP_SPECIALIZATION", specialises);
        let run = fresh(&lab, &mut app).run();
        assert_eq!(
            (&*run.stdout, run.code_generations()),
            ("value_of(program) = 9\n", 0)
        );
    }
}

#[test]
fn an_unknown_layout_keeps_launch_code_once_it_has_passed_a_workers_trial() {
    let lab = lab();
    let future = lab.compile_c("fake_driver/future_pocl.c", &["-shared", "-fPIC"]);
    let on_it = |mut command: Command| {
        command.env("OPENCL_LAYERS", &future);
        command
    };
    for command in ["devices", "doctor"] {
        let shown = on_it(lab.clstash(command)).attempt().stdout;
        assert!(shown.contains("unknown layout"), "{shown}");
    }
    let alone = on_it(lab.app("k.cl")).run().is("miss").gives(9);
    assert!(alone.warnings().concat().contains("`clstash` command"));
    let helped = on_it(with_workers(lab.app("k.cl"))).run();
    helped.is("miss").because("not been finished").gives(9);
    check(&lab, &mut on_it(lab.app("k.cl")), "hit", 1);
    check(&lab, &mut on_it(lab.app("k.cl")), "hit", 0);

    // The app's own process makes no trial, and stores PoCL's plain binary.
    on_it(lab.app("k.cl --options -w --finish"))
        .run()
        .is("miss");
    check(&lab, &mut on_it(lab.app("k.cl --options -w")), "hit", 0);

    let mut forgetful = on_it(with_workers(lab.app("k.cl --options -DN=1")));
    forgetful.env("FUTURE_POCL_FORGETS", "1").run().is("miss");
    let hit = forgetful.run().is("hit").gives(9);
    hit.because("cannot be collected from this PoCL");
}
