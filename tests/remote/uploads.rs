//! Uploads arrive: from a distance, after an outage, and without holding up the app.

use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use clstash::Cache;

use crate::fleet::{Fleet, assert_reports, by_default, counts};
use crate::servers::distance::Distance;
use crate::servers::mock::{Mock, reply};
use crate::servers::nginx::Nginx;
use crate::servers::objects::Objects;
use crate::support::{Finish, Lab, Runtime, in_process, probe, wait_until};

fn unsent(fleet: &Fleet, remote: &str, node: &Lab) -> u64 {
    let stats = fleet.reading(remote, node.clstash("stats --json")).run();
    stats.json()["unsent"].as_u64().unwrap()
}

fn entries_on(fleet: &Fleet, remote: &str) -> usize {
    let node = fleet.node();
    fleet.reading(remote, node.clstash("pull")).attempt();
    node.entries().len()
}

/// A store that answers 503 until its flag is set.
fn store_that_is_down() -> (Mock, Arc<AtomicBool>) {
    let (objects, is_up) = (Objects::default(), Arc::new(AtomicBool::new(false)));
    let flag = is_up.clone();
    let store = Mock::start(move |request| match flag.load(SeqCst) {
        true => objects.answer(request),
        false => reply(503, &[], ""),
    });
    (store, is_up)
}

/// Runs an app of `count` programs, checks what each computes, and gives how many were hits.
fn hits_of_many(node: &Lab, count: i32, set_up: impl Fn(Command) -> Command) -> usize {
    let mut app = node.app("--each");
    for value in 0..count {
        app.arg(node.write(format!("p{value}.cl"), probe(&value.to_string())));
    }
    let run = by_default(set_up(app)).run();
    assert_eq!(run.warnings(), [""; 0]);
    let lines = run.lines();
    let values = lines
        .iter()
        .map(|line| line["values"][0][0].as_i64().unwrap());
    assert!(values.eq(0..count.into()), "{run:?}");
    lines.iter().filter(|line| line["outcome"] == "hit").count()
}

#[test]
fn with_default_settings_thirty_programs_cross_a_distance_and_all_hit() {
    let (fleet, nginx) = (Fleet::new(Runtime::Rusticl), Nginx::start_with_tls());
    let distance = Distance::to(&nginx.url("dav"), Duration::from_millis(120));
    let remote = distance.url(&nginx.url("dav"));
    let trusting = |mut app: Command| {
        app.env("SSL_CERT_FILE", nginx.authority());
        app
    };
    let writing = |app| fleet.writing(&remote, trusting(app));
    assert_eq!(hits_of_many(&fleet.publisher, 30, writing), 0);
    assert_eq!(unsent(&fleet, &remote, &fleet.publisher), 0);

    nginx.take_requests();
    let reading = |app| fleet.reading(&remote, trusting(app));
    assert_eq!(hits_of_many(&fleet.node(), 30, reading), 30);
    // Each object is read once, and is in the index: the entries, and the app's record.
    let requests = nginx.take_requests();
    let found = requests.iter().filter(|own| own.contains(" 200 "));
    assert_eq!(found.count(), 31);
    let index = std::fs::read_to_string(nginx.objects().join("v1-index")).unwrap();
    assert_eq!(index.lines().count(), 31);
}

#[test]
fn requests_that_fail_now_and_then_lose_nothing() {
    let (fleet, objects, asked) = (
        Fleet::new(Runtime::Rusticl),
        Objects::default(),
        Mutex::new(Vec::new()),
    );
    // The first read and the first write of each object meet a 503, and the second read a hang-up.
    let store = Mock::start(move |request| {
        let (mut asked, this) = (
            asked.lock().unwrap(),
            [request.method(), request.path()].concat(),
        );
        asked.push(this.clone());
        match asked.iter().filter(|earlier| **earlier == this).count() {
            1 => reply(503, &[], ""),
            2 if request.method() == "GET" => Vec::new(),
            _ => objects.answer(request),
        }
    });
    let remote = store.url();
    assert_eq!(
        hits_of_many(&fleet.publisher, 4, |app| fleet.writing(&remote, app)),
        0
    );
    assert_eq!(
        hits_of_many(&fleet.node(), 4, |app| fleet.reading(&remote, app)),
        4
    );
}

