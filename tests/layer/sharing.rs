//! The layer, the library and the command share their entries.

use crate::runs::{GIVES_SEVEN, counts, lab_with_probe, live, through};
use crate::support::{Finish, Runtime};

#[test]
fn the_library_and_the_command_hit_what_the_layer_cached() {
    let lab = lab_with_probe(Runtime::Chosen);
    assert_eq!(
        counts(&live(&lab, "", "keeps").arg("-DA=1").run()),
        [0, 1, 0]
    );
    lab.app("probe.cl --options -DA=1").run().is("hit").gives(7);
    lab.clstash("build --json probe.cl -D A=1").run().is("hit");
    assert_eq!(lab.entries().len(), 1);
}

#[test]
fn the_layer_hits_what_the_library_and_the_command_cached() {
    let lab = lab_with_probe(Runtime::quick());
    lab.app("probe.cl --options -DA=1").run().is("miss");
    lab.clstash("build --json probe.cl -D A=2").run().is("miss");
    for options in ["-DA=1", "-DA=2"] {
        let run = live(&lab, "", "keeps").arg(options).run();
        assert_eq!(
            (run.stdout.as_str(), counts(&run)),
            (GIVES_SEVEN, [1, 0, 0])
        );
    }
}

#[test]
fn an_edited_header_misses() {
    let lab = lab_with_probe(Runtime::quick());
    lab.write(
        "probe.cl",
        format!("#include \"value.h\"\n{}", crate::support::probe("VALUE")),
    );
    for (value, wanted) in [(1, [0, 1, 0]), (2, [0, 1, 0]), (1, [1, 0, 0])] {
        lab.write("headers/value.h", format!("#define VALUE {value}\n"));
        let run = live(&lab, "", "keeps").arg("-Iheaders").run();
        assert_eq!(run.stdout, format!("value_of(program) = {value}\n"));
        assert_eq!(counts(&run), wanted);
    }
}

#[test]
fn an_app_that_uses_the_library_is_cached_once_and_finished() {
    let lab = lab_with_probe(Runtime::Pocl);
    let mut app = through(&lab, "--json", env!("CARGO_BIN_EXE_clstash-test-app"));
    app.args(["probe.cl", "--never-drop"]);
    assert_eq!(counts(&app.run().is("miss").gives(7)), [0, 1, 0]);
    let second = app.run().is("hit").gives(7);
    assert_eq!(second.text("state"), "finished");
    assert_eq!(counts(&second), [1, 0, 0]);
    assert_eq!(lab.entries().len(), 1);
}
