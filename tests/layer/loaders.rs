//! Apps that open the loader themselves, and loaders without layers.

use std::fs;

use crate::runs::{Runs, app, through};
use crate::support::{Finish, Lab, Runtime};

#[test]
fn an_app_may_close_the_loader_and_open_it_again() {
    let lab = Lab::new(Runtime::Pocl);
    let runs = Runs::of(&lab, app("opener"), |app| app.args(["libOpenCL.so", "0"]));
    runs.agree().print("Portable").count([2, 0, 0]);
}

#[test]
fn a_loader_without_layers_is_replaced_and_the_platforms_keep_their_order() {
    let lab = Lab::new(Runtime::Rusticl);
    let loader = lab.compile_c("layer/apps/plain_loader.c", &["-shared", "-fPIC", "-ldl"]);
    fs::create_dir(lab.path("toolkit")).unwrap();
    let library = |runtime: Runtime| fs::read_to_string(runtime.vendor_file()).unwrap();
    for name in ["libOpenCL.so", "libOpenCL.so.1"] {
        fs::copy(&loader, lab.path("toolkit").join(name)).unwrap();
    }
    for (name, [first, second], printed) in [
        (
            "libOpenCL.so.1",
            [Runtime::Rusticl, Runtime::Pocl],
            "rusticl\nPortable Computing Language\n",
        ),
        (
            "libOpenCL.so",
            [Runtime::Pocl, Runtime::Rusticl],
            "Portable Computing Language\nrusticl\n",
        ),
    ] {
        let _ = fs::remove_dir_all(lab.cache());
        lab.write("vendors/second.icd", library(second));
        // The first driver again, under another name.
        let folder = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
        lab.write("vendors/again.icd", format!("{folder}/{}", library(first)));
        let runs = Runs::of(&lab, app("opener"), |app| {
            // The stand-in loader has too few functions to finish an entry of PoCL's.
            let rusticl = if first == Runtime::Rusticl { "0" } else { "1" };
            app.args([name, rusticl])
                .env("LD_LIBRARY_PATH", lab.path("toolkit"))
                .env("OCL_ICD_FILENAMES", library(first).trim())
                .env("OCL_ICD_VENDORS", lab.path("vendors"))
        });
        runs.agree().print(&printed.repeat(2)).count([2, 0, 0]);
    }
}

#[test]
fn a_driver_in_the_loaders_place_is_left_there() {
    let lab = Lab::new(Runtime::Rusticl);
    let driver = lab.compile_c("support/spy.c", &["-shared", "-fPIC"]);
    lab.write("vendor/libOpenCL.so.1", fs::read(driver).unwrap());
    let mut run = through(&lab, "", "printenv");
    let run = run
        .arg("LD_LIBRARY_PATH")
        .env("LD_LIBRARY_PATH", lab.path("vendor"))
        .run();
    assert_eq!(run.stdout.trim(), lab.path("vendor").to_str().unwrap());
    assert!(run.stderr.contains("takes the loader's place"), "{run:?}");
}
