//! Libraries, descriptors, signals, stacks, folders and variables are the app's.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use crate::HOST;
use crate::fake_driver::{Faulty, Start, count_calls, wait_until};
use crate::runs::{GIVES_SEVEN, Runs, lab_with_probe};
use crate::support::{Finish, Lab, Runtime, layer, probe};

#[track_caller]
fn play(lab: &Lab, scenario: &str) -> Runs {
    Runs::of(lab, &*HOST, |app| app.args([scenario, "probe.cl"])).agree()
}

fn by_hand(lab: &Lab, scenario: &str) -> Command {
    let mut app = lab.command(&*HOST);
    app.args([scenario, "probe.cl"]);
    app.env("OPENCL_LAYERS", layer());
    app
}

/// Puts the fake driver between the layer and the real one.
fn beneath_the_layer<'a>(lab: &Lab, app: &'a mut Command) -> &'a mut Command {
    let mut variables = app.watched(lab).get_envs();
    let (_, fake) = variables
        .find(|(name, _)| *name == "OPENCL_LAYERS")
        .unwrap();
    let layers = std::env::join_paths([fake.unwrap(), layer().as_os_str()]).unwrap();
    app.env("OPENCL_LAYERS", layers)
}

#[test]
fn other_threads_close_libraries_during_the_first_build() {
    let lab = lab_with_probe(Runtime::Rusticl);
    let plugin = lab.compile_c("support/spy.c", &["-shared", "-fPIC"]);
    let copy = |name| lab.write(name, std::fs::read(&plugin).unwrap());
    let plugins = ["a.so", "b.so", "c.so"].map(copy);
    for _ in 0..8 {
        let run = by_hand(&lab, "plugins").args(&plugins).run();
        assert_eq!(run.stdout, GIVES_SEVEN);
    }
}

#[test]
fn descriptors_are_closed_and_reused_between_builds() {
    for runtime in Runtime::each() {
        let lab = lab_with_probe(runtime);
        // Mesa would use its own closed descriptors.
        let runs = Runs::of(&lab, &*HOST, |app| {
            app.args(["descriptors", "probe.cl"])
                .env("MESA_SHADER_CACHE_DISABLE", "true")
        });
        runs.agree().print("untouched = 32").count([2, 0, 0]);
    }
}

#[test]
fn descriptors_are_closed_and_reused_during_a_build() {
    let lab = lab_with_probe(Runtime::Pocl);
    let (input, mut go) = std::io::pipe().unwrap();
    let mut app = by_hand(&lab, "descriptors-meanwhile");
    beneath_the_layer(&lab, &mut app).stdin(input);
    let app = app.env("FAKE_GATE", lab.write("gate", "")).start();
    wait_until("it compiles", || count_calls(&lab, "build-source") == 1);
    writeln!(go).unwrap();
    let printed = app.succeed().stdout;
    assert_eq!(printed, format!("{GIVES_SEVEN}untouched = 32\n"));
}

/// A remote that has nothing, and keeps each connection open.
fn empty_remote() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}/", listener.local_addr().unwrap());
    let serve = |stream: TcpStream| {
        let lines = BufReader::new(&stream).lines().map_while(Result::ok);
        for _ in lines.filter(String::is_empty) {
            let _ = (&stream).write_all(b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n");
        }
    };
    let accept = move |stream: TcpStream| drop(std::thread::spawn(move || serve(stream)));
    std::thread::spawn(move || listener.incoming().flatten().for_each(accept));
    address
}

#[test]
fn an_idle_connection_is_closed_and_its_descriptor_reused() {
    let lab = lab_with_probe(Runtime::Rusticl);
    let run = by_hand(&lab, "descriptors")
        .env("CLSTASH_REMOTE", empty_remote())
        .env("CLSTASH_TRUST", "any")
        .env("MESA_SHADER_CACHE_DISABLE", "true")
        .run();
    assert!(run.stdout.ends_with("untouched = 32\n"), "{run:#?}");
    assert!(run.warnings().is_empty(), "{run:#?}");
}

#[test]
fn descriptors_are_closed_and_reused_while_code_is_collected() {
    let lab = lab_with_probe(Runtime::Pocl);
    let run = by_hand(&lab, "descriptors-always")
        .arg(lab.cache().join("v1/entries"))
        .run();
    assert_eq!(run.stdout, format!("{GIVES_SEVEN}disturbed = 0\n"));
    assert!(run.warnings().is_empty(), "{run:#?}");
}

