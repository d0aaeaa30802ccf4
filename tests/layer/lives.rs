//! However an app lives and ends, its next run hits, with nothing left to compile.

use crate::runs::{counts, lab_with_probe, live};
use crate::support::{Finish, Lab, Runtime};

const THREADS: &str = "references = 1\nvalue_of(program) = 7\n";

/// Checks that the one entry is finished, and on PoCL that it has the code of the app's launch.
#[track_caller]
fn assert_finished(lab: &Lab) {
    let entry = lab.clstash("ls --json").run().json();
    assert_eq!(entry["state"], "finished", "{entry}");
    if entry["platform"] == "Portable Computing Language" {
        assert!(entry["shapes"].to_string().contains("8x1x1"), "{entry}");
    }
}

#[test]
fn every_way_of_ending_leaves_a_finished_entry() {
    for scenario in ["quits", "crashes", "lingers", "hurries", "forks"] {
        let lab = lab_with_probe(Runtime::Chosen);
        let start = |wanted| {
            let run = live(&lab, "", scenario).attempt();
            assert!(run.stdout.ends_with(") = 7\n"), "{scenario}: {run:#?}");
            assert_eq!(run.code, (scenario != "crashes").then_some(0), "{run:#?}");
            assert_eq!(counts(&run), wanted, "{scenario}");
            // Rusticl's code takes a worker, which `run` does not start for an app that was killed.
            if scenario == "crashes" && Runtime::Chosen.is_rusticl() {
                lab.clstash("finish").run();
            }
            assert_finished(&lab);
            lab.empty_driver_cache();
        };
        start([0, 1, 0]);
        start([1, 0, 0]);
    }
}

#[test]
fn threads_build_ask_and_release_at_once() {
    for runtime in Runtime::each() {
        let lab = lab_with_probe(runtime);
        let cold = live(&lab, "", "threads").run();
        assert_eq!((cold.stdout.as_str(), counts(&cold)), (THREADS, [6, 3, 0]));
        let warm = live(&lab, "", "threads").run();
        assert_eq!((warm.stdout.as_str(), counts(&warm)), (THREADS, [9, 0, 0]));
    }
}
