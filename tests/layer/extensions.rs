//! Functions that an app reaches through a pointer from the driver see its programs as built.

use std::path::PathBuf;
use std::process::Command;

use crate::runs::{Runs, app, counts};
use crate::support::{Finish, Lab, Runtime, fetch, fixture, layer};

/// Plays `scenario` with the functions of `vendor.c`, alone and then twice beneath our layer.
/// Gives what the app printed, and what the layer logged the second time.
fn with_vendor_functions(runtime: Runtime, scenario: &str) -> (String, String) {
    let lab = Lab::new(runtime);
    let vendor = lab.compile_c("layer/apps/vendor.c", &["-shared", "-fPIC"]);
    let play = |layers: &[PathBuf]| {
        let mut app = lab.command(app("extensions"));
        app.env("OPENCL_LAYERS", std::env::join_paths(layers).unwrap());
        app.arg(scenario).env("CLSTASH_LOG", "info").run()
    };
    let layers = [vendor, layer()];
    let (bare, cold, warm) = (play(&layers[..1]), play(&layers), play(&layers));
    assert_eq!([&cold.stdout, &warm.stdout], [&bare.stdout; 2]);
    (bare.stdout, warm.stderr)
}

#[test]
fn a_function_that_clstash_does_not_know_sees_built_programs() {
    for runtime in Runtime::each() {
        let (printed, logged) = with_vendor_functions(runtime, "unknown");
        assert!(printed.contains("used) = 1\n"), "{printed}");
        assert_eq!(printed.matches("+ i) = 1\n").count(), 4, "{printed}");
        assert_eq!(printed.matches("5.0f) = 1077\n").count(), 5, "{printed}");
        assert_eq!(logged.matches(": hit").count(), 4, "{logged}");
        let reason = "bypass: the app asked for the function clGetKernelOwnerTEST";
        assert_eq!(logged.matches(reason).count(), 2, "{logged}");
    }
}

#[test]
fn known_and_absent_functions_cost_no_hit() {
    let (printed, logged) = with_vendor_functions(Runtime::quick(), "harmless");
    assert!(printed.ends_with(" = 7\n"), "{printed}");
    assert!(
        logged.contains(": hit") && !logged.contains("bypass"),
        "{logged}"
    );
}

fn on_intel(app: &mut Command) -> &mut Command {
    app.env("OCL_ICD_VENDORS", fetch("sycl").join("etc/OpenCL/vendors/"))
}

#[test]
#[ignore = "needs Intel's runtime: make test-sycl"]
fn the_sycl_runtime_takes_a_constant_through_a_pointer() {
    let lab = Lab::new(Runtime::Pocl);
    let mut assemble = lab.command("spirv-as");
    assemble.args(["--target-env", "spv1.0", "-o", "probe.spv"]);
    assemble.arg(fixture("probe.spvasm")).run();
    let runs = Runs::of(&lab, app("extensions"), |app| {
        on_intel(app).args(["constants", "probe.spv", "7", "8"])
    });
    let printed = "value_of(program) = 7\nvalue_of(program) = 8\n";
    runs.agree().print(printed).count([2, 0, 0]);
}

#[test]
#[ignore = "needs Intel's runtime: make test-sycl"]
fn the_sycl_runtime_finds_each_programs_own_variable() {
    let lab = Lab::new(Runtime::Pocl);
    let runs = Runs::of(&lab, app("extensions"), |app| {
        on_intel(app).arg("variables")
    });
    let printed = [11, 21, 31].map(|value| format!("value_of(programs[i]) = {value}\n"));
    runs.agree().print(&printed.concat()).count([4, 0, 0]);
}

#[test]
#[ignore = "needs Intel's SYCL compiler: make test-sycl"]
fn a_sycl_program_gives_the_same_on_a_miss_and_a_hit() {
    let (lab, toolkit) = (Lab::new(Runtime::Pocl), fetch("sycl"));
    Command::new(toolkit.join("bin/icpx"))
        .arg("-fsycl")
        .arg(format!("-Wl,-rpath,{}/lib", toolkit.display()))
        .args(["tests/layer/apps/sycl.cpp", "-o"])
        .arg(lab.path("sycl"))
        .run();
    for factor in [7, 3] {
        let runs = Runs::of(&lab, lab.path("sycl"), |app| {
            on_intel(app).arg(factor.to_string())
        });
        let runs = runs.agree().print(&format!("total = {factor}00\n"));
        let [hits, misses, _] = counts(&runs.cold);
        runs.count([hits + misses, 0, 0]);
    }
}