#[test]
fn our_thread_takes_no_signal_and_survives_forks() {
    let lab = lab_with_probe(Runtime::Pocl);
    let run = by_hand(&lab, "threads").run();
    assert_eq!(
        run.stdout,
        format!("{GIVES_SEVEN}ours > 0 = 1\ntaking = 0\n")
    );
    let run = by_hand(&lab, "forks").run();
    assert_eq!(run.stdout, format!("{GIVES_SEVEN}wait(&status) = -1\n"));
}

#[test]
fn a_child_can_list_its_libraries_whatever_call_the_fork_fell_in() {
    let lab = lab_with_probe(Runtime::Pocl);
    let run = by_hand(&lab, "forks-beside-buffers").run();
    assert_eq!(run.stdout, "status = 0\n");
}

#[test]
fn a_hit_and_its_release_wait_for_no_other_process() {
    let lab = lab_with_probe(Runtime::Pocl);
    by_hand(&lab, "unlaunched").run();
    let (gate, mut holder) = (lab.write("gate", ""), by_hand(&lab, "plain"));
    beneath_the_layer(&lab, &mut holder).env("FAKE_GATE", &gate);
    let mut holder = holder.env("CLSTASH_MODE", "refresh").start();
    wait_until("it compiles", || count_calls(&lab, "build-source") == 1);
    assert_eq!(by_hand(&lab, "plain").start().succeed().stdout, GIVES_SEVEN);
    assert!(!holder.has_ended());
    let entry = lab.clstash("ls --json").run().json();
    assert!(entry["shapes"].to_string().contains("8x1x1"), "{entry}");
    std::fs::remove_file(gate).unwrap();
    assert_eq!(holder.succeed().stdout, GIVES_SEVEN);
}

#[test]
fn standard_error_has_no_reader() {
    let lab = lab_with_probe(Runtime::Rusticl);
    for (scenario, printed) in [
        ("no-reader", "SIGPIPE) = 0"),
        ("held-signal", "SIGPIPE) = 1"),
    ] {
        let runs = Runs::of(&lab, &*HOST, |app| {
            app.args([scenario, "probe.cl"]).env("CLSTASH_LOG", "info")
        });
        runs.agree().print(printed);
    }
}

#[test]
fn files_may_hardly_grow() {
    let lab = lab_with_probe(Runtime::Rusticl);
    let runs = Runs::of(&lab, &*HOST, |app| {
        app.args(["small-files", "probe.cl"])
            .env("CLSTASH_LOG", "info")
    });
    let runs = runs.agree().print(&"status_of(program) = 0\n".repeat(20));
    assert!(
        runs.warm.stderr.contains("were not counted"),
        "{:#?}",
        runs.warm
    );
}

#[test]
fn deep_macros_and_includes_fit_a_small_stack() {
    let lab = Lab::new(Runtime::Pocl);
    for n in 0..150 {
        lab.write(format!("{n}.h"), format!("#include \"{}.h\"\n", n + 1));
    }
    lab.write("150.h", "#define VALUE 7\n");
    // The driver skips this branch, and would itself need a larger stack for it.
    let nested = format!("{}\"0.h\"{}", "ID(".repeat(190), ")".repeat(190));
    let skipped = format!("#define ID(x) x\n#if 0\n#include {nested}\n#endif\n");
    lab.write("probe.cl", skipped + &probe("7"));
    let runs = Runs::of(&lab, &*HOST, |app| {
        app.args(["small-stack", "probe.cl", "128"])
    });
    runs.agree().print(GIVES_SEVEN).count([1, 0, 0]);
}

#[test]
fn the_working_folder_is_changed_and_deleted() {
    let lab = Lab::new(Runtime::Rusticl);
    lab.write("headers/v.h", "#define VALUE 7\n");
    lab.write("probe.cl", format!("#include <v.h>\n{}", probe("VALUE")));
    play(&lab, "moves").print(") = 8").count([2, 0, 0]);
}

#[test]
fn the_environment_is_cleared_and_holds_oddities() {
    let lab = lab_with_probe(Runtime::Pocl);
    let runs = play(&lab, "edits-environment");
    runs.print(&GIVES_SEVEN.repeat(2)).count([2, 0, 0]);
}
