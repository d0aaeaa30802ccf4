//! An app's record travels with its entries, so that a new node knows what to fetch or to compile.

use std::collections::BTreeSet;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use crate::fleet::{Fleet, counts};
use crate::servers::mock::Mock;
use crate::servers::nginx::Nginx;
use crate::servers::objects::Objects;
use crate::support::{Finish, Lab, Run, Runtime, files_under, probe, wait_until};

/// An app with a program for each of `values`, which computes that value plus `BASE`.
fn app(node: &Lab, base: i32, values: &[i32]) -> Command {
    node.write("base.h", format!("#define BASE {base}\n"));
    let mut app = node.app("--each");
    for value in values {
        let kernel = probe(&format!("BASE + {value}"));
        let text = format!("#include \"base.h\"\n{kernel}");
        app.arg(node.write(format!("p{value}.cl"), text));
    }
    app
}

/// How many programs were hits, and what each computed.
fn results(run: Run) -> (usize, Vec<i64>) {
    assert_eq!(run.warnings(), [""; 0]);
    let lines = run.lines();
    let values = lines
        .iter()
        .map(|own| own["values"][0][0].as_i64().unwrap());
    let hits = lines.iter().filter(|own| own["outcome"] == "hit");
    (hits.count(), values.collect())
}

fn store() -> Mock {
    let objects = Objects::default();
    Mock::start(move |request| objects.answer(request))
}

fn records(node: &Lab) -> usize {
    files_under(&node.cache().join("v1/records")).len()
}

#[test]
fn a_new_node_with_no_command_gets_all_its_programs_in_two_round_trips() {
    let (fleet, objects) = (Fleet::new(Runtime::Rusticl), Objects::default());
    let (is_counting, asked) = (Arc::new(AtomicBool::new(false)), AtomicUsize::new(0));
    let flag = is_counting.clone();
    // The record and the first entry are answered only together, and then so are the other five.
    let store = Mock::start(move |request| {
        if flag.load(SeqCst) {
            let due = [2, 7][usize::from(asked.fetch_add(1, SeqCst) >= 2)];
            wait_until("the round trip's requests", || asked.load(SeqCst) >= due);
        }
        objects.answer(request)
    });
    let values = [1, 2, 3, 4, 5, 6];
    let writer = app(&fleet.publisher, 10, &values);
    fleet.writing(&store.url(), writer).run();

    is_counting.store(true, SeqCst);
    let node = fleet.node();
    let mut reader = fleet.reading(&store.url(), app(&node, 10, &values));
    reader.env("CLSTASH_RUN_COMMAND", "no-such-command");
    assert_eq!(results(reader.run()), (6, Vec::from_iter(11..=16)));
}

#[test]
fn a_wrong_prediction_is_never_a_hit() {
    let (fleet, store) = (Fleet::new(Runtime::Rusticl), store());
    let writer = app(&fleet.publisher, 10, &[1, 2, 3]);
    fleet.writing(&store.url(), writer).run();
    let node = fleet.node();
    let mut reader = fleet.reading(&store.url(), app(&node, 20, &[1, 2, 3]));
    assert_eq!(results(reader.run()), (0, vec![21, 22, 23]));
}

#[test]
fn a_node_with_another_driver_compiles_ahead_and_asks_for_nothing_twice() {
    let (fleet, store) = (Fleet::new(Runtime::Pocl), store());
    let writer = app(&fleet.publisher, 10, &[1, 2, 3, 4]);
    fleet.writing(&store.url(), writer).run();

    let (node, before) = (fleet.node(), store.requests().len());
    let mut reader = fleet.reading(&store.url(), app(&node, 10, &[1, 2, 3, 4]));
    // A changed variable of the key stands for another driver. The app stops after its first program.
    reader.env("POCL_RELEASE_UNDER_TEST", "2").arg("--hold");
    reader.env("CLSTASH_RUN_COMMAND", env!("CARGO_BIN_EXE_clstash"));
    reader.env_remove("CLSTASH_JOBS");
    let reader = reader.stdin(Stdio::piped()).stdout(Stdio::piped());
    let reader = reader.spawn().unwrap();
    wait_until("all is compiled", || node.entries().len() == 4);
    let run = Run::from(reader.wait_with_output().unwrap());
    assert_eq!(results(run), (3, vec![11, 12, 13, 14]));

    // The looks that follow a compile ask caches on the way for the latest, and hold up nobody.
    let mut asked = store.requests().split_off(before);
    asked.retain(|own| own.header("cache-control").is_none());
    let objects = BTreeSet::from_iter(asked.iter().map(|own| own.path()));
    assert_eq!([asked.len(), objects.len()], [5, 5]);
}

#[test]
fn records_are_merged_pushed_and_pulled_and_never_become_entries() {
    let (fleet, nginx) = (Fleet::new(Runtime::Rusticl), Nginx::start());
    let (remote, other) = (nginx.url("dav"), fleet.node());
    app(&fleet.publisher, 10, &[1, 2]).run();
    let pushed = fleet.push(&remote).run();
    assert_eq!(pushed.json()["recipes"], 2);
    assert_eq!(counts(pushed), [2, 0, 0]);
    assert_eq!(fleet.push(&remote).run().json()["recipes"], 0);
    fleet.writing(&remote, app(&other, 10, &[1, 3])).run();

    let node = fleet.node();
    let pulled = fleet.reading(&remote, node.clstash("pull --json")).run();
    assert_eq!(pulled.json()["recipes"], 3);
    assert_eq!(counts(pulled), [3, 0, 0]);
    assert_eq!([node.entries().len(), records(&node)], [3, 1]);
}

#[test]
fn a_strangers_record_is_not_taken() {
    let (fleet, stranger) = (Fleet::new(Runtime::Rusticl), Fleet::new(Runtime::Rusticl));
    let (store, node) = (store(), fleet.node());
    let writer = app(&stranger.publisher, 10, &[1, 2, 3]);
    stranger.writing(&store.url(), writer).run();
    let mut reader = fleet.reading(&store.url(), app(&node, 10, &[1]));
    reader.run().is("miss").gives(11);
    let export = node.clstash("export --recipes-only recipes --json").run();
    assert_eq!(export.json()["recipes"], 1);
}

#[test]
fn an_app_with_few_addresses_to_spare_fetches_one_entry_at_a_time() {
    use std::os::unix::process::CommandExt;

    use rustix::process::{Resource, Rlimit, setrlimit};

    let (fleet, store) = (Fleet::new(Runtime::Pocl), store());
    let values = [1, 2, 3];
    let writer = app(&fleet.publisher, 10, &values);
    fleet.writing(&store.url(), writer).run();
    let (node, before) = (fleet.node(), store.requests().len());
    let mut reader = fleet.reading(&store.url(), app(&node, 10, &values));
    let current = Some(2_000_000_000);
    let limit = Rlimit {
        current,
        maximum: current,
    };
    // SAFETY: the child only makes one system call.
    unsafe { reader.pre_exec(move || Ok(setrlimit(Resource::As, limit)?)) };
    reader.env("POCL_MAX_PTHREAD_COUNT", "1");
    assert_eq!(results(reader.run()), (3, vec![11, 12, 13]));
    assert_eq!(store.requests().len() - before, 3);
}
