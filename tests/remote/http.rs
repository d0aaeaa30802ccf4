//! One node compiles, and the others load what it signed from nginx.

use std::fs;
use std::process::Stdio;

use crate::fleet::{Fleet, assert_all_hit, counts, fails};
use crate::servers::nginx::{Nginx, PASSWORD};
use crate::support::{Finish, Lab, Run, Runtime, files_under};

fn pushed() -> (Fleet, Vec<String>, Nginx) {
    let ((fleet, keys), nginx) = (Fleet::prewarmed(), Nginx::start());
    assert_eq!(counts(fleet.push(&nginx.url("dav")).run()), [3, 0, 0]);
    nginx.take_requests();
    (fleet, keys, nginx)
}

/// The requests since the last call, but for those that found no record of the app.
fn downloads(nginx: &Nginx) -> usize {
    let requests = nginx.take_requests();
    requests.iter().filter(|own| !own.contains(" 404 ")).count()
}

#[test]
fn a_fresh_node_compiles_nothing_and_asks_once_for_its_entry() {
    let (fleet, _, nginx) = pushed();
    let node = fleet.node();
    let mut app = fleet.reading(&nginx.url("static"), node.app("2.cl"));
    let (run, calls) = node.spy(&mut app);
    assert!(
        run.is("hit")
            .because("the remote")
            .gives(2)
            .entry()
            .exists()
    );
    assert!(calls.iter().any(|call| call.contains("WithBinary")));
    assert!(!calls.iter().any(|call| call.contains("WithSource")));
    app.run().is("hit").because("the local cache").gives(2);
    assert_eq!(downloads(&nginx), 1);
}

#[test]
fn of_many_processes_on_a_node_one_downloads() {
    let (fleet, _, nginx) = pushed();
    let node = fleet.node();
    let mut app = fleet.reading(&nginx.url("dav"), node.app("1.cl"));
    let apps = [(); 8].map(|()| app.stdout(Stdio::piped()).spawn().unwrap());
    for app in apps {
        Run::from(app.wait_with_output().unwrap())
            .is("hit")
            .gives(1);
    }
    assert_eq!(downloads(&nginx), 1);
}

#[test]
fn a_node_with_no_folder_still_hits() {
    let (fleet, _, nginx) = pushed();
    let node = fleet.node();
    let mut app = fleet.reading(&nginx.url("moved"), node.app("3.cl"));
    app.env_remove("HOME")
        .env_remove("CLSTASH_DIR")
        .run()
        .is("hit")
        .gives(3);
}

#[test]
fn an_app_has_uploaded_by_its_exit_and_only_with_a_key() {
    let (fleet, nginx) = (Fleet::new(Runtime::Rusticl), Nginx::start());
    let (remote, [reader, node]) = (nginx.url("dav"), [(); 2].map(|()| fleet.node()));
    let miss = fleet.reading(&remote, reader.app("1.cl")).run();
    miss.is("miss").because("not on the remote");
    fleet.writing(&remote, fleet.publisher.app("2.cl")).run();
    let pull = fleet.reading(&remote, node.clstash("pull --json")).run();
    assert_eq!(counts(pull), [1, 0, 0]);
    node.app("2.cl").run().is("hit").gives(2);
}

#[test]
fn pull_lists_by_the_index_or_by_the_folder() {
    let (fleet, keys, nginx) = pushed();
    let pull =
        |node: &Lab, location| fleet.reading(&nginx.url(location), node.clstash("pull --json"));
    let node = fleet.node();
    assert_eq!(counts(pull(&node, "static").run()), [3, 0, 0]);
    assert_all_hit(&node);
    assert_eq!(counts(pull(&node, "static").run()), [0, 3, 0]);

    fs::remove_file(nginx.object(&keys[0])).unwrap();
    assert_eq!(counts(pull(&fleet.node(), "static").run()), [2, 0, 0]);
    fs::remove_file(nginx.objects().join("v1-index")).unwrap();
    assert_eq!(counts(pull(&fleet.node(), "listed").run()), [2, 0, 0]);
    fails(&mut pull(&fleet.node(), "static"), 1, "nothing was pushed");

    assert_eq!(counts(fleet.push(&nginx.url("dav")).run()), [1, 2, 0]);
    assert_eq!(counts(pull(&fleet.node(), "static").run()), [3, 0, 0]);
}

