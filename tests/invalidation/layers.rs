//! Another loader layer can change a build, on its way to clstash or from there to the driver.

use std::path::PathBuf;
use std::process::Command;

use crate::environment::{app, check};
use crate::kernel;
use crate::support::{Finish, Lab, Runtime, layer};

const BENEATH: &str = "appending lies between clstash and the driver";

fn appending(lab: &Lab) -> PathBuf {
    lab.compile_c("invalidation/appending.c", &["-shared", "-fPIC"])
}

/// The first of `layers` is nearest to the driver.
fn app_with(lab: &Lab, layers: [PathBuf; 2]) -> Command {
    let mut app = app(lab, "steps probe");
    app.env("OPENCL_LAYERS", std::env::join_paths(layers).unwrap());
    app
}

#[test]
fn a_layer_beneath_ours_makes_a_bypass_if_it_takes_part_in_builds() {
    let lab = Lab::new(Runtime::Rusticl);
    check(&app(&lab, "steps probe").run(), "0", "miss");
    let mut app = app_with(&lab, [appending(&lab), layer()]);
    for value in ["3", "4"] {
        lab.write("appended", format!("-DVALUE={value}"));
        check(&app.run(), value, BENEATH);
    }
    check(&app.env("APPENDING_IS_OFF", "1").run(), "0", "hit");
}

#[test]
fn what_a_layer_above_ours_adds_is_in_the_key() {
    let lab = Lab::new(Runtime::Rusticl);
    let mut app = app_with(&lab, [layer(), appending(&lab)]);
    for (value, outcome) in [("3", "miss"), ("4", "miss"), ("3", "hit")] {
        lab.write("appended", format!("-DVALUE={value}"));
        check(&app.run(), value, outcome);
    }
}

#[test]
fn every_layer_lies_beneath_the_library() {
    let lab = Lab::new(Runtime::Rusticl);
    lab.write("k.cl", kernel(""));
    let mut app = lab.app("k.cl");
    app.env("OPENCL_LAYERS", appending(&lab));
    for value in [3, 4] {
        lab.write("appended", format!("-DVALUE={value}"));
        app.run().is("bypass").because(BENEATH).gives(value);
    }
}

#[test]
fn a_worker_compiles_without_the_layers_above_ours() {
    let lab = Lab::new(Runtime::Rusticl);
    lab.write("appended", "-DVALUE=3");
    let program = crate::environment::bare_app(&lab, "")
        .get_program()
        .to_owned();
    let mut run = lab.clstash("run --");
    run.arg(program)
        .args(["steps", "probe"])
        .env_remove("CLSTASH_NATIVE_CODE");
    run.env("CLSTASH_LAYER", layer())
        .env("OPENCL_LAYERS", appending(&lab));
    check(&run.run(), "3", "1 miss");
    assert!(crate::stores(&lab, "clstash/launch/"));
}
