//! `clstash rebuild`.

use crate::*;

fn write_sources(lab: &Lab) {
    write_project(lab);
    lab.write("inc/common.h", "#include \"../deep/base.h\"\n");
    lab.write("deep/base.h", "#define BASE 40\n");
    lab.write("embedded/common.h", "#define BASE 60\n");
    lab.write("main.cl", format!("int part(void);\n{}", probe("part()")));
    let part = "#include \"common.h\"\nint part(void) { return BASE * 2; }\n";
    lab.write("part.cl", part);
}

#[test]
fn another_driver_gets_files_embedded_headers_and_links_with_no_sources() {
    let lab = Lab::new(Runtime::Rusticl);
    write_sources(&lab);
    let on_disk = format!("k.cl -I {} --options -DN=4", lab.path("inc").display());
    let apps = [
        (on_disk.as_str(), 44),
        (
            "k.cl --as-text --header embedded/common.h --options -DN=1",
            61,
        ),
        ("main.cl part.cl --link -I inc", 80),
    ];
    for (args, value) in apps {
        lab.app(args).run().is("miss").gives(value);
    }
    delete_sources(&lab);

    let rebuild = |args: &str| lab.clstash(args).on(Runtime::Pocl).run();
    let names = ["k.cl", "main.cl", "part.cl (linked)", "part.cl", "probe"];
    assert_eq!(
        sorted_rows(&rebuild("rebuild --shape 8 --json"), &["name", "result"]),
        names.map(|name| format!("{name} rebuilt"))
    );
    let again = rebuild("rebuild");
    assert_eq!(again.stdout, "");
    assert_eq!(again.stderr, "note: 5 already current\n");

    write_sources(&lab);
    for (args, value) in apps {
        assert_hits_with_nothing_to_compile(&lab, &mut lab.app(args), value);
    }
}

#[test]
fn a_bundle_from_a_build_machine_prepares_a_host_with_another_driver() {
    let (builder, host) = (project(Runtime::Pocl), Lab::new(Runtime::Rusticl));
    builder
        .clstash("build k.cl -I inc -DN=4")
        .on(Runtime::Pocl)
        .run();
    let bundle = host.root().join("kernels.clstash");
    builder.clstash("export").arg(&bundle).run();
    drop(builder);

    let driver = host.clstash("devices --json").run().text("driver");
    let mut rebuild = host.clstash("rebuild");
    let run = rebuild.env("CLSTASH_READ_DIRS", &bundle).run();
    assert_has(
        &run.stdout,
        &["rebuilt", &format!("k.cl  ({driver}, {STATE})")],
    );
    write_project(&host);
    app(&host, 4).run().is("hit").gives(44);
    host.write("inc/common.h", "#define BASE 50\n");
    app(&host, 4).run().because("common.h changed").gives(54);
}

#[test]
fn a_rebuilt_entry_can_be_rebuilt_at_the_next_upgrade() {
    let lab = project(Runtime::Rusticl);
    app(&lab, 4).on_release(&lab, "1").run();
    // What lies in the app's folder now must not get into the old recipe.
    lab.write("inc/common.h", "#define BASE 50\n");
    for release in ["2", "3"] {
        for command in ["rebuild", "gc --absent-drivers"] {
            lab.clstash(command).on_release(&lab, release).run();
        }
    }
    let entry = lab.clstash("ls --json").run();
    assert_eq!(entry.text("driver_version"), "3");
    let details = lab.clstash("inspect --json").arg(entry.text("key")).run();
    let folder = fs::canonicalize(details.text("working_dir")).unwrap();
    assert_eq!(folder, lab.path("").canonicalize().unwrap());
    write_project(&lab);
    let run = app(&lab, 4).on_release(&lab, "3").run();
    run.is("hit").gives(44);
}

#[test]
fn what_cannot_be_rebuilt_is_named_and_the_rest_is_done() {
    let lab = project(Runtime::Rusticl);
    let [damaged, _] = store(&lab, ["damaged", "good"]);
    damaged.damage_its_end();
    let include = |name: &str| format!("#include \"{name}\"\n");
    let header = lab.path("inc/common.h").display().to_string();
    lab.write("absolute.cl", include(&header) + &probe("BASE"));
    lab.write("paths.cl", include("common.h") + &probe("sizeof __FILE__"));
    let mut build = lab.clstash("build absolute.cl paths.cl -I");
    build.arg(lab.path("inc")).run();
    delete_sources(&lab);

    let run = lab.clstash("rebuild").on_release(&lab, "2").attempt();
    assert_eq!(run.code, Some(1));
    assert_has(&run.stdout, &["good.cl"]);
    assert_has(
        &run.stderr,
        &[
            &format!("absolute.cl cannot be rebuilt: it reaches {header} by an absolute path"),
            "paths.cl cannot be rebuilt: it uses __FILE__",
            "damaged.cl cannot be rebuilt: the entry is damaged",
            "1 rebuilt, 3 failed",
        ],
    );
    assert_eq!(lab.entries().len(), 5);
    assert_fails(lab.clstash("rebuild").with_no_driver(&lab), 1, "no driver");
}

#[test]
#[cfg_attr(windows, ignore = "needs PoCL")]
fn a_program_that_the_new_compiler_refuses_is_shown_with_its_log() {
    let lab = Lab::new(Runtime::Rusticl);
    let guard = "#ifdef POCL_DEVICE_ADDRESS_BITS\n#error not for PoCL\n#endif\n";
    lab.write("picky.cl", format!("{guard}{}", probe("1")));
    lab.clstash("build picky.cl").run();
    let run = lab.clstash("rebuild --json").on(Runtime::Pocl).attempt();
    assert_eq!((run.code, run.text("result")), (Some(1), "failed".into()));
    run.because("not for PoCL");
}

#[test]
#[cfg_attr(windows, ignore = "needs PoCL")]
fn an_entry_is_kept_current_for_its_own_driver_though_the_loader_hides_that() {
    let lab = project(Runtime::Pocl);
    app(&lab, 4).run().is("miss");
    let change = [("POCL_EXTRA_BUILD_FLAGS", "-DUPGRADE")];
    let rebuild = |args| lab.clstash(args).envs(change).on(Runtime::Rusticl).run();
    rebuild("rebuild --device cpu");
    assert_eq!(lab.entries().len(), 2);
    rebuild("rebuild");
    assert_hits_with_nothing_to_compile(&lab, app(&lab, 4).envs(change), 44);
}