#[test]
fn what_an_outage_left_unsent_is_shown_and_goes_with_the_next_process() {
    let (fleet, (store, is_up)) = (Fleet::new(Runtime::Rusticl), store_that_is_down());
    let (remote, node) = (store.url(), fleet.node());
    let run = by_default(fleet.writing(&remote, node.app("1.cl 2.cl --each"))).run();
    assert!(
        run.warnings().concat().contains("`clstash push`"),
        "{run:?}"
    );
    assert_eq!(unsent(&fleet, &remote, &node), 2);
    assert_eq!(unsent(&fleet, &format!("{remote}/other"), &node), 0);
    let stats = fleet.reading(&remote, node.clstash("stats")).run().stdout;
    assert!(stats.contains("2 waiting"), "{stats}");
    let doctor = fleet
        .reading(&remote, node.clstash("doctor --json"))
        .attempt();
    assert_reports(&doctor, "warning", &["wait to be uploaded: 2"]);

    is_up.store(true, SeqCst);
    fleet.writing(&remote, node.app("3.cl")).run().gives(3);
    assert_eq!(unsent(&fleet, &remote, &node), 0);
    assert_eq!(entries_on(&fleet, &remote), 3);
}

#[test]
fn a_running_app_sends_once_an_outage_is_over() {
    let (fleet, (store, is_up)) = (Fleet::new(Runtime::Rusticl), store_that_is_down());
    let mut app = fleet.writing(&store.url(), fleet.publisher.app("1.cl --hold"));
    let app = app.stdin(Stdio::piped()).stdout(Stdio::null());
    let mut app = app.stderr(Stdio::piped()).spawn().unwrap();
    let warnings = std::io::BufReader::new(app.stderr.take().unwrap());
    let mut warnings = std::io::BufRead::lines(warnings);
    assert!(warnings.any(|line| line.unwrap().contains("was not uploaded")));
    is_up.store(true, SeqCst);
    wait_until("the upload", || entries_on(&fleet, &store.url()) == 1);
    assert!(app.wait().unwrap().success());
}

#[test]
fn a_remote_that_is_too_slow_for_the_builds_still_gets_the_uploads() {
    let (fleet, nginx) = (Fleet::new(Runtime::Rusticl), Nginx::start());
    let distance = Distance::to(&nginx.url("dav"), Duration::from_millis(120));
    let app = fleet.publisher.app("1.cl --hold");
    let mut app = fleet.writing(&distance.url(&nginx.url("dav")), app);
    let app = app
        .env("CLSTASH_REMOTE_TIMEOUT", "50ms")
        .stdin(Stdio::piped());
    let mut app = app
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the upload", || entries_on(&fleet, &nginx.url("dav")) == 1);
    assert!(app.wait().unwrap().success());
}

#[test]
fn dropping_a_program_waits_for_no_upload() {
    in_process(&[Runtime::Rusticl], |context| {
        let (fleet, objects) = (Fleet::new(Runtime::Rusticl), Objects::default());
        let is_dropped = Arc::new(AtomicBool::new(false));
        let flag = is_dropped.clone();
        let store = Mock::start(move |request| {
            wait_until("the drop", || {
                request.method() != "PUT" || flag.load(SeqCst)
            });
            objects.answer(request)
        });
        let cache = Cache::builder()
            .remote(store.url())
            .remote_timeout(Duration::from_secs(60))
            .trust(&fleet.public_key)
            .signing_key(fleet.signing_key())
            .build();
        drop(cache.program(context).source(probe("1")).build().unwrap());
        assert_eq!(cache.unsent_entries(), 1);
        is_dropped.store(true, SeqCst);
        wait_until("the upload", || cache.unsent_entries() == 0);
        assert_eq!(entries_on(&fleet, &store.url()), 1);
    });
}

#[test]
fn with_finishing_put_off_nothing_is_uploaded_until_it_is_asked_for() {
    let (fleet, nginx) = (Fleet::new(Runtime::Rusticl), Nginx::start());
    let (remote, node) = (nginx.url("dav"), fleet.node());
    let later = |args| {
        let mut app = fleet.writing(&remote, node.app(args));
        app.env("CLSTASH_FINISH", "later").run()
    };
    later("1.cl").is("miss").gives(1);
    later("1.cl").is("hit").gives(1);
    assert_eq!(
        [
            entries_on(&fleet, &remote) as u64,
            unsent(&fleet, &remote, &node)
        ],
        [0, 1]
    );
    later("1.cl --finish").gives(1);
    assert_eq!(
        [
            entries_on(&fleet, &remote) as u64,
            unsent(&fleet, &remote, &node)
        ],
        [1, 0]
    );

    later("2.cl").gives(2);
    let push = fleet.writing(&remote, node.clstash("push --json")).run();
    assert_eq!(
        (counts(push), unsent(&fleet, &remote, &node)),
        ([1, 1, 0], 0)
    );
}