#[test]
fn with_no_trust_the_remote_is_not_read() {
    let (fleet, _, nginx) = pushed();
    let (node, remote) = (fleet.node(), nginx.url("dav"));
    let run = node.app("1.cl").env("CLSTASH_REMOTE", &remote).run();
    assert_eq!(
        run.is("miss")
            .because("CLSTASH_TRUST")
            .gives(1)
            .warnings()
            .len(),
        1
    );
    let advice = node.clstash("why --json").run().text("advice");
    assert!(advice.contains("clstash doctor"), "{advice}");
    fails(
        &mut node.clstash(&format!("pull --remote {remote}")),
        2,
        "CLSTASH_TRUST",
    );
    fails(
        &mut node.clstash(&format!("push --remote {remote}")),
        2,
        "keygen",
    );
    assert_eq!(nginx.take_requests(), [""; 0]);
}

#[test]
fn a_bad_object_is_a_miss_with_its_reason_and_a_push_mends_it() {
    let (fleet, keys, nginx) = pushed();
    let (remote, object) = (nginx.url("dav"), nginx.object(&keys[0]));
    let sound = fs::read(&object).unwrap();
    let flip = |at: usize| {
        let mut bytes = sound.clone();
        bytes[at] ^= 1;
        fs::write(&object, bytes).unwrap();
    };
    let push = |flags: &str| {
        let args = format!("push {} --force --remote {remote} {flags}", keys[0]);
        fleet.publisher.clstash(&args).run();
    };
    fleet.publisher.clstash("keygen other.key").run();
    let spoilers: [(&dyn Fn(), _); 7] = [
        (&|| push("--trust any"), "is unsigned"),
        (&|| push("--signing-key other.key"), "which is not trusted"),
        (&|| flip(sound.len() - 20), "altered or damaged"),
        (&|| flip(150), "signature does not match"),
        (
            &|| _ = fs::copy(nginx.object(&keys[1]), &object).unwrap(),
            "swapped",
        ),
        (
            &|| fs::write(&object, "<html>Sign in</html>").unwrap(),
            "not in clstash's format",
        ),
        (
            &|| fs::File::create(&object).unwrap().set_len(1 << 32).unwrap(),
            "larger than the limit",
        ),
    ];
    for (spoil, words) in spoilers {
        spoil();
        let node = fleet.node();
        let pull = fleet
            .reading(&remote, node.clstash("pull --json"))
            .attempt();
        assert!(pull.stderr.contains(words), "{pull:?}");
        assert_eq!(counts(pull), [2, 0, 1]);
        fleet
            .reading(&remote, node.app("1.cl"))
            .run()
            .is("miss")
            .because(words)
            .gives(1);
        if words.contains("not trusted") {
            assert_eq!(counts(fleet.push(&remote).attempt()), [0, 2, 1]);
            fleet.push(&remote).args(["--force", &keys[0]]).run();
        } else {
            assert_eq!(counts(fleet.push(&remote).run()), [1, 2, 0]);
        }
        assert_eq!(fs::read(&object).unwrap(), sound);
    }
}

