//! Proxies, certificate authorities, regions and throttling.

use std::fs;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::fleet::{Fleet, assert_all_hit, assert_reports, counts, fails};
use crate::servers::faulty::{Fault, faulty};
use crate::servers::mock::{Mock, reply};
use crate::servers::nginx::Nginx;
use crate::servers::objects::{Objects, aws_error};
use crate::servers::proxy;
use crate::support::{Finish, Lab, Runtime, either};

fn with_user(proxy: &Mock, user: &str) -> String {
    proxy.url().replace("//", &format!("//{user}@"))
}

#[test]
fn plain_http_is_forwarded_by_the_proxy_that_curl_would_use() {
    let ((fleet, _), nginx, proxy) = (Fleet::prewarmed(), Nginx::start(), proxy::start());
    let (remote, address) = (nginx.url("dav"), with_user(&proxy, proxy::USER));
    let pushed = fleet.push(&remote).env("http_proxy", &address).run();
    assert_eq!(counts(pushed), [3, 0, 0]);
    assert_eq!(proxy.requests().len(), nginx.take_requests().len());
    assert!(
        proxy
            .requests()
            .iter()
            .all(|request| request.target().starts_with(&remote))
    );

    for (variable, exempt, is_used) in [
        ("ALL_PROXY", "localhost", true),
        ("http_proxy", "a.test, 127.0.0.0/8", false),
        // On Windows a name has no case.
        ("HTTP_PROXY", "", cfg!(windows)),
        ("https_proxy", "", false),
    ] {
        let (node, before) = (fleet.node(), proxy.requests().len());
        let mut app = fleet.reading(&remote, node.app("2.cl"));
        app.env(variable, &address).env("NO_PROXY", exempt);
        app.run().is("hit").gives(2);
        assert_eq!(proxy.requests().len() > before, is_used, "{variable}");
    }
}

#[test]
fn https_is_tunnelled_and_the_proxys_password_is_never_shown() {
    let ((fleet, _), nginx, proxy) = (Fleet::prewarmed(), Nginx::start_with_tls(), proxy::start());
    let (remote, node) = (nginx.url("dav"), fleet.node());
    let through = |user, command| {
        let mut command = fleet.writing(&remote, command);
        command.env("SSL_CERT_FILE", nginx.authority());
        command.env("HTTPS_PROXY", with_user(&proxy, user));
        command
    };
    let variable = either("HTTPS_PROXY", "https_proxy");
    let push = || fleet.publisher.clstash("push");
    let refused = fails(&mut through("fleet:hunter2", push()), 1, "407");
    assert!(refused.stderr.contains(variable), "{refused:?}");
    through(proxy::USER, push()).run();
    through(proxy::USER, node.app("1.cl"))
        .run()
        .is("hit")
        .gives(1);
    assert!(
        proxy
            .requests()
            .iter()
            .all(|request| request.method() == "CONNECT")
    );

    let doctor = through(proxy::USER, node.clstash("doctor --json")).attempt();
    let way = format!("through the proxy {}, from {variable}", proxy.url());
    let facts = [
        &way,
        "credentials: none",
        "1 from SSL_CERT_FILE",
        "can be read",
        "can be written",
    ];
    assert_reports(&doctor, "ok", &facts);
    assert!(!format!("{refused:?}{doctor:?}").contains("hunter2"));
}

#[test]
fn the_systems_authorities_are_trusted_unless_others_are_named() {
    let ((fleet, _), nginx) = (Fleet::prewarmed(), Nginx::start_with_tls());
    let (remote, node) = (nginx.url("dav"), fleet.node());
    let doctor = fleet
        .reading(&remote, node.clstash("doctor --json"))
        .attempt();
    assert_reports(&doctor, "ok", &["from the system's store, and"]);
    assert!(
        !doctor.stdout.contains(": 0 from"),
        "install ca-certificates"
    );
    assert_reports(
        &doctor,
        "error",
        &["add its authority to the system's store"],
    );

    let authority = node.write("store/company.pem", fs::read(nginx.authority()).unwrap());
    let mut push = fleet.push(&remote);
    assert_eq!(
        counts(push.env("SSL_CERT_DIR", authority.parent().unwrap()).run()),
        [3, 0, 0]
    );
    fs::write(authority, "not a certificate").unwrap();
    fails(&mut push, 1, "no PEM certificate");
}

