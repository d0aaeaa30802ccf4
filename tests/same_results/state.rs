//! What a program carries beside its code survives a hit: options, attributes, the properties of a
//! link, and specialization constants.

use std::fs::{self, File};
use std::process::Command;

use crate::runs::{Runs, app, counts};
use crate::support::{Finish, Lab, Runtime, fixture};

const WITH_CONSTANTS: &str = "values 7 9 0 200 -8 49\n";

/// Runs `state.c` without clstash, on a miss and on a hit, and checks that it prints the same.
#[track_caller]
fn play(lab: &Lab, arguments: &[&str]) -> Runs {
    let runs = Runs::of(lab, app("state"), |app| app.args(arguments)).agree();
    assert!(counts(&runs.warm)[0] > 0, "{}", runs.warm.stderr);
    runs
}

#[test]
fn options_hold_on_a_hit() {
    for runtime in Runtime::each() {
        let options = [
            "options",
            "-cl-denorms-are-zero -cl-single-precision-constant",
            "-cl-std=CL3.0 -cl-fast-relaxed-math",
            "-cl-std=CL3.0 -cl-uniform-work-group-size -cl-opt-disable",
        ];
        play(&Lab::new(runtime), &options).print("8 in groups of 4: status 0");
    }
}

#[test]
fn attributes_hold_on_a_hit() {
    for runtime in Runtime::each() {
        let runs = play(&Lab::new(runtime), &["attributes"]).count([1, 0, 0]);
        runs.print("8 in groups of 4: status 0, values 7 4")
            .print("8 in groups of 8: status -54");
    }
}

/// Plays a link, and then once more without its entry, so that it is made of objects that hit.
#[track_caller]
fn link_twice(lab: &Lab, arguments: &[&str]) {
    for _ in 0..2 {
        let runs = Runs::of(lab, app("state"), |app| app.args(arguments));
        let runs = runs.agree().print("status 0");
        assert_eq!(counts(&runs.warm)[1], 0, "{}", runs.warm.stderr);
        for entry in lab.entries() {
            let archive = clstash::Archive::read(File::open(&entry).unwrap()).unwrap();
            if String::from_utf8_lossy(archive.signature().unwrap()).contains("step = link") {
                fs::remove_file(entry).unwrap();
            }
        }
    }
}

#[test]
fn the_properties_of_a_link_hold_on_a_hit() {
    for runtime in Runtime::each() {
        let options = "-cl-std=CL3.0 -cl-denorms-are-zero";
        link_twice(&Lab::new(runtime), &["link", options, ""]);
    }
}

fn lab_with_module() -> Lab {
    let lab = Lab::new(Runtime::Chosen);
    Command::new("spirv-as")
        .arg(fixture("constants.spvasm"))
        .args(["--target-env", "spv1.0", "-o"])
        .arg(lab.path("k.spv"))
        .run();
    lab
}

#[test]
#[ignore = "needs a runtime that takes SPIR-V: make test-spirv or test-mesa"]
fn spirv_constants_of_every_type_hold_on_a_hit() {
    let runs = play(&lab_with_module(), &["constants", "k.spv"]);
    runs.print(WITH_CONSTANTS).count([1, 0, 0]);
}

#[test]
#[ignore = "needs a runtime that takes SPIR-V: make test-spirv or test-mesa"]
fn spirv_constants_hold_in_an_object_that_hit() {
    link_twice(&lab_with_module(), &["constants", "k.spv", ""]);
}
