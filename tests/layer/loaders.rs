//! Apps that open the loader themselves, loaders without layers, and two loaders in one process.

use std::path::{Path, PathBuf};

use crate::runs::{GIVES_SEVEN, Runs, app, counts, lab_with_probe, live, through};
use crate::support::{Finish, Lab, Runtime, layer};

/// `lives.c`, linked to `library` and told by `DT_RPATH` where that is if `is_fixed`.
fn linked_to(lab: &Lab, library: &Path, is_fixed: bool) -> PathBuf {
    let rpath = format!(
        "-Wl,--disable-new-dtags,-rpath,{}",
        library.parent().unwrap().display()
    );
    let flags = ["-pthread", library.to_str().unwrap(), &rpath];
    lab.compile_c("layer/apps/lives.c", &flags[..2 + usize::from(is_fixed)])
}

/// An app that only opens its loader. Optimising drops the helpers that would link one.
fn unlinked(lab: &Lab, name: &str) -> PathBuf {
    lab.compile_c(&format!("layer/apps/{name}.c"), &["-O1", "-ldl"])
}

#[test]
fn an_app_may_close_the_loader_and_open_it_again() {
    let lab = Lab::new(Runtime::Pocl);
    let runs = Runs::of(&lab, unlinked(&lab, "opener"), |app| {
        app.args(["libOpenCL.so", "0"])
    });
    runs.agree().print("Portable").count([2, 0, 0]);
}

#[test]
fn a_loader_without_layers_is_forwarded_to_under_both_its_names() {
    for name in ["libOpenCL.so.1", "libOpenCL.so"] {
        let lab = Lab::new(Runtime::Rusticl);
        let toolkit = lab.loader_without_layers();
        let runs = Runs::of(&lab, unlinked(&lab, "opener"), |app| {
            app.args([name, "0"]).env("LD_LIBRARY_PATH", &toolkit)
        });
        runs.agree().print("rusticl\nrusticl\n").count([2, 0, 0]);
    }
}

#[test]
fn an_app_that_links_such_a_loader_gets_the_drivers_answers_and_the_layers_entries() {
    let lab = Lab::new(Runtime::Chosen);
    let toolkit = lab.loader_without_layers();
    let runs = Runs::of(&lab, app("answers"), |app| {
        app.arg("whole").env("LD_LIBRARY_PATH", &toolkit)
    });
    let runs = runs.agree().print("value_of(program) = 5").count([1, 0, 0]);
    assert!(!runs.warm.stderr.contains("libOpenCL"), "{:#?}", runs.warm);
    let layered = through(&lab, "--json", app("answers")).arg("whole").run();
    assert_eq!(counts(&layered), [1, 0, 0]);
}

#[test]
fn the_forwarder_outranks_an_apps_own_search_path() {
    let lab = lab_with_probe(Runtime::Rusticl);
    let app = linked_to(
        &lab,
        &lab.loader_without_layers().join("libOpenCL.so"),
        true,
    );
    let runs = Runs::of(&lab, app, |app| app.args(["keeps", "probe.cl"]));
    runs.agree().print(GIVES_SEVEN).count([1, 0, 0]);
}

#[test]
fn a_linker_under_run_passes_over_the_forwarder() {
    let lab = Lab::new(Runtime::Rusticl);
    lab.write("main.c", "int main(void) {}");
    through(&lab, "", "cc")
        .args(["main.c", "-Wl,--no-as-needed", "-lclblast"])
        .env("LD_LIBRARY_PATH", lab.loader_without_layers())
        .run();
    assert!(lab.path("a.out").exists());
}

#[test]
fn a_run_inside_a_run_keeps_the_forwarder_and_counts_once() {
    let lab = lab_with_probe(Runtime::Rusticl);
    let run = through(&lab, "--quiet", env!("CARGO_BIN_EXE_clstash"))
        .args(["run", "--"])
        .arg(app("lives"))
        .args(["keeps", "probe.cl"])
        .env("LD_LIBRARY_PATH", lab.loader_without_layers())
        .run();
    assert_eq!(run.stdout, GIVES_SEVEN);
    assert!(
        run.stderr.contains("0 hits, 1 miss, 0 bypasses"),
        "{run:#?}"
    );
}

#[test]
fn a_driver_in_the_loaders_place_is_cached_under_its_own_name_too() {
    let lab = lab_with_probe(Runtime::Rusticl);
    let linked = linked_to(&lab, &lab.driver_as_loader(), false);
    let board = lab.path("board");
    let runs = Runs::of(&lab, linked, |app| {
        app.args(["keeps", "probe.cl"])
            .env("LD_LIBRARY_PATH", &board)
    });
    runs.agree().print(GIVES_SEVEN).count([1, 0, 0]);
    let runs = Runs::of(&lab, unlinked(&lab, "opener"), |app| {
        app.args(["libOpenCL.so", "0"])
            .env("LD_LIBRARY_PATH", &board)
    });
    runs.agree().print("Oclgrind").count([2, 0, 0]);
    // The key has the driver's library in it, and not the forwarder.
    let mut command = lab.clstash("build --json probe.cl");
    command.env("LD_LIBRARY_PATH", &board).run().is("hit");
}

#[test]
fn a_second_loader_that_is_only_handed_handles_is_cached() {
    for (moment, has_layers) in [("first", true), ("later", true), ("last", false)] {
        let lab = Lab::new(Runtime::Rusticl);
        let private = lab.private_loader();
        let system = (!has_layers).then(|| ("LD_LIBRARY_PATH", lab.loader_without_layers()));
        let runs = Runs::of(&lab, unlinked(&lab, "two_loaders"), |app| {
            app.arg(&private).arg(moment).envs(system.clone())
        });
        let runs = runs.agree().print("value = 7").count([1, 0, 0]);
        assert!(runs.warm.warnings().is_empty(), "{:#?}", runs.warm);
    }
}

#[test]
fn a_second_loader_that_cannot_be_reached_is_named() {
    let lab = Lab::new(Runtime::Rusticl);
    let (private, toolkit) = (lab.private_loader(), lab.loader_without_layers());
    // The script's choice of loader comes after `run` has made its own.
    let script = format!("LD_LIBRARY_PATH={} exec \"$@\"", toolkit.display());
    for (script, moment, why) in [
        ("exec \"$@\"", "last", "it was loaded after"),
        (&script, "first", "it has no layers"),
    ] {
        let run = through(&lab, "", "sh")
            .args(["-c", script, "sh"])
            .args([
                unlinked(&lab, "two_loaders"),
                private.clone(),
                moment.into(),
            ])
            .run();
        assert_eq!(run.stdout, "value = 7\n");
        let summary = run.stderr.lines().last().unwrap();
        let is_named = ["0 misses", "libOpenCL.so.1", why]
            .iter()
            .all(|words| summary.contains(words));
        assert!(is_named, "{run:#?}");
    }
}

#[test]
fn preloaded_by_hand_the_layer_changes_nothing() {
    let lab = lab_with_probe(Runtime::Rusticl);
    let run = live(&lab, "", "keeps").env("LD_PRELOAD", layer()).run();
    assert_eq!(
        (run.stdout.as_str(), counts(&run)),
        (GIVES_SEVEN, [0, 1, 0])
    );
}
