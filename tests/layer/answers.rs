//! Every answer about a program or a kernel is the one that the driver would have given.

use std::process::Command;

use crate::runs::{Runs, app};
use crate::support::{Finish, Lab, Runtime, fixture};

const TWO_DEVICES: Runtime = Runtime::PoclWith("pthread basic");

#[track_caller]
fn play(runtime: Runtime, arguments: &[&str]) -> Runs {
    println!("{arguments:?} on {runtime:?}");
    Runs::of(&Lab::new(runtime), app("answers"), |app| {
        app.args(arguments)
    })
    .agree()
}

#[track_caller]
fn on_each(arguments: &[&str], printed: &str, counts: [u64; 3]) {
    for runtime in Runtime::each() {
        play(runtime, arguments).print(printed).count(counts);
    }
}

#[track_caller]
fn quickly(scenario: &str, printed: &str, counts: [u64; 3]) {
    play(Runtime::quick(), &[scenario])
        .print(printed)
        .count(counts);
}

#[test]
fn source_options_log_and_argument_info() {
    for arguments in [&["whole"][..], &["whole", "-DUNUSED -w"]] {
        on_each(arguments, "value_of(program) = 5", [1, 0, 0]);
    }
}

#[test]
fn all_kernels_at_once() {
    quickly("all-kernels", "value_of(program) = 3", [1, 0, 0]);
}

/// Not on any runtime: here Intel's departs from the standard, and the layer does not.
#[test]
fn mistakes_get_the_drivers_errors() {
    let runs = play(Runtime::Rusticl, &["mistakes"]);
    runs.print("value_of(program) = 4").count([1, 1, 0]);
}

#[test]
fn a_program_is_rebuilt_apart_from_its_twin() {
    let values = "value_of(program) = 2\nvalue_of(twin) = 1";
    quickly("rebuilds", values, [4, 1, 0]);
}

#[test]
fn references_and_releases_in_any_order() {
    on_each(&["references"], "owner == program = 1", [2, 0, 0]);
}

#[test]
fn callbacks_come_once_and_may_release_the_program() {
    quickly("callbacks", "calls_after(5) = 5", [4, 1, 0]);
}

#[test]
fn a_callback_may_drop_the_last_reference_to_the_apps_own_binary() {
    let lab = Lab::new(Runtime::Rusticl);
    let runs = Runs::of(&lab, app("answers"), |app| {
        // Memory that is freed is overwritten at once.
        let tunables = "glibc.malloc.perturb=165:glibc.malloc.tcache_count=0";
        app.env("GLIBC_TUNABLES", tunables)
            .env("CLSTASH_NATIVE_CODE", "on")
            .arg("callback_on_own_binary")
    });
    runs.agree().print("value_of(source) = 8");
}

/// Rusticl 22 cannot link a library, nor a part that was a binary.
#[test]
fn objects_libraries_and_links_hit() {
    play(Runtime::Chosen, &["links"])
        .print("value_of(program) = 42")
        .count([4, 0, 0]);
}

#[test]
fn links_that_fail_or_take_the_apps_binaries() {
    play(Runtime::Chosen, &["odd-links"])
        .print(") = 8")
        .count([2, 1, 1]);
}

#[test]
fn a_hits_binary_loads_as_the_apps_own() {
    for runtime in Runtime::each() {
        let runs = play(runtime, &["binaries"]).print("value_of(copy) = 11");
        // The copy is a hit where the driver's files are kept, and a bypass elsewhere.
        let [hits, misses, bypasses] = crate::runs::counts(&runs.warm);
        assert_eq!(
            (hits.min(1), misses, hits + bypasses),
            (1, 0, 2),
            "{runtime:?}"
        );
    }
}

#[test]
fn options_that_are_not_utf8_bypass() {
    let runs = play(Runtime::Chosen, &["latin-options"]);
    runs.print(") = 0").count([0, 0, 1]);
}

#[test]
fn some_of_a_contexts_devices() {
    let runs = play(TWO_DEVICES, &["second-device"]);
    runs.print("devices[1]) = 12").count([1, 0, 0]);
    let runs = play(TWO_DEVICES, &["device-by-device"]);
    runs.print("CL_PROGRAM_BUILD_STATUS) = 0").count([1, 0, 1]);
}

/// Debian's runtimes take no SPIR-V. Those of `make test-on` do.
#[test]
#[ignore = "needs a runtime that takes SPIR-V: make test-spirv"]
fn spirv_hits_for_each_value_of_its_constant() {
    let lab = Lab::new(Runtime::quick());
    Command::new("spirv-as")
        .arg(fixture("probe.spvasm"))
        .args(["--target-env", "spv1.0", "-o"])
        .arg(lab.path("probe.spv"))
        .run();
    let play = |constant: Option<&str>| {
        let arguments = ["module", "probe.spv"];
        Runs::of(&lab, app("answers"), |app| {
            app.args(arguments).args(constant)
        })
        .agree()
    };
    for (constant, value) in [(None, 100), (Some("5"), 5), (Some("6"), 6)] {
        let printed = format!("value_of(program) = {value}\n");
        play(constant).print(&printed).count([1, 0, 0]);
    }
}