#[test]
fn keys_rotate_without_a_miss() {
    let (fleet, _, nginx) = pushed();
    let (old, remote) = (&fleet.public_key, nginx.url("dav"));
    let new = fleet
        .publisher
        .clstash("keygen new.key --json")
        .run()
        .text("public_key");
    let start_with = |trust: &str| {
        let node = fleet.node();
        fleet
            .reading(&remote, node.app("1.cl"))
            .env("CLSTASH_TRUST", trust)
            .run()
            .gives(1)
    };
    start_with(&format!("{new},{old}")).is("hit");
    let resigned = fleet.push(&remote).args(["--signing-key", "new.key"]).run();
    assert_eq!(counts(resigned), [3, 0, 0]);
    start_with(&new).is("hit");
    start_with("any").is("hit");
    start_with(old).is("miss");
}

#[test]
fn a_password_works_and_is_never_shown() {
    let ((fleet, _), nginx) = (Fleet::prewarmed(), Nginx::start());
    let encoded =
        percent_encoding::utf8_percent_encode(PASSWORD, percent_encoding::NON_ALPHANUMERIC);
    let with = |password: &str| {
        nginx
            .url("private")
            .replace("//", &format!("//fleet:{password}@"))
    };
    let (right, wrong) = (with(&encoded.to_string()), with("hunter2-wrong"));
    let key_file = fs::read_to_string(fleet.signing_key()).unwrap();
    let secret_key = key_file.lines().last().unwrap();
    let node = fleet.node();
    let app = |remote, args| {
        fleet
            .writing(remote, node.app(args))
            .env("CLSTASH_LOG", "debug")
            .run()
    };
    let runs = [
        fails(&mut fleet.push(&wrong), 1, "401"),
        fails(&mut fleet.push(&with(PASSWORD)), 2, "percent-encode"),
        fails(
            fleet.push(&right).env("CLSTASH_TRUST", secret_key),
            2,
            "secret key",
        ),
        fails(
            fleet.push(&right).env("CLSTASH_SIGNING_KEY", secret_key),
            2,
            "not the key",
        ),
        fleet.push(&right).run(),
        app(&right, "1.cl").is("hit").gives(1),
        app(&wrong, "2.cl").is("miss").because("401").gives(2),
        fleet.writing(&right, node.clstash("doctor")).attempt(),
        fleet
            .reading(&wrong, node.clstash("doctor --json"))
            .env("CLSTASH_SIGNING_KEY", secret_key)
            .attempt(),
    ];
    let stored = files_under(&node.cache())
        .into_iter()
        .map(|file| fs::read(file).unwrap());
    let stored = stored.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    for text in runs.iter().map(|run| format!("{run:?}")).chain(stored) {
        let has_secret =
            text.contains("hunter2") || text.contains(&secret_key[secret_key.len() - 64..]);
        assert!(!has_secret, "{text}");
    }
}

#[test]
fn https_needs_a_certificate_from_a_known_authority() {
    let ((fleet, _), nginx) = (Fleet::prewarmed(), Nginx::start_with_tls());
    let (remote, node) = (nginx.url("dav"), fleet.node());
    fails(&mut fleet.push(&remote), 1, "SSL_CERT_FILE");
    fleet
        .push(&remote)
        .env("SSL_CERT_FILE", nginx.authority())
        .run();
    let app = |args| fleet.reading(&remote, node.app(args));
    app("1.cl").run().is("miss").because("TLS").gives(1);
    app("2.cl")
        .env("SSL_CERT_FILE", nginx.authority())
        .run()
        .is("hit")
        .gives(2);
}

#[cfg(unix)]
#[test]
fn a_self_signed_certificate_counts_if_it_is_named_and_is_for_this_host() {
    let (fleet, _) = Fleet::prewarmed();
    let other = Nginx::start_self_signed("-subj /CN=127.0.0.1");
    for (names, is_for_this_host) in [
        ("-subj /CN=server -addext subjectAltName=IP:127.0.0.1", true),
        ("-subj /O=lab/CN=127.0.0.1", true),
        ("-subj /CN=127.0.0.10", false),
        (
            "-subj /CN=127.0.0.1 -addext subjectAltName=DNS:other.test",
            false,
        ),
    ] {
        let nginx = Nginx::start_self_signed(names);
        let mut push = fleet.push(&nginx.url("dav"));
        fails(
            push.env("SSL_CERT_FILE", other.authority()),
            1,
            "SSL_CERT_FILE",
        );
        push.env("SSL_CERT_FILE", nginx.authority());
        match is_for_this_host {
            true => assert_eq!(counts(push.run()), [3, 0, 0]),
            false => _ = fails(&mut push, 1, "not valid for name"),
        }
    }
}

