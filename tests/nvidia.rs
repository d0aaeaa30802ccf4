//! How NVIDIA's final code is kept and guarded, and how a GPU host is prepared. Run by `make test-gpu`.

mod support;

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::UNIX_EPOCH;

use clstash::Cache;
use sha2::{Digest, Sha256};
use support::{Finish, Lab, Runtime, files_under, probe, wait_until};

fn lab() -> Lab {
    let lab = Lab::new(Runtime::Chosen);
    lab.write("k.cl", probe("11"));
    lab
}

/// Whether the driver has compiled the kernel. Restored files are dated 1970, and the driver also
/// compiles kernels of its own for every context.
fn has_run_jit(lab: &Lab) -> bool {
    files_under(&lab.driver_cache()).into_iter().any(|file| {
        let is_new = file.metadata().unwrap().modified().unwrap() != UNIX_EPOCH;
        is_new && memchr::memmem::find(&fs::read(file).unwrap(), b"probe").is_some()
    })
}

fn app(lab: &Lab, args: &str, native_code: &str) -> Command {
    let mut app = lab.app(args);
    app.env("CLSTASH_NATIVE_CODE", native_code);
    app
}

/// Whether a hit in a fresh container leaves the driver anything to compile.
fn hit_runs_jit(lab: &Lab, args: &str, native_code: &str) -> bool {
    lab.empty_driver_cache();
    app(lab, args, native_code).run().is("hit").gives(11);
    has_run_jit(lab)
}

fn has_member(lab: &Lab, start: &str) -> bool {
    let has = |entry: &PathBuf| {
        memchr::memmem::find(&fs::read(entry).unwrap(), start.as_bytes()).is_some()
    };
    lab.entries().iter().any(has)
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_server_that_is_killed_has_stored_its_final_code() {
    for (native_code, member) in [("on", "clstash/native/"), ("off", "clstash/launch/")] {
        let lab = lab();
        let mut server = app(&lab, "k.cl --hold", native_code);
        let mut server = server
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let line = BufReader::new(server.stdout.take().unwrap()).lines().next();
        server.kill().unwrap();
        server.wait().unwrap();
        assert!(line.unwrap().unwrap().contains("\"finished\""));
        assert!(has_member(&lab, member));
        assert!(!hit_runs_jit(&lab, "k.cl", native_code));
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_hit_that_ran_the_jit_says_so_and_is_the_last() {
    let lab = lab();
    lab.app("k.cl").run().is("miss");
    assert!(hit_runs_jit(&lab, "k.cl", "off"));
    assert!(!hit_runs_jit(&lab, "k.cl", "off"));
    assert_eq!(
        lab.clstash("stats --json").run().json()["hits_that_compiled"],
        1
    );
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_restored_file_is_used_in_a_cache_that_has_other_programs() {
    let lab = lab();
    app(&lab, "k.cl", "off").run().is("miss");
    lab.empty_driver_cache();
    lab.write(
        "other.cl",
        "kernel void other(global int *out) { *out = 1; }",
    );
    lab.app("other.cl --local 0").run();
    app(&lab, "k.cl", "off").run().is("hit").gives(11);
    assert!(!has_run_jit(&lab));
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn code_that_the_build_leaves_nowhere_is_made_by_a_worker() {
    for (args, native_code, cache_is_off) in [
        ("k.cl --link", "on", "0"),
        ("k.cl --link", "off", "0"),
        ("k.cl", "on", "1"),
    ] {
        let lab = lab();
        let mut first = app(&lab, &format!("{args} --never-drop"), native_code);
        let folder = Path::new(env!("CARGO_BIN_EXE_clstash")).with_file_name("");
        let first = first.env("PATH", folder);
        let first = first.env("CUDA_CACHE_DISABLE", cache_is_off).run();
        assert_eq!(first.is("miss").gives(11).text("state"), "unfinished");
        let cache = Cache::builder().isolated().dir(lab.cache()).build();
        wait_until("the job is done", || cache.pending().unwrap().is_empty());
        assert!(
            !hit_runs_jit(&lab, args, native_code),
            "{args} {native_code}"
        );
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn run_leaves_the_gpu_to_the_app_and_generates_once_that_has_ended() {
    let lab = lab();
    let mut run = lab.clstash("run --");
    run.arg(env!("CARGO_BIN_EXE_clstash-test-app"))
        .args(["k.cl", "--link", "--hold"]);
    let run = run
        .env("CLSTASH_LAYER", support::layer())
        .stdin(Stdio::piped());
    let mut run = run.stdout(Stdio::piped()).spawn().unwrap();
    let mut output = BufReader::new(run.stdout.take().unwrap());
    output.read_line(&mut String::new()).unwrap();
    // The object has no native code, so any would be the link's.
    let was_early = has_member(&lab, "clstash/native/");
    assert!(run.wait().unwrap().success() && !was_early);
    assert!(has_member(&lab, "clstash/native/"));
    assert!(!hit_runs_jit(&lab, "k.cl --link", "on"));
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn the_marker_of_a_trial_that_crashed_keeps_the_ptx() {
    let lab = lab();
    let key = lab.clstash("why k.cl --json").run().text("key");
    let marker = hex::encode(Sha256::digest(format!("trying native code of {key}")));
    fs::create_dir_all(lab.cache().join("v1/notes")).unwrap();
    fs::write(lab.cache().join(format!("v1/notes/{marker}.note")), "").unwrap();
    for outcome in ["miss", "hit"] {
        lab.app("k.cl")
            .run()
            .is(outcome)
            .gives(11)
            .because("a process died");
    }
    assert!(!has_member(&lab, "clstash/native/") && !hit_runs_jit(&lab, "k.cl", "on"));
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn native_code_that_the_driver_refuses_gives_way_to_the_ptx() {
    let lab = lab();
    let entry = lab.clstash("build k.cl --json").run().entry();
    let refused = support::archive::with_native_code(&fs::read(&entry).unwrap(), b"no cubin");
    fs::write(entry, refused).unwrap();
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
    assert!(!hit_runs_jit(&host, "k.cl", "on"));
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn the_drivers_own_code_for_a_context_is_kept_too() {
    let lab = lab();
    let app = lab.compile_c("operating/programs.c", &["-lOpenCL"]);
    let compiled_files = || {
        lab.empty_driver_cache();
        let mut run = lab.clstash("run --");
        run.arg(&app).args(["k.cl", "probe"]);
        let run = run.env("CLSTASH_LAYER", support::layer()).run();
        assert_eq!(run.stdout, "11 ");
        let mut files = files_under(&lab.driver_cache());
        files.retain(|file| file.metadata().unwrap().modified().unwrap() != UNIX_EPOCH);
        files.retain(|file| !file.ends_with("index"));
        files.len()
    };
    assert!(compiled_files() >= 2);
    assert_eq!(compiled_files(), 0);
}
