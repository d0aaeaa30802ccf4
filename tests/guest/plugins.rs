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
fn the_loader_is_closed_while_a_program_is_still_watched() {
    let lab = Lab::new(Runtime::Pocl);
    let [host, plugin] = host_and_plugin(&lab);
    let mut app = lab.command(host);
    app.arg(plugin).args(["use", "leak_a_kernel"]);
    app.env("OPENCL_LAYERS", layer());
    assert_eq!(app.env("POCL_KERNEL_CACHE", "0").run().stdout, GIVES_SEVEN);
    let entry = lab.clstash("ls --json").run().json();
    assert!(entry["shapes"].to_string().contains("8x1x1"), "{entry}");
}
