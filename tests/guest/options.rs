//! Options and devices mean what the driver takes them to mean.

use crate::runs::{Runs, app};
use crate::support::{Finish, Lab, Runtime, probe};

#[track_caller]
fn play(lab: &Lab, options: &str) -> Runs {
    println!("{options:?}");
    Runs::of(lab, app("lives"), |app| {
        app.args(["keeps", "probe.cl", options])
    })
    .agree()
}

#[test]
fn a_quoted_folder_is_read_as_the_driver_reads_it() {
    for runtime in Runtime::each() {
        let lab = Lab::new(runtime);
        lab.write("probe.cl", format!("#include <v.h>\n{}", probe("V")));
        lab.write("a/v.h", "#define V 1\n");
        lab.write("b/v.h", "#define V 2\n");
        play(&lab, r#"-I"a" -I b"#).count([1, 0, 0]);
        if runtime == Runtime::Rusticl {
            // It takes the apostrophes for a part of the name, so which folder holds a file counts.
            std::fs::remove_file(lab.path("b/v.h")).unwrap();
            assert_eq!(play(&lab, "-I 'a' -I b").bare.code, Some(3));
            std::fs::rename(lab.path("a/v.h"), lab.path("b/v.h")).unwrap();
            play(&lab, "-I 'a' -I b").print(") = 1").count([1, 0, 0]);
            std::fs::rename(lab.path("b/v.h"), lab.path("a/v.h")).unwrap();
            assert_eq!(play(&lab, "-I 'a' -I b").bare.code, Some(3));
        }
    }
}

#[test]
fn a_header_in_an_odd_folder_sees_its_own_path() {
    let lab = Lab::new(Runtime::Rusticl);
    lab.write("probe.cl", format!("#include <v.h>\n{}", probe("size")));
    lab.write("c d/v.h", "constant int size = sizeof __FILE__;\n");
    play(&lab, r#"-I "c d""#).print(") = ").count([1, 0, 0]);
}

#[test]
fn white_space_that_the_driver_refuses_stays_refused() {
    let lab = crate::runs::lab_with_probe(Runtime::Pocl);
    crate::runs::live(&lab, "", "keeps")
        .args(["-w -DN=1"])
        .run();
    let runs = play(&lab, "-w\n-DN=1");
    assert_eq!(runs.bare.code, Some(3));
}

#[test]
fn a_sub_device_misses_then_hits() {
    let lab = crate::runs::lab_with_probe(Runtime::Pocl);
    let runs = Runs::of(&lab, &*crate::HOST, |app| {
        app.args(["sub-device", "probe.cl"])
            .env("POCL_MAX_PTHREAD_COUNT", "2")
    });
    let runs = runs
        .agree()
        .print("value_of(program) = 7\nstatus_of(program) = 0");
    assert_eq!(crate::runs::counts(&runs.cold), [0, 1, 0]);
    runs.count([1, 0, 0]);
}

#[test]
fn asking_for_the_options_after_a_hit_compiles_nothing() {
    let lab = Lab::new(Runtime::Pocl);
    let runs = Runs::of(&lab, app("answers"), |app| {
        app.args(["whole", "-cl-mad-enable  -cl-denorms-are-zero"])
            .env("POCL_DEBUG", "llvm")
    });
    let runs = runs
        .agree()
        .print("-cl-mad-enable -fdenormal")
        .count([1, 0, 0]);
    let compiles = [runs.bare, runs.warm].map(|run| run.stderr.contains("all build options"));
    assert_eq!(compiles, [true, false]);
}