#[test]
fn a_server_that_takes_no_uploads_fails_a_push_and_no_build() {
    let ((fleet, _), nginx) = (Fleet::prewarmed(), Nginx::start());
    for (location, words) in [
        ("static", "does not take PUT"),
        ("small", "client_max_body_size"),
        ("moved", "302"),
    ] {
        let (remote, node) = (nginx.url(location), fleet.node());
        fails(&mut fleet.push(&remote), 1, words);
        let run = fleet
            .writing(&remote, node.app("1.cl"))
            .run()
            .is("miss")
            .gives(1);
        assert!(run.warnings().concat().contains(words), "{run:?}");
    }
}

#[test]
fn prewarm_fetches_instead_of_compiling() {
    let (fleet, _, nginx) = pushed();
    let node = fleet.node();
    let program = |value| format!("[[program]]\nfile = \"{value}.cl\"\n");
    node.write("clstash.toml", [1, 2, 3].map(program).concat());
    fleet
        .reading(&nginx.url("static"), node.clstash("prewarm"))
        .run();
    let statuses = nginx
        .take_requests()
        .into_iter()
        .map(|line| line.split(' ').nth(2) == Some("200"));
    assert_eq!(Vec::from_iter(statuses), [true; 3]);
    assert_all_hit(&node);
}

#[cfg(target_os = "linux")]
#[test]
fn an_unmodified_apps_warm_up_run_serves_the_fleet() {
    for runtime in [Runtime::Rusticl, Runtime::Pocl] {
        let (fleet, nginx) = (Fleet::new(runtime), Nginx::start());
        let app = (fleet.publisher).compile_c("layer/apps/lives.c", &["-pthread", "-lOpenCL"]);
        let run = |lab: &Lab| {
            let mut run = lab.clstash("run");
            run.arg(&app).args(["keeps", "2.cl"]);
            run.env("CLSTASH_LAYER", crate::support::layer());
            run
        };
        fleet
            .writing(&nginx.url("dav"), run(&fleet.publisher))
            .run();
        let node = fleet.node();
        let hit = fleet.reading(&nginx.url("static"), run(&node)).run();
        assert_eq!(hit.stdout, "value_of(program) = 2\n");
        assert!(hit.stderr.contains("1 hit, 0 misses"), "{}", hit.stderr);
    }
}

#[test]
fn a_node_that_has_never_run_an_app_pulls_just_its_entries() {
    let ((fleet, _), nginx) = (Fleet::prewarmed(), Nginx::start());
    let (url, node) = (nginx.url("dav"), fleet.node());
    let mut app = fleet.publisher.app("2.cl");
    app.env("CLSTASH_APP", "two").run().is("hit");
    assert_eq!(
        counts(fleet.push(&url).args(["--app", "two"]).run()),
        [1, 0, 0]
    );
    fleet.push(&url).run();
    let pull = |app| fleet.reading(&url, node.clstash(&format!("pull --json --app {app}")));
    assert_eq!(pull("three").attempt().code, Some(1));
    assert_eq!(counts(pull("two").run()), [1, 0, 0]);
    let listed = node.clstash("apps --json").run().stdout;
    let app: serde_json::Value = serde_json::from_str(&listed).unwrap();
    assert_eq!(app["name"], "two");
    assert_eq!([&app["programs"], &app["starts"]], [1, 0]);
    node.app("2.cl").run().is("hit").gives(2);
}
