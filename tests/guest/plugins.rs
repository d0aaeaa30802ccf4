//! OpenCL comes and goes with a plugin, which uses it while it is being loaded and closed.

use crate::runs::{GIVES_SEVEN, Runs};
use crate::support::{Finish, Lab, Runtime, layer};

fn host_and_plugin(lab: &Lab) -> [std::path::PathBuf; 2] {
    [
        lab.compile_c("guest/plugin_host.c", &["-ldl"]),
        lab.compile_c("guest/plugin.c", &["-shared", "-fPIC", "-lOpenCL"]),
    ]
}

#[test]
fn a_plugin_builds_while_it_is_loaded_and_releases_while_it_is_closed() {
    let lab = Lab::new(Runtime::Chosen);
    let [host, plugin] = host_and_plugin(&lab);
    let runs = Runs::of(&lab, host, |app| app.arg(&plugin).arg("use"));
    runs.agree().print(GIVES_SEVEN).count([1, 0, 0]);
}

#[test]
fn a_plugin_ends_the_process_while_it_is_loaded() {
    let lab = Lab::new(Runtime::Pocl);
    let [host, plugin] = host_and_plugin(&lab);
    let mut app = lab.command(host);
    app.arg(plugin).env("OPENCL_LAYERS", layer());
    assert_eq!(app.env("GIVES_UP", "1").attempt().code, Some(7));
}

#[test]
fn the_loader_is_closed_while_a_program_is_still_watched() {
    for has_layer_below in [false, true] {
        let lab = Lab::new(Runtime::Pocl);
        let [host, plugin] = host_and_plugin(&lab);
        let below = has_layer_below.then(|| lab.compile_c("support/spy.c", &["-shared", "-fPIC"]));
        let layers = std::env::join_paths(below.into_iter().chain([layer()])).unwrap();
        let mut app = lab.command(host);
        app.env("OPENCL_LAYERS", layers).env("SPY_LOG", "spy.log");
        // Only a hit is watched, since a worker makes the entry for a constructor's miss.
        app.env("CLSTASH_RUN_COMMAND", env!("CARGO_BIN_EXE_clstash"));
        app.arg(plugin).env("POCL_KERNEL_CACHE", "0").run();
        lab.clstash("finish").run();
        app.args(["use", "leak_a_kernel"]).env("LD_DEBUG", "files");
        let run = app.run();
        assert_eq!(run.stdout, GIVES_SEVEN);
        let closed = run.stderr.lines().filter(|l| l.contains("destroying link"));
        let closed = String::from_iter(closed);
        assert!(
            closed.contains("plugin") && !closed.contains("libOpenCL"),
            "{closed}"
        );
        let entry = lab.clstash("ls --json").run().json();
        assert!(entry["shapes"].to_string().contains("8x1x1"), "{entry}");
    }
}

#[test]
fn a_plugin_and_another_thread_build_one_source() {
    let lab = Lab::new(Runtime::Pocl);
    let host = lab.compile_c(
        "guest/busy_host.c",
        &["-rdynamic", "-pthread", "-lOpenCL", "-ldl"],
    );
    let plugin = lab.compile_c("guest/busy_plugin.c", &["-shared", "-fPIC"]);
    let beneath = lab.compile_c("guest/busy_layer.c", &["-shared", "-fPIC"]);
    let mut app = lab.command(host);
    app.env(
        "OPENCL_LAYERS",
        std::env::join_paths([beneath, layer()]).unwrap(),
    );
    app.env("CLSTASH_RUN_COMMAND", env!("CARGO_BIN_EXE_clstash"));
    app.arg(plugin).env("CLSTASH_LOG", "info");
    for outcome in [": miss", ": hit"] {
        let run = app.run();
        assert_eq!((run.stdout.as_str(), run.warnings()), ("7 7\n", vec![]));
        assert_eq!(run.stderr.matches(outcome).count(), 2, "{}", run.stderr);
        lab.empty_driver_cache();
    }
}
