//! A tree that has moved, and a recipe that is repeated away from its tree.

use std::fs;
use std::process::Command;

use crate::runs::{app, counts, through};
use crate::support::{Finish, Lab, Runtime, probe, switch_driver};

#[test]
fn a_hits_log_names_the_headers_of_this_tree() {
    let lab = Lab::new(Runtime::Pocl);
    lab.write("k.cl", format!("#include <api.h>\n{}", probe("V")));
    for (tree, outcome) in [("first", "miss"), ("the second", "hit")] {
        lab.write(format!("{tree}/api.h"), "#include \"sub/old.h\"\n");
        let header = lab.write(format!("{tree}/sub/old.h"), "#warning old\n#define V 3\n");
        let run = lab
            .app("k.cl -I")
            .arg(lab.path(tree))
            .run()
            .is(outcome)
            .gives(3);
        let log = run.json()["logs"].to_string();
        assert!(log.contains(&format!("{}:1:", header.display())), "{log}");
        assert_eq!(log.contains("/first/"), tree == "first", "{log}");
    }
}

#[test]
fn code_with_debug_info_belongs_to_one_tree() {
    let lab = Lab::new(Runtime::Pocl);
    lab.write("k.cl", format!("#include <api.h>\n{}", probe("3")));
    for (tree, outcome) in [("first", "miss"), ("second", "miss"), ("first", "hit")] {
        lab.write(format!("{tree}/api.h"), "");
        lab.app("k.cl --options -g -I")
            .arg(tree)
            .run()
            .is(outcome)
            .gives(3);
    }
}

/// Builds with options such as darktable's. Its dead branch has a header of the system, which
/// Rusticl would find and PoCL would not.
fn with_quoted_folder(lab: &Lab) -> Command {
    let directives = "#include \"v.h\"\n#ifndef __OPENCL_VERSION__\n#include <errno.h>\n#endif\n";
    lab.write("probe.cl", [directives, &probe("V")].concat());
    lab.write("kernels/v.h", "#include \"w.h\"\n");
    lab.write("kernels/w.h", "#define V 7\n");
    let folder = lab.path("kernels").display().to_string();
    let mut command = through(lab, "--json", app("lives"));
    command.args(["keeps", "../probe.cl", &format!("-w -I\"{folder}\"")]);
    command.current_dir(folder);
    command
}

#[test]
fn a_quoted_folder_is_rebuilt_for_the_key_that_the_app_will_have() {
    use Runtime::{Pocl, Rusticl};
    for (first, second, keeps_tree) in [
        (Pocl, Pocl, true),
        (Pocl, Pocl, false),
        (Pocl, Rusticl, false),
        (Rusticl, Pocl, false),
    ] {
        let lab = Lab::new(first);
        with_quoted_folder(&lab).run();
        if !keeps_tree {
            fs::remove_dir_all(lab.path("kernels")).unwrap();
        }
        let upgraded = |command: &mut Command| {
            switch_driver(command, second)
                .env("POCL_EXTRA_BUILD_FLAGS", "-DNEW")
                .run()
        };
        upgraded(&mut lab.clstash("rebuild --device 0"));
        let run = upgraded(&mut with_quoted_folder(&lab));
        assert_eq!(
            counts(&run),
            [1, 0, 0],
            "{first:?} to {second:?}: {}",
            run.stderr
        );
        assert!(run.stdout.contains(crate::runs::GIVES_SEVEN));
    }
}
