//! A remote that misbehaves costs a process one deadline, and fails no build.

use std::io::{Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use crate::fleet::{Fleet, by_default, counts, fails};
use crate::servers::faulty::{Fault, faulty};
use crate::servers::mock::{Mock, Request, reply};
use crate::servers::nginx::Nginx;
use crate::servers::objects::Objects;
use crate::support::{self, Finish, Runtime, in_process, wait_until};
use clstash::{Cache, OutcomeKind};

/// How many requests came from builds. The upload queue's ask caches on the way for the latest.
fn asked_by_builds(server: &Mock) -> usize {
    let is_a_builds =
        |sent: &Request| sent.method() == "GET" && sent.header("cache-control").is_none();
    server.requests().into_iter().filter(is_a_builds).count()
}

/// The reasons for the misses of one process that builds three programs.
fn build_all(fleet: &Fleet, remote: &str, deadline: &str) -> Vec<String> {
    let node = fleet.node();
    let mut build = fleet.writing(remote, node.clstash("build 1.cl 2.cl 3.cl --json"));
    let lines = build.env("CLSTASH_REMOTE_TIMEOUT", deadline).run().lines();
    assert!(lines.len() == 3 && lines.iter().all(|line| line["outcome"] == "miss"));
    assert_eq!(node.entries().len(), 3);
    lines
        .iter()
        .map(|line| line["reason"].to_string())
        .collect()
}

#[test]
fn a_failing_remote_is_asked_once() {
    let fleet = Fleet::new(Runtime::Rusticl);
    for (fault, words) in [
        (Fault::Silent, "did not answer in time"),
        (Fault::TricklingHead, "did not answer in time"),
        (Fault::TricklingBody, "too slow"),
        (Fault::Stream, "too slow"),
        (Fault::HangUp, "was not read"),
        (Fault::Status(503), "503"),
        (Fault::Status(401), "401"),
    ] {
        let server = faulty(std::slice::from_ref(&fault));
        for reason in build_all(&fleet, &server.url(), "500ms") {
            assert!(reason.contains(words), "{fault:?}: {reason}");
        }
        assert_eq!(asked_by_builds(&server), 1, "{fault:?}");
    }
}

#[test]
fn slow_answers_share_one_deadline() {
    let server = faulty(&[Fault::Slow(Duration::from_millis(300))]);
    let reasons = build_all(&Fleet::new(Runtime::Rusticl), &server.url(), "500ms");
    assert!(reasons[2].contains("left alone"), "{reasons:?}");
    assert!(asked_by_builds(&server) <= 2);
}

#[test]
fn redirects_share_the_deadline() {
    let server = faulty(&[Fault::SlowRedirect(Duration::from_millis(300))]);
    let reasons = build_all(&Fleet::new(Runtime::Rusticl), &server.url(), "500ms");
    assert!(reasons[0].contains("did not answer in time"), "{reasons:?}");
    assert!(asked_by_builds(&server) <= 2);
}

#[test]
fn by_default_a_silent_remote_is_waited_for_once() {
    let (fleet, server) = (Fleet::new(Runtime::Rusticl), faulty(&[Fault::Silent]));
    let app = fleet.publisher.app("1.cl 2.cl 3.cl --each");
    let lines = by_default(fleet.writing(&server.url(), app)).run().lines();
    let is_timeout = |line: &&serde_json::Value| {
        line["reason"]
            .to_string()
            .contains("did not answer in time")
    };
    assert_eq!(lines.iter().filter(is_timeout).count(), 3);
    // The first entry and the app's record are asked for together.
    assert!(asked_by_builds(&server) <= 2);
}

#[test]
fn an_app_exits_although_its_upload_is_never_answered() {
    let server = Mock::streaming(|request, mut stream| match request.method() {
        "PUT" => stream.read(&mut [0]).map(drop),
        _ => stream.write_all(&reply(404, &[], "")),
    });
    let fleet = Fleet::new(Runtime::Rusticl);
    let mut app = fleet.writing(&server.url(), fleet.publisher.app("1.cl --never-drop"));
    let run = app.env("CLSTASH_REMOTE_TIMEOUT", "2s").run().gives(1);
    assert!(
        run.warnings().concat().contains("`clstash push`"),
        "{run:?}"
    );
}

#[test]
fn a_local_hit_exits_without_its_look_being_answered() {
    let ((fleet, _), server) = (Fleet::prewarmed(), faulty(&[Fault::Silent]));
    for _ in 0..2 {
        let mut app = fleet.reading(&server.url(), fleet.publisher.app("1.cl"));
        let run = app.env("CLSTASH_REMOTE_TIMEOUT", "20s").run().is("hit");
        assert_eq!(
            run.gives(1).warnings(),
            [""; 0],
            "it waited for the timeout"
        );
    }
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn an_endless_answer_stops_at_the_size_limit() {
    let (fleet, server) = (Fleet::new(Runtime::Rusticl), faulty(&[Fault::Flood]));
    let run = fleet
        .reading(&server.url(), fleet.publisher.app("1.cl"))
        .run();
    run.is("miss").because("larger than the limit").gives(1);
}

#[test]
fn a_long_lived_process_tries_again_later() {
    in_process(&[Runtime::Rusticl], |context| {
        let server = faulty(&[Fault::Status(503), Fault::Status(404)]);
        let deadline = Duration::from_millis(50);
        let reason = |value: i32| {
            let cache = Cache::builder()
                .remote(server.url())
                .remote_timeout(deadline);
            let program = cache.trust("any").build().program(context);
            let program = program
                .source(support::probe(&value.to_string()))
                .build()
                .unwrap();
            assert_eq!(program.outcome().kind(), OutcomeKind::Miss);
            program.outcome().reason().to_owned()
        };
        let (started, mut values) = (Instant::now(), 1..);
        reason(0);
        wait_until("the remote is asked again", || {
            !reason(values.next().unwrap()).contains("left alone")
        });
        assert!(started.elapsed() >= 60 * deadline);
        // Each of the two times, the app's record may be asked for too.
        assert!(asked_by_builds(&server) <= 4);
    });
}

#[test]
fn pull_outlasts_a_short_outage() {
    let ((fleet, _), nginx) = (Fleet::prewarmed(), Nginx::start());
    fleet.push(&nginx.url("dav")).run();
    let recovered = Fault::PassTo(nginx.url("static"));
    let server = faulty(&[Fault::Status(503), Fault::HangUp, recovered]);
    let node = fleet.node();
    assert_eq!(
        counts(
            fleet
                .reading(&server.url(), node.clstash("pull --json"))
                .run()
        ),
        [3, 0, 0]
    );
    node.app("3.cl").run().is("hit").gives(3);
}

#[test]
fn push_gives_up_on_a_long_outage_without_quoting_the_server() {
    let ((fleet, _), server) = (Fleet::prewarmed(), faulty(&[Fault::Status(502)]));
    let mut push = fleet.push(&format!("{}/?token=hunter2", server.url()));
    let run = fails(push.arg("--jobs=1"), 1, "502 Bad Gateway (tried 4 times)");
    assert!(!run.stderr.contains("hunter2"));
    assert_eq!(server.requests().len(), 4);
}

#[test]
fn an_entry_that_is_too_slow_for_a_build_arrives_through_pull() {
    let ((fleet, keys), objects) = (Fleet::prewarmed(), Objects::default());
    let [is_slow, is_holding] = [(); 2].map(|()| Arc::new(AtomicBool::new(false)));
    let flags = (is_slow.clone(), is_holding.clone());
    let server = Mock::streaming(move |request, mut stream| {
        let ((is_slow, is_holding), answer) = (&flags, objects.answer(request));
        let (start, end) = answer.split_at(answer.len() - 1);
        stream.write_all(start)?;
        if answer.len() > 1000 && is_slow.load(SeqCst) {
            is_holding.store(true, SeqCst);
            wait_until("the last byte may go", || !is_slow.load(SeqCst));
        }
        stream.write_all(end)
    });
    fleet.push(&server.url()).arg(&keys[0]).run();
    is_slow.store(true, SeqCst);
    let hurried = |command| {
        let mut command = fleet.reading(&server.url(), command);
        command.env("CLSTASH_REMOTE_TIMEOUT", "500ms").run()
    };
    let node = fleet.node();
    // The pull is kept waiting from before a build starts until that build has given up.
    std::thread::scope(|scope| {
        let pull = scope.spawn(|| hurried(node.clstash("pull --json")));
        wait_until("the pull waits", || is_holding.load(SeqCst));
        let build = hurried(fleet.node().app("1.cl"));
        is_slow.store(false, SeqCst);
        build.is("miss").because("`clstash pull`").gives(1);
        assert_eq!(counts(pull.join().unwrap()), [1, 0, 0]);
    });
    node.app("1.cl").run().is("hit").gives(1);
}

#[test]
fn a_server_that_refuses_conditions_is_written_without() {
    let ((fleet, _), objects) = (Fleet::prewarmed(), Objects::default());
    let store = Mock::start(move |request| match request.header("if-none-match") {
        Some(_) => reply(501, &[], ""),
        None => objects.answer(request),
    });
    assert_eq!(counts(fleet.push(&store.url()).run()), [3, 0, 0]);
    let requests = store.requests().into_iter();
    let conditional = requests.filter(|sent| {
        sent.header("if-none-match") == Some("*") && !sent.path().ends_with("index")
    });
    assert_eq!(conditional.count(), 3);
}