#[test]
fn doctor_tells_reading_from_writing() {
    let (fleet, nginx) = (Fleet::new(Runtime::Rusticl), Nginx::start());
    let (remote, doctor) = (nginx.url("static"), || {
        fleet.publisher.clstash("doctor --json")
    });
    let mut reader = fleet.reading(&remote, doctor());
    let mut facts = vec!["can be read", "nothing is written"];
    if cfg!(unix) {
        reader.env("HTTP_PROXY", &remote);
        facts.push("only in lower case");
    }
    assert_reports(&reader.attempt(), "ok", &facts);
    assert_eq!(nginx.take_requests().len(), 1);
    let writer = fleet.writing(&remote, doctor()).attempt();
    assert_reports(
        &writer,
        "error",
        &["cannot be written: the server answered 405"],
    );

    let slow = faulty(&[Fault::Slow(Duration::from_millis(100))]);
    let mut hurried = fleet.reading(&slow.url(), doctor());
    let hurried = hurried.env("CLSTASH_REMOTE_TIMEOUT", "50ms").attempt();
    assert_reports(&hurried, "error", &["a build waits only 50ms"]);
}

#[test]
fn a_redirect_takes_no_password_to_another_server() {
    let other = faulty(&[Fault::Status(404)]);
    let server = faulty(&[Fault::PassTo(String::new()), Fault::PassTo(other.url())]);
    let fleet = Fleet::new(Runtime::Rusticl);
    let build = fleet.publisher.clstash("build 1.cl --json");
    let run = fleet.reading(&with_user(&server, "a:b"), build).run();
    run.is("miss").because("not on the remote");
    let mut requests = [server.requests(), other.requests()].concat();
    // The look that follows a compile is not the build's.
    requests.retain(|request| request.header("cache-control").is_none());
    let passwords = Vec::from_iter(
        requests
            .iter()
            .map(|request| request.header("authorization")),
    );
    assert_eq!(passwords, [Some("Basic YTpi"), Some("Basic YTpi"), None]);
}

#[test]
fn a_bucket_is_followed_to_its_region() {
    let (fleet, _) = Fleet::prewarmed();
    for refusal in [
        reply(301, &["x-amz-bucket-region: eu-west-1"], ""),
        aws_error(
            400,
            "AuthorizationQueryParametersError",
            "<Region>eu-west-1</Region>",
        ),
    ] {
        let objects = Objects::default();
        let s3 = Mock::start(
            move |request| match request.target().contains("eu-west-1") {
                true => objects.answer(request),
                false => refusal.clone(),
            },
        );
        let on_s3 = |command| {
            let mut command = fleet.writing("s3://kernels", command);
            command.env("AWS_ENDPOINT_URL", s3.url());
            command.envs([
                ("AWS_ACCESS_KEY_ID", "id"),
                ("AWS_SECRET_ACCESS_KEY", "secret"),
            ]);
            command.attempt()
        };
        assert_eq!(
            counts(on_s3(fleet.publisher.clstash("push --json -j1"))),
            [3, 0, 0]
        );
        let astray = s3
            .requests()
            .into_iter()
            .filter(|sent| sent.target().contains("us-east-1"));
        assert_eq!(astray.count(), 1);
        let node = fleet.node();
        on_s3(node.app("3.cl")).is("hit").gives(3);
        assert_reports(
            &on_s3(node.clstash("doctor --json")),
            "ok",
            &["AWS_REGION=eu-west-1"],
        );
    }
}

#[test]
fn a_region_that_cannot_be_followed_is_named() {
    let lab = Lab::new(Runtime::Rusticl);
    for (header, words, requests) in [
        (
            "x-amz-bucket-region: eu-west-1",
            "the bucket is in eu-west-1",
            2,
        ),
        (
            "x-amz-bucket-region: not/a.region",
            "another region: set AWS_REGION",
            1,
        ),
    ] {
        let s3 = Mock::start(move |_| reply(301, &[header], ""));
        let mut pull = lab.clstash("pull --remote s3://kernels --trust any");
        fails(pull.env("AWS_ENDPOINT_URL", s3.url()), 1, words);
        assert_eq!(s3.requests().len(), requests);
    }
}

#[test]
fn bulk_work_slows_down_when_it_is_told_to() {
    let ((fleet, _), objects) = (Fleet::prewarmed(), Objects::default());
    let told = Mutex::new(None::<Instant>);
    let s3 = Mock::start(move |request| {
        let mut told = told.lock().unwrap();
        if told.is_some_and(|told| told.elapsed() < Duration::from_secs(1)) {
            return aws_error(403, "TooSoon", "");
        }
        match request.number {
            0 => aws_error(503, "SlowDown", ""),
            1 => {
                *told = Some(Instant::now());
                reply(429, &["retry-after: 1"], "")
            }
            _ => objects.answer(request),
        }
    });
    let node = fleet.node();
    for (lab, args) in [
        (&fleet.publisher, "push --json -j1"),
        (&node, "pull --json"),
    ] {
        let mut command = fleet.writing("s3://kernels", lab.clstash(args));
        assert_eq!(
            counts(command.env("AWS_ENDPOINT_URL", s3.url()).run()),
            [3, 0, 0]
        );
    }
    assert_all_hit(&node);
}
