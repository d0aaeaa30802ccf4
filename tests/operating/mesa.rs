//! Mesa's machine code: made in a worker, kept for each program alone, and restored on a hit.
//!
//! The evidence is Mesa's own cache. A file there that has the earliest time was restored, and any
//! other was compiled.

use std::collections::BTreeSet;
use std::io::{Cursor, Read};

use crate::support::files_under;
use crate::*;

fn lab_with(value: i32) -> Lab {
    let lab = Lab::new(Runtime::Rusticl);
    lab.write("k.cl", probe(&value.to_string()));
    lab
}

fn native(mut command: Command) -> Command {
    command.env_remove("CLSTASH_NATIVE_CODE");
    command.env("CLSTASH_LAYER", support::layer());
    command
}

/// The names in Mesa's cache that were restored, and those that were compiled.
fn restored_and_compiled(lab: &Lab) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let mut files = files_under(&lab.driver_cache());
    files.retain(|file| !file.ends_with("index"));
    let is_restored = |file: &PathBuf| {
        (file.metadata().and_then(|own| own.modified()))
            .is_ok_and(|at| at == SystemTime::UNIX_EPOCH)
    };
    files.into_iter().partition(is_restored)
}

#[track_caller]
fn assert_nothing_compiled(lab: &Lab) {
    let (restored, compiled) = restored_and_compiled(lab);
    assert!(
        restored.len() >= 2 && compiled.is_empty(),
        "{restored:?} {compiled:?}"
    );
}

/// The last part of the name of each of an entry's launch files: Mesa's, and the kernels' markers.
fn launch_files(entry: &Path) -> (BTreeSet<String>, usize) {
    let mut bytes = Vec::new();
    let mut gzip = flate2::read::GzDecoder::new(fs::File::open(entry).unwrap());
    gzip.read_to_end(&mut bytes).unwrap();
    let zip = zip::ZipArchive::new(Cursor::new(bytes)).unwrap();
    let names = zip.file_names().map(|name| name.unwrap().into_owned());
    let (markers, files): (BTreeSet<_>, _) = names
        .filter(|name| name.starts_with("clstash/launch/"))
        .partition(|name| name.contains("/kernels/"));
    (files, markers.len())
}

#[test]
fn under_run_each_program_gets_the_code_of_its_own_created_kernels() {
    let lab = lab_with(1);
    let unused = "kernel void unused(global int *out) { out[0] = 3; }";
    lab.write("two.cl", probe("2") + unused);
    let app = lab.compile_c("operating/programs.c", &["-lOpenCL"]);
    let run = |args: &str| {
        let mut run = native(lab.clstash("run --"));
        run.arg(&app).args(args.split(' ')).run().stdout
    };
    assert_eq!(run("k.cl probe two.cl probe"), "1 2 ");
    let [first, second] = [0, 1].map(|index| launch_files(&lab.entries()[index]));
    assert_eq!((first.1, second.1), (1, 1));
    assert!(first.0.is_disjoint(&second.0), "{first:?} {second:?}");

    lab.empty_driver_cache();
    assert_eq!(run("k.cl probe two.cl probe"), "1 2 ");
    assert_nothing_compiled(&lab);

    // The entry grows when a later run creates the other kernel.
    assert_eq!(run("two.cl unused"), "3 ");
    lab.empty_driver_cache();
    assert_eq!(run("two.cl unused two.cl probe"), "3 2 ");
    assert_nothing_compiled(&lab);
}

#[test]
fn a_miss_compiles_no_kernel_that_the_app_leaves_unused() {
    let lab = lab_with(1);
    let unused = |n| format!("kernel void unused{n}(global int *out) {{ out[{n}] = 3; }}");
    lab.write("k.cl", probe("1") + &String::from_iter((0..8).map(unused)));
    let app = lab.compile_c("operating/programs.c", &["-lOpenCL"]);
    let compiled = ["off", "on"].map(|mode| {
        lab.empty_driver_cache();
        let mut app = lab.command(&app);
        app.env("OPENCL_LAYERS", support::layer())
            .env("CLSTASH_MODE", mode);
        assert_eq!(app.args(["k.cl", "probe"]).run().stdout, "1 ");
        restored_and_compiled(&lab).1.len()
    });
    assert_eq!(compiled[0], compiled[1]);
}

#[test]
fn a_binary_that_the_app_keeps_gets_code_too() {
    let lab = lab_with(4);
    let keeper = lab.compile_c("layer/apps/keeper.c", &["-pthread", "-lOpenCL", "-ldl"]);
    let args = ["keeps", "k.cl", "saved"];
    lab.command(&keeper).args(args).run();
    for _ in 0..2 {
        lab.empty_driver_cache();
        let run = native(lab.clstash("run --")).arg(&keeper).args(args).run();
        assert_eq!(run.stdout, "value_of(program) = 4\n");
    }
    assert_nothing_compiled(&lab);
}

