//! What guards NVIDIA's native code, and how a GPU host is prepared. Run by `make test-gpu`.

mod support;

use std::fs;

use sha2::{Digest, Sha256};
use support::{Finish, Lab, Runtime, files_under, probe};

fn lab() -> Lab {
    let lab = Lab::new(Runtime::Chosen);
    lab.write("k.cl", probe("11"));
    lab
}

/// Whether a hit leaves the driver anything to compile.
fn hit_runs_jit(lab: &Lab, native_code: &str) -> bool {
    lab.empty_driver_cache();
    let mut app = lab.app("k.cl");
    let run = app.env("CLSTASH_NATIVE_CODE", native_code).run();
    run.is("hit").gives(11);
    // The driver also compiles kernels of its own for every context.
    let is_ours = |file| memchr::memmem::find(&fs::read(file).unwrap(), b"probe").is_some();
    files_under(&lab.driver_cache()).into_iter().any(is_ours)
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_native_hit_runs_no_jit_and_can_be_switched_off() {
    let lab = lab();
    let never_dropped = || lab.app("k.cl --never-drop").run().gives(11);
    assert_eq!(never_dropped().is("miss").text("state"), "unfinished");
    assert!(hit_runs_jit(&lab, "off"));
    // The first process left it unfinished, so this one finishes it at once.
    assert_eq!(never_dropped().is("hit").text("state"), "finished");
    assert!(!hit_runs_jit(&lab, "on"));
    assert!(hit_runs_jit(&lab, "off"));
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn the_marker_of_a_trial_that_crashed_keeps_the_ptx() {
    let lab = lab();
    let key = lab.app("k.cl --never-drop").run().text("key");
    let marker = hex::encode(Sha256::digest(format!("trying native code of {key}")));
    fs::write(lab.cache().join(format!("v1/notes/{marker}.note")), "").unwrap();
    for _ in 0..2 {
        let run = lab.app("k.cl").run().is("hit").gives(11);
        assert_eq!(run.because("a process died").text("state"), "intermediate");
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn native_code_that_the_driver_refuses_gives_way_to_the_ptx() {
    let lab = lab();
    let entry = lab.clstash("build k.cl --json").run().entry();
    let refused = clstash::internals::with_native_code(&fs::read(&entry).unwrap(), b"no cubin");
    fs::write(entry, refused.unwrap()).unwrap();
    let run = lab.app("k.cl").run().is("hit").gives(11);
    assert!(run.warnings().concat().contains("refused native code"));
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_build_machine_without_a_gpu_prepares_a_host_with_one() {
    let (builder, host) = (Lab::new(Runtime::Pocl), Lab::new(Runtime::Chosen));
    let write_sources = |lab: &Lab| {
        lab.write("k.cl", format!("#include \"n.h\"\n{}", probe("N")));
        lab.write("n.h", "#define N 11\n");
    };
    write_sources(&builder);
    builder.clstash("build k.cl").run();
    let bundle = host.root().join("kernels.clstash");
    builder.clstash("export").arg(&bundle).run();
    drop(builder);

    host.clstash("rebuild")
        .env("CLSTASH_READ_DIRS", bundle)
        .run();
    write_sources(&host);
    assert!(!hit_runs_jit(&host, "on"));
}
