//! A remote that misbehaves costs a process one deadline, and fails no build.

mod fleet;
mod servers;
mod support;

use std::thread::sleep;
use std::time::Duration;

use clstash::{Cache, OutcomeKind};
use fleet::{Fleet, counts, fails};
use servers::faulty::{Fault, Faulty};
use servers::nginx::Nginx;
use support::{Finish, Lab, Runtime, in_process};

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
        (Fault::TricklingBody, "was not read"),
        (Fault::HangUp, "was not read"),
        (Fault::Status(503), "503"),
        (Fault::Status(401), "401"),
    ] {
        let server = Faulty::start(std::slice::from_ref(&fault));
        for reason in build_all(&fleet, &server.url(), "500ms") {
            assert!(reason.contains(words), "{fault:?}: {reason}");
        }
        assert_eq!(server.requests(), 1, "{fault:?}");
    }
}

#[test]
fn slow_answers_share_one_deadline() {
    let server = Faulty::start(&[Fault::Slow(Duration::from_millis(300))]);
    let reasons = build_all(&Fleet::new(Runtime::Rusticl), &server.url(), "500ms");
    assert!(reasons[2].contains("left alone"), "{reasons:?}");
    assert!(server.requests() <= 2);
}

#[test]
fn an_endless_answer_stops_at_the_size_limit() {
    let (fleet, server) = (Fleet::new(Runtime::Rusticl), Faulty::start(&[Fault::Flood]));
    let run = fleet
        .reading(&server.url(), fleet.publisher.app("1.cl"))
        .run();
    run.is("miss").because("larger than the limit").gives(1);
}

#[test]
fn a_long_lived_process_tries_again_later() {
    in_process(&[Runtime::Rusticl], |context| {
        let server = Faulty::start(&[Fault::Status(503), Fault::Status(404)]);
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
        reason(1);
        sleep(60 * deadline);
        assert!(!reason(2).contains("left alone"));
        assert_eq!(server.requests(), 2);
    });
}

#[test]
fn pull_outlasts_a_short_outage() {
    let ((fleet, _), nginx) = (Fleet::prewarmed(), Nginx::start());
    fleet.push(&nginx.url("dav")).run();
    let recovered = Fault::PassTo(nginx.url("static"));
    let server = Faulty::start(&[Fault::Status(503), Fault::HangUp, recovered]);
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
    let ((fleet, _), server) = (Fleet::prewarmed(), Faulty::start(&[Fault::Status(503)]));
    let mut push = fleet.push(&format!("{}/?token=hunter2", server.url()));
    let run = fails(
        push.arg("--jobs=1"),
        1,
        "503 Service Unavailable (tried 4 times)",
    );
    assert!(!run.stderr.contains("hunter2"));
    assert_eq!(server.requests(), 4);
}

/// Amazon's answer for a bucket in another region has no `Location`.
#[test]
fn a_wrong_s3_region_is_named_and_not_tried_again() {
    let (lab, server) = (
        Lab::new(Runtime::Rusticl),
        Faulty::start(&[Fault::Status(301)]),
    );
    let mut pull = lab.clstash("pull --remote s3://kernels --trust any");
    fails(
        pull.env("AWS_ENDPOINT_URL", server.url()),
        1,
        "set AWS_REGION",
    );
    assert_eq!(server.requests(), 1);
}
