//! The C API, through its installed header and libraries.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::installed::{PREFIX, c_app, in_checkout};
use crate::support::{Finish, Lab, Runtime, fixture, probe};

static CALLER: LazyLock<PathBuf> = LazyLock::new(|| c_app("tests/ways/caller.c"));

/// `caller.c`, with `args` split at spaces.
pub fn caller(lab: &Lab, args: &str) -> Command {
    let mut command = lab.command(&*CALLER);
    command.args(args.split(' '));
    command
}

#[test]
fn the_c_example_builds_with_pkg_config_and_compiles_nothing_the_second_time() {
    let (lab, squares) = (Lab::new(Runtime::Pocl), c_app("examples/c/squares.c"));
    for (outcome, compiles) in [("miss: ", true), ("hit: ", false)] {
        lab.empty_driver_cache();
        let run = lab.command(&squares).env("POCL_DEBUG", "general").run();
        assert!(run.stdout.starts_with(outcome), "{run:#?}");
        assert!(run.stdout.ends_with("\n1 4 9 16\n"), "{run:#?}");
        assert_eq!(crate::compiles(&run.stderr) > 0, compiles);
    }
}

#[test]
fn a_plugin_that_links_the_static_library_can_be_closed() {
    let lab = Lab::new(Runtime::Pocl);
    let (include, library) = (PREFIX.join("include"), PREFIX.join("lib/libclstash.a"));
    let (include, library) = (include.to_str().unwrap(), library.to_str().unwrap());
    let flags = [
        "-shared", "-fPIC", "-I", include, library, "-lOpenCL", "-lm",
    ];
    let plugin = lab.compile_c("ways/static_plugin.c", &flags);
    let mut host = lab.command(lab.compile_c("guest/plugin_host.c", &["-ldl"]));
    assert!(host.arg(plugin).arg("use").run().stdout.ends_with(" = 7\n"));
}

#[test]
fn the_examples_build_with_cmake_against_the_shared_and_the_static_library() {
    let lab = Lab::new(Runtime::quick());
    lab.command("cmake")
        .arg(in_checkout("examples/c"))
        .arg(format!("-DCMAKE_PREFIX_PATH={}", PREFIX.display()))
        .env("CFLAGS", "-std=c99 -pedantic -Wall -Wextra -Werror")
        .env("CXXFLAGS", "-pedantic -Wall -Wextra -Werror")
        .run();
    lab.command("cmake").args(["--build", "."]).run();
    let kernel = in_checkout("examples/kernels/scale.cl");
    for outcome in ["miss: ", "hit: "] {
        for (app, result) in [("scale", "3 6 9 12\n"), ("squares-static", "1 4 9 16\n")] {
            let run = lab.command(lab.path(app)).arg(&kernel).run();
            assert!(run.stdout.starts_with(outcome), "{run:#?}");
            assert!(run.stdout.ends_with(result), "{run:#?}");
        }
    }
    let linked = lab.command("ldd").arg("squares-static").run();
    assert!(!linked.stdout.contains("libclstash"), "{linked:#?}");
}

#[test]
fn the_shared_library_exports_what_the_header_declares_and_nothing_else() {
    let header = std::fs::read_to_string(PREFIX.join("include/clstash.h")).unwrap();
    let called = header
        .split('(')
        .filter_map(|text| text.rsplit([' ', '*']).next());
    let mut declared = Vec::from_iter(called.filter(|name| name.starts_with("clstash_")));
    declared.sort();
    let exported = Command::new("nm")
        .args(["--dynamic", "--defined-only", "--format=just-symbols"])
        .arg(PREFIX.join("lib/libclstash.so"))
        .env("LC_ALL", "C")
        .run();
    assert_eq!(Vec::from_iter(exported.stdout.lines()), declared);
}

#[test]
fn wrong_arguments_give_a_status_and_a_message() {
    let lab = Lab::new(Runtime::quick());
    let run = caller(&lab, "mistakes").run();
    assert_eq!(run.stdout.trim(), env!("CARGO_PKG_VERSION"));
    assert!(lab.entries().is_empty());
}

#[test]
fn the_report_has_the_log_of_a_failure_and_of_a_hit() {
    let lab = Lab::new(Runtime::Pocl);
    lab.write("wrong.cl", probe("undeclared_thing"));
    lab.write(
        "warned.cl",
        format!("#warning mind the gap\n{}", probe("7")),
    );
    for (file, printed, logged) in [
        ("wrong.cl", "-11 none\n", "undeclared_thing"),
        ("warned.cl", "0 miss 7\n", "mind the gap"),
        ("warned.cl", "0 hit 7\n", "mind the gap"),
    ] {
        let run = caller(&lab, &format!("pieces {file}")).run();
        assert_eq!(run.stdout, printed);
        let (_, log) = run.stderr.split_once("\nlog: ").unwrap();
        assert!(log.contains(logged), "{run:#?}");
    }
}

#[test]
fn an_edited_header_misses_and_is_named() {
    let lab = Lab::new(Runtime::quick());
    lab.write("tést/a.cl", format!("#include \"a.h\"\n{}", probe("A")));
    let build = |value: i32| {
        lab.write("tést/a.h", format!("#define A {value}\n"));
        caller(&lab, "file tést/a.cl").arg("").run()
    };
    assert_eq!(build(1).stdout, "0 miss 1\n");
    let edited = build(2);
    assert_eq!(edited.stdout, "0 miss 2\n");
    assert!(edited.stderr.contains("a.h changed"), "{edited:#?}");
    assert_eq!(build(1).stdout, "0 hit 1\n");
}

#[test]
fn an_apps_own_settings_outrank_the_variables() {
    let lab = Lab::new(Runtime::quick());
    lab.write("a.cl", probe("A"));
    for (settings, printed) in [
        ("dir=shipped", "0 miss 3\n"),
        ("dir=other read_dirs=absent:shipped", "0 hit 3\n"),
    ] {
        let mut app = caller(&lab, &format!("file a.cl -DA=3 {settings}"));
        // The user's mistake is not the app's.
        let run = app.env("CLSTASH_MAX_SIZE", "plenty").run();
        assert_eq!(run.stdout, printed, "{}", run.stderr);
    }
    assert!(lab.entries().is_empty());
}

#[test]
fn threads_share_the_cache() {
    let lab = Lab::new(Runtime::quick());
    assert_eq!(caller(&lab, "threads").run().stdout, "01010101");
    assert_eq!(lab.entries().len(), 2);
}

#[test]
#[ignore = "needs a runtime that takes SPIR-V: make test-spirv"]
fn spirv_is_cached() {
    let lab = Lab::new(Runtime::quick());
    lab.command("spirv-as")
        .arg(fixture("probe.spvasm"))
        .args(["--target-env", "spv1.0", "-o", "probe.spv"])
        .run();
    for printed in ["0 miss 100\n", "0 hit 100\n"] {
        assert_eq!(caller(&lab, "module probe.spv").run().stdout, printed);
    }
}
