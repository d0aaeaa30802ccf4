//! Sources that do not compile, drivers that refuse, and what a miss asks of a driver.

use super::*;

const ALWAYS: u32 = 1000;
const INVALID_BINARY: i32 = -42;

#[test]
fn a_broken_source_gives_the_real_log_every_time_and_stores_nothing() {
    for runtime in Runtime::each() {
        let lab = Lab::new(runtime);
        lab.write("k.cl", format!("#include \"n.h\"\n{}", probe("N")));
        lab.write("n.h", "#define N no_such_name\n");
        for _ in 0..2 {
            let library = lab.app("k.cl").attempt();
            let command = lab.clstash("build k.cl --json").attempt();
            assert!(command.text("log").contains("no_such_name"));
            for run in [library, command] {
                assert_eq!(run.code, Some(1));
                assert!(run.stderr.contains("no_such_name"), "{}", run.stderr);
                assert!(run.stderr.contains("CL_BUILD_PROGRAM_FAILURE"));
            }
            assert!(archives(&lab).is_empty() && files_in(&lab, "locks").is_empty());
        }
        lab.write("n.h", "#define N 7\n");
        lab.app("k.cl").run().is("miss").gives(7);
    }
}

#[test]
fn a_failed_link_is_not_stored() {
    let lab = Lab::new(Runtime::Pocl);
    lab.write("k.cl", format!("int absent(void);\n{}", probe("absent()")));
    for _ in 0..2 {
        let run = lab.app("k.cl --link").attempt();
        assert_eq!(run.code, Some(1));
        assert!(run.stderr.contains("CL_LINK_PROGRAM_FAILURE"), "{run:?}");
        assert_eq!(archives(&lab).len(), 1, "only the object is stored");
    }
}

#[test]
fn a_driver_that_always_refuses_is_given_one_new_entry_and_no_more() {
    let cases = [
        (Runtime::Rusticl, "create-binary"),
        (Runtime::Rusticl, "build-binary"),
        (Runtime::Pocl, "build-binary"),
    ];
    for (runtime, call) in cases {
        let lab = lab_with_kernel(runtime);
        lab.app("k.cl").run().is("miss");
        let refused = || {
            let mut app = lab.app("k.cl");
            let run = app.failing(&lab, call, INVALID_BINARY, ALWAYS).run();
            run.because("refused").because("CL_INVALID_BINARY").gives(7)
        };
        refused().is("miss");
        let second = std::fs::read(&lab.entries()[0]).unwrap();
        forget_calls(&lab);
        refused().is("bypass");
        refused().is("bypass");
        assert_eq!(count_calls(&lab, "get-binaries"), 0);
        assert!(std::fs::read(&lab.entries()[0]).unwrap() == second);
        lab.app("k.cl").run().is("hit").gives(7);
    }
}

#[test]
fn a_driver_that_keeps_its_binaries_still_builds() {
    for (runtime, call) in [
        (Runtime::Rusticl, "get-sizes"),
        (Runtime::Rusticl, "get-binaries"),
        (Runtime::Pocl, "get-binaries"),
    ] {
        let lab = lab_with_kernel(runtime);
        let run = lab.app("k.cl").failing(&lab, call, -5, ALWAYS).run();
        warned_once(run.is("miss").gives(7), "CL_OUT_OF_RESOURCES");
        assert!(lab.entries().is_empty());
    }
}

#[test]
fn creation_gets_three_tries_while_memory_is_short() {
    let lab = lab_with_kernel(Runtime::quick());
    let app = |call, code, times| {
        forget_calls(&lab);
        lab.app("k.cl").failing(&lab, call, code, times).attempt()
    };
    for (code, name) in [
        (-4, "CL_MEM_OBJECT_ALLOCATION_FAILURE"),
        (-5, "CL_OUT_OF_RESOURCES"),
        (-6, "CL_OUT_OF_HOST_MEMORY"),
    ] {
        shrink(&lab, 0);
        let run = app("create-source", code, 3);
        assert!(run.code == Some(1) && run.stderr.contains(name), "{run:?}");
        assert_eq!(calls(&lab), ["create-source"; 3]);
        app("create-source", code, 2).is("miss").gives(7);
        app("create-binary", code, 2).is("hit").gives(7);
        app("create-kernel", code, 2).is("hit").gives(7);
    }
    assert_eq!(app("create-kernel", -30, 1).code, Some(1));
    assert_eq!(
        count_calls(&lab, "create-kernel"),
        1,
        "other errors get one"
    );
}

#[test]
fn a_shortage_of_memory_costs_the_entry_nothing() {
    for runtime in Runtime::each() {
        let lab = lab_with_kernel(runtime);
        let entry = lab.app("k.cl --local 8,16").run().entry();
        let before = std::fs::read(&entry).unwrap();
        for (call, times) in [
            ("create-binary", ALWAYS),
            ("build-binary", ALWAYS),
            ("build-binary", 1),
        ] {
            let run = lab.app("k.cl").failing(&lab, call, -6, times).run();
            let run = run.gives(7);
            if times == ALWAYS {
                run.because("CL_OUT_OF_HOST_MEMORY");
            }
            assert!(std::fs::read(&entry).unwrap() == before, "{call}");
        }
        lab.empty_driver_cache();
        let mut app = lab.app("k.cl --local 8,16");
        let run = app.env("POCL_DEBUG", "general").run();
        assert_eq!(run.is("hit").gives(7).code_generations(), 0);
    }
}

#[test]
#[cfg(unix)]
fn a_miss_compiles_once_before_the_first_result() {
    let before_result = |lab: &Lab, mode| {
        forget_calls(lab);
        let mut app = lab.app("k.cl");
        app.watched(lab).env("CLSTASH_MODE", mode).run().gives(7);
        let calls = calls(lab).into_iter().take_while(|call| call != "result");
        Vec::from_iter(calls.filter(|call| call != "create-kernel"))
    };
    let uncached = ["create-source", "build-source"];
    let pocl = lab_with_kernel(Runtime::Pocl);
    assert_eq!(before_result(&pocl, "off"), uncached);
    let mut calls = before_result(&pocl, "on");
    calls.dedup();
    let base = ["get-sizes", "get-binaries", "create-binary", "build-binary"];
    assert_eq!(calls, [&uncached[..], &base].concat());
    let rusticl = lab_with_kernel(Runtime::Rusticl);
    let mut calls = before_result(&rusticl, "on");
    calls.dedup();
    assert_eq!(calls, [uncached, ["get-sizes", "get-binaries"]].concat());
}

/// Rusticl 22 takes an object's binary, and then cannot link it.
#[test]
fn a_link_works_when_only_some_of_its_objects_hit() {
    for runtime in Runtime::each() {
        let lab = Lab::new(runtime);
        lab.write("main.cl", format!("int part(void);\n{}", probe("part()")));
        for value in [1, 2] {
            lab.write("part.cl", format!("int part(void) {{ return {value}; }}\n"));
            let mut app = lab.app("main.cl part.cl --link");
            app.run().is("miss").gives(value);
            app.run().is("hit").gives(value);
        }
    }
}
