//! A second process loads what the first compiled, and computes the same.

mod support;

use support::{Finish, Lab, Runtime, probe};

fn count(calls: &[String], name: &str) -> usize {
    calls.iter().filter(|call| call.starts_with(name)).count()
}

#[test]
fn a_hit_creates_no_source_program() {
    let two_kinds = std::env::var_os("TEST_ICD")
        .is_none()
        .then_some(Runtime::PoclWith("pthread basic"));
    for runtime in Runtime::each().into_iter().chain(two_kinds) {
        let lab = Lab::new(runtime);
        lab.write("inc/value.h", "#define VALUE (N * 10)");
        lab.write("k.cl", format!("#include \"value.h\"\n{}", probe("VALUE")));
        let app = || lab.app("k.cl -I inc --options -DN=4");
        let (first, calls) = lab.spy(&mut app());
        first.is("miss").because("first build").gives(40);
        assert_eq!(count(&calls[..1], "clCreateProgramWithSource"), 1);

        lab.empty_driver_cache();
        let (second, calls) = lab.spy(&mut app());
        second.is("hit").gives(40);
        assert_eq!(count(&calls, "clCreateProgramWithSource"), 0, "{calls:?}");
        assert_eq!(count(&calls, "clCreateProgramWithBinary"), 1, "{calls:?}");
        assert_eq!(lab.entries().len(), 1);
    }
}

#[test]
fn a_hit_answers_as_the_miss_did() {
    for runtime in Runtime::each() {
        let lab = Lab::new(runtime);
        let attributes = "__attribute__((reqd_work_group_size(8, 1, 1)))";
        let other =
            "kernel void other(constant float4 *weights, local int *restrict scratch, uint n) {}";
        lab.write(
            "k.cl",
            format!("#warning mind the gap\n{attributes} {}{other}", probe("3")),
        );
        let app = || lab.app("k.cl --options -cl-kernel-arg-info").run();
        let miss = app().is("miss").gives(3).json();
        lab.empty_driver_cache();
        let hit = app().is("hit").gives(3).json();
        for field in ["source", "options", "logs", "kernels"] {
            assert_eq!(hit[field], miss[field], "{field} on {runtime:?}");
        }
        // Rusticl reports no warnings, even from source.
        let log = hit["logs"][0]["text"].as_str().unwrap();
        match runtime.is_rusticl() {
            true => assert_eq!(log, ""),
            false => assert!(log.contains("mind the gap"), "{log}"),
        }
        let kernels = hit["kernels"].as_array().unwrap();
        let kernel = |name: &str| {
            kernels
                .iter()
                .find(|kernel| kernel["name"] == name)
                .unwrap()
        };
        assert!(
            kernel("probe")["attributes"]
                .as_str()
                .unwrap()
                .contains("reqd_work_group_size")
        );
        assert_eq!(kernel("other")["arguments"][0]["name"], "weights");
    }
}

#[test]
#[cfg(unix)]
fn identical_devices_share_one_entry() {
    let lab = Lab::new(Runtime::PoclWith("pthread pthread"));
    lab.write("k.cl", probe("5"));
    lab.app("k.cl --context 0").run().is("miss").gives(5);
    for devices in [
        "--context 1",
        "--context 0,1",
        "--context 1,0",
        "--devices 1",
    ] {
        lab.empty_driver_cache();
        lab.app(&format!("k.cl {devices}")).run().is("hit").gives(5);
    }
    assert_eq!(lab.entries().len(), 1);
}

#[test]
#[cfg(unix)]
fn a_binary_is_filed_under_the_device_that_it_was_built_for() {
    let lab = Lab::new(Runtime::PoclWith("pthread basic"));
    lab.write("k.cl", probe("6"));
    let devices = lab.clstash("devices --json").run().lines();
    lab.app("k.cl --devices 1").run().is("miss").gives(6);

    let archive = clstash::Archive::read(std::fs::File::open(&lab.entries()[0]).unwrap()).unwrap();
    let names: Vec<_> = archive
        .binaries()
        .map(|(name, _)| name.split('|').next().unwrap())
        .collect();
    assert_eq!(names, [devices[1]["name"].as_str().unwrap()]);

    lab.empty_driver_cache();
    lab.app("k.cl --devices 1").run().is("hit").gives(6);
    lab.app("k.cl --context 1").run().is("hit").gives(6);
    lab.app("k.cl --devices 0")
        .run()
        .is("miss")
        .because("device")
        .gives(6);
}

#[test]
fn a_linked_hit_skips_compiling_and_linking() {
    for runtime in Runtime::each() {
        let lab = Lab::new(runtime);
        lab.write("value.h", "int value(void);");
        lab.write("value.cl", "int value(void) { return 7; }");
        lab.write(
            "main.cl",
            format!("#include \"value.h\"\n{}", probe("value()")),
        );
        let app = || lab.app("value.cl main.cl --link --as-text --header value.h");
        app().run().is("miss").gives(7);

        lab.empty_driver_cache();
        let (run, calls) = lab.spy(&mut app());
        run.is("hit").gives(7);
        let names: Vec<_> = calls
            .iter()
            .map(|call| call.split(' ').next().unwrap())
            .collect();
        assert_eq!(names, ["clCreateProgramWithBinary", "clBuildProgram"]);

        // The object that did not change is linked from its binary.
        lab.write("value.cl", "int value(void) { return 8; }");
        app()
            .run()
            .is("miss")
            .because("a linked object changed")
            .gives(8);
        app().run().is("hit").gives(8);
    }
}

#[test]
fn the_command_and_the_library_share_entries() {
    let lab = Lab::new(Runtime::quick());
    lab.write("kernels/value.h", "#define VALUE (N + 1)");
    lab.write(
        "kernels/k.cl",
        format!("#include \"value.h\"\n{}", probe("VALUE")),
    );
    lab.clstash("build kernels/k.cl -D N=1 --json")
        .run()
        .is("miss");
    lab.app("kernels/k.cl --as-text -I kernels --options -DN=1")
        .run()
        .is("hit")
        .gives(2);
    lab.app("kernels/k.cl --options -DN=2")
        .run()
        .is("miss")
        .because("-DN=1 → -DN=2")
        .gives(3);
    lab.clstash("build kernels/k.cl -D N=2 --json")
        .run()
        .is("hit");
}