#[test]
fn building_ahead_runs_no_kernel_whatever_its_arguments() {
    let lab = lab_with(5);
    let others = "
        typedef struct { int a[5]; } pack;
        __attribute__((reqd_work_group_size(4, 2, 1)))
        kernel void wild(global int *p, local int *l, pack s, char c, float4 f) {
            l[0] = p[s.a[1] + c]; p[0] = l[1] + f.x;
        }
        kernel void picture(read_only image2d_t in, sampler_t how, global float4 *out) {
            *out = read_imagef(in, how, (int2)0);
        }";
    lab.write("k.cl", probe("5") + others);
    let entry = native(lab.clstash("build k.cl --json")).run().entry();
    assert_eq!(launch_files(&entry).1, 3);

    lab.empty_driver_cache();
    let mut app = native(lab.clstash("run --"));
    let hit = app
        .args([env!("CARGO_BIN_EXE_clstash-test-app"), "k.cl"])
        .run();
    let reason = hit.is("hit").gives(5).text("reason");
    assert!(reason.contains("may compile picture, whose"), "{reason}");
    assert_nothing_compiled(&lab);
}

#[test]
fn a_hit_restores_only_its_own_flavour_and_says_when_it_has_none() {
    let lab = lab_with(6);
    let mut app = native(lab.app("k.cl"));
    app.env("MESA_DISK_CACHE_MULTI_FILE", "1");
    app.run().is("miss").gives(6);
    app.run().is("hit").because("no machine code").gives(6);
    assert!(files_under(&lab.cache().join("v1/pending")).is_empty());

    app.env("CLSTASH_FINISH", "later").run().is("hit");
    native(lab.clstash("finish")).run();
    lab.empty_driver_cache();
    app.run().is("hit").gives(6);
    let restored = restored_and_compiled(&lab).0;
    assert!(restored.len() >= 2, "{restored:?}");

    lab.empty_driver_cache();
    app.env("GALLIVM_PERF", "nopt");
    app.run().is("hit").because("no machine code").gives(6);
    assert_eq!(restored_and_compiled(&lab).0, [] as [PathBuf; 0]);
}

#[test]
fn a_cache_that_cannot_take_the_code_costs_a_warning_at_most() {
    let lab = lab_with(7);
    let entry = native(lab.clstash("build k.cl --json")).run().entry();
    let mut app = native(lab.app("k.cl"));
    app.env("MESA_DISK_CACHE_MULTI_FILE", "1");

    // A file lies where each of Mesa's folders should.
    lab.empty_driver_cache();
    let root = lab.driver_cache().join("mesa_shader_cache");
    fs::create_dir(&root).unwrap();
    for name in launch_files(&entry).0 {
        fs::write(root.join(name.rsplit('/').nth(1).unwrap()), "").unwrap();
    }
    assert_eq!(app.run().is("hit").gives(7).warnings().len(), 1);

    lab.empty_driver_cache();
    let off = app.env("MESA_SHADER_CACHE_DISABLE", "true").run();
    let off = off.is("hit").because("Mesa's cache is off").gives(7);
    assert!(off.warnings().is_empty() && files_under(&lab.driver_cache()).is_empty());
}

#[test]
fn entries_are_complete_when_run_returns_though_a_script_moves_the_cache_folder() {
    let lab = lab_with(1);
    lab.write("two.cl", probe("2"));
    let app = lab.compile_c("operating/programs.c", &["-lOpenCL"]);
    let mut run = native(lab.clstash("run -- env"));
    run.env_remove("CLSTASH_DIR");
    run.arg(format!("XDG_CACHE_HOME={}", lab.path("rank").display()));
    run.arg(app).args(["k.cl", "probe", "two.cl", "probe"]);
    assert!(run.run().warnings().is_empty());
    let listed = lab.clstash("ls --json --dir rank/clstash").run();
    assert_eq!(rows(&listed, &["state"]), ["finished"; 2]);

    lab.empty_driver_cache();
    assert_eq!(run.run().stdout, "1 2 ");
    assert_nothing_compiled(&lab);
}

#[test]
fn the_layer_set_by_hand_keeps_machine_code_and_ls_says_whether_it_has() {
    let lab = lab_with(8);
    let mut app = native(lab.command(lab.compile_c("operating/programs.c", &["-lOpenCL"])));
    app.args(["k.cl", "probe"]);
    app.env("MESA_DISK_CACHE_MULTI_FILE", "1");
    let state = || lab.clstash("ls --json").run().text("state");
    app.env("OPENCL_LAYERS", support::layer()).run();
    assert_eq!(state(), "unfinished");

    // As a package installs them.
    let layer = lab.path("lib/clstash/libclstash_layer.so");
    lab.write(&layer, fs::read(support::layer()).unwrap());
    fs::create_dir(lab.path("bin")).unwrap();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_clstash"), lab.path("bin/clstash")).unwrap();
    app.env("OPENCL_LAYERS", layer).run();
    support::wait_until("a worker has finished it", || state() == "finished");
    lab.empty_driver_cache();
    assert_eq!(app.run().stdout, "8 ");
    assert_nothing_compiled(&lab);
}
