//! Code from a header that changed under the compiler is never stored.

use std::process::Command;

use crate::support::{Finish, Lab, Runtime, either};
use crate::{define, kernel, misses_then_hits};

const APP: &str = "k.cl --as-text";
/// Commands for the system's shell.
const EDIT: &str = either("echo '#define VALUE 2' > x.h", ">x.h echo #define VALUE 2");
const UNDO: &str = either("echo '#define VALUE 1' > x.h", ">x.h echo #define VALUE 1");
const WIPE: &str = either("rm -r \"$CLSTASH_DIR\"", "rmdir /s /q \"%CLSTASH_DIR%\"");

fn lab(runtime: Runtime) -> Lab {
    let lab = Lab::new(runtime);
    lab.write("k.cl", kernel("#include \"x.h\""));
    lab.write("x.h", define(1));
    lab
}

/// The app, with shell commands run just before and after the driver's nth build.
fn meddled(lab: &Lab, nth: &str, before: &str, after: &str) -> Command {
    let layer = lab.compile_c("invalidation/meddle.c", &["-shared", "-fPIC"]);
    let mut app = lab.app(APP);
    app.env("OPENCL_LAYERS", layer).env("MEDDLE_IN", nth);
    app.env("MEDDLE_BEFORE", before).env("MEDDLE_AFTER", after);
    app
}

/// Puts `command` on a PoCL whose binaries come from a second compile, in the `clstash` command.
fn on_unknown_pocl<'a>(lab: &Lab, command: &'a mut Command) -> &'a mut Command {
    let future = lab.compile_c("fake_driver/future_pocl.c", &["-shared", "-fPIC"]);
    let set = command
        .get_envs()
        .find(|(name, _)| *name == "OPENCL_LAYERS");
    let layers = set.and_then(|(_, layer)| layer.map(Into::into)).into_iter();
    command.env(
        "OPENCL_LAYERS",
        std::env::join_paths(layers.chain([future])).unwrap(),
    )
}

#[test]
fn an_edit_during_the_compile_is_not_stored() {
    let lab = lab(Runtime::quick());
    let run = meddled(&lab, "1", EDIT, "exit 0").run();
    run.is("bypass")
        .because("changed during the compile")
        .gives(2);
    assert!(lab.entries().is_empty());
    misses_then_hits(&mut lab.app(APP), 2);
    lab.write("x.h", define(1));
    misses_then_hits(&mut lab.app(APP), 1);
}

/// The driver's cache then holds the other code under the first header's key.
#[test]
fn nor_is_one_that_is_undone_before_the_compile_ends() {
    for runtime in Runtime::each() {
        let lab = lab(runtime);
        meddled(&lab, "1", EDIT, UNDO).run().is("bypass").gives(2);
        assert!(lab.entries().is_empty());
        misses_then_hits(&mut lab.app(APP), 1);
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs PoCL")]
fn nor_is_one_during_the_compile_that_finishes_an_entry() {
    let lab = lab(Runtime::Pocl);
    let app = || on_unknown_pocl(&lab, lab.app(APP).env("CLSTASH_FINISH", "later")).run();
    app().is("miss").gives(1);
    let mut finish = lab.clstash("finish");
    let meddled = meddled(&lab, "1", EDIT, UNDO);
    finish.envs(
        meddled
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    on_unknown_pocl(&lab, &mut finish).attempt();
    app().gives(1);
    on_unknown_pocl(&lab, &mut lab.clstash("finish")).run();
    app().is("hit").gives(1);
}

#[test]
fn deleting_the_cache_under_a_compile_does_not_swap_an_embedded_header() {
    let lab = Lab::new(Runtime::quick());
    lab.write("k.cl", kernel("#include <x.h>"));
    lab.write("embedded/x.h", define(1));
    lab.write("inc/x.h", define(2));
    let mut app = meddled(&lab, "1", WIPE, "exit 0");
    app.args(["--header", "embedded/x.h", "-I", "inc"]);
    app.run().is("miss").gives(1);
    app.env_remove("OPENCL_LAYERS").run().gives(1);
}

/// The command holds the key while its helper finishes the entry from the recipe's copies.
#[test]
#[cfg_attr(windows, ignore = "needs PoCL")]
fn the_command_finishes_what_it_compiled_though_a_header_changes_first() {
    let lab = lab(Runtime::Pocl);
    let layer = lab.compile_c("invalidation/meddle.c", &["-shared", "-fPIC"]);
    let mut build = lab.clstash("build k.cl --json");
    build.env("OPENCL_LAYERS", layer).env("MEDDLE_IN", "1");
    // The second build of all is the worker's.
    let edit = format!("cd \"$HOME/../work\"; mkdir seen || {EDIT}");
    build
        .env("MEDDLE_BEFORE", edit)
        .env("MEDDLE_AFTER", "exit 0");
    let built = on_unknown_pocl(&lab, &mut build).run().is("miss");
    assert_eq!(built.text("state"), "generic-only");
    let app = || on_unknown_pocl(&lab, &mut lab.app("k.cl")).run();
    app().is("miss").gives(2);
    lab.write("x.h", define(1));
    app().is("hit").gives(1);
}
