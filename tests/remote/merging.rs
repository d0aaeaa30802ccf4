//! A fleet learns: what one node has compiled, no other compiles. PoCL compiles for each shape.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier};
use std::time::{Duration, SystemTime};

use clstash::Cache;

use crate::fleet::{Fleet, compiling, counts, fails, let_an_hour_pass};
use crate::servers::mock::{Mock, reply};
use crate::servers::nginx::Nginx;
use crate::servers::objects::{Objects, aws_error};
use crate::support::wait_until;
use crate::support::{self, Finish, Lab, Run, Runtime, files_under, in_process};

fn app(node: &Lab, shapes: &str) -> Command {
    node.app(&format!("1.cl --local {shapes}"))
}

/// A node that has launched `shapes` on its own.
fn knowing(fleet: &Fleet, shapes: &str) -> Lab {
    let node = fleet.node();
    app(&node, shapes).run().gives(1);
    node
}

#[track_caller]
fn compiles(node: &Lab, mut app: Command) -> usize {
    let (run, compiles) = compiling(node, &mut app);
    run.is("hit").gives(1);
    compiles
}

#[track_caller]
fn fresh_compiles(fleet: &Fleet, remote: &str, shapes: &str) -> usize {
    let node = fleet.node();
    compiles(&node, fleet.reading(remote, app(&node, shapes)))
}

/// The shapes that the remote's one entry has code for.
fn shapes_on(fleet: &Fleet, remote: &str) -> usize {
    let node = fleet.node();
    fleet.reading(remote, node.clstash("pull")).attempt();
    let listing = node.clstash("ls --json").run().stdout;
    listing.matches("x1x1").count()
}

fn start(mut command: Command) -> Child {
    let command = command.stdin(Stdio::piped()).stdout(Stdio::piped());
    command.stderr(Stdio::piped()).spawn().unwrap()
}

#[test]
fn each_node_adds_its_shape_and_an_older_node_catches_up_without_asking_on_every_hit() {
    let (fleet, nginx) = (Fleet::new(Runtime::Pocl), Nginx::start());
    let (remote, [a, b, older, idle]) = (nginx.url("dav"), [(); 4].map(|()| fleet.node()));
    let reading = |node: &Lab, shapes| compiles(node, fleet.reading(&remote, app(node, shapes)));
    fleet
        .writing(&remote, app(&a, "8"))
        .run()
        .is("miss")
        .gives(1);
    assert_eq!([reading(&older, "8"), reading(&idle, "8")], [0, 0]);
    assert_eq!(compiles(&b, fleet.writing(&remote, app(&b, "16,32"))), 2);
    assert_eq!(fresh_compiles(&fleet, &remote, "8,16,32"), 0);

    nginx.take_requests();
    assert_eq!(reading(&idle, "8"), 0);
    assert_eq!(nginx.take_requests(), [""; 0]);
    let_an_hour_pass(&idle);
    assert_eq!([reading(&idle, "8"), reading(&idle, "8,16,32")], [0, 0]);
    assert_eq!(nginx.take_requests().len(), 2);
    let_an_hour_pass(&idle);
    reading(&idle, "8");
    let [look] = &nginx.take_requests()[..] else {
        panic!("one request was expected")
    };
    assert!(look.contains(" 206 "), "{look}");

    // Having to compile is a sign that the fleet may know more.
    assert_eq!([reading(&older, "16"), reading(&older, "32")], [1, 0]);
}

#[test]
fn a_server_offers_while_it_runs() {
    let (fleet, nginx) = (Fleet::new(Runtime::Pocl), Nginx::start());
    let remote = nginx.url("dav");
    let mut server = start(fleet.writing(&remote, app(&fleet.publisher, "8,16 --hold")));
    wait_until("both shapes", || shapes_on(&fleet, &remote) == 2);
    server.kill().unwrap();
    server.wait().unwrap();
    assert_eq!(fresh_compiles(&fleet, &remote, "8,16"), 0);
}

#[test]
fn a_running_app_is_handed_what_the_fleet_has_learned() {
    in_process(&[Runtime::Pocl], |context| {
        let (fleet, nginx) = (Fleet::new(Runtime::Pocl), Nginx::start());
        let (remote, node) = (nginx.url("dav"), fleet.node());
        app(&node, "0").run();
        fleet.writing(&remote, app(&fleet.publisher, "8")).run();
        let cache = Cache::builder().dir(node.cache()).remote(remote);
        let cache = cache
            .remote_timeout(Duration::from_secs(60))
            .trust(&fleet.public_key);
        let program = cache
            .build()
            .program(context)
            .source_file(node.path("1.cl"));
        let program = program.build().unwrap();
        let launch_code = || {
            let files = files_under(std::env::var("POCL_CACHE_DIR").unwrap().as_ref());
            let is_for_shape =
                |path: &std::path::PathBuf| path.to_string_lossy().contains("/8-1-1");
            Vec::from_iter(files.into_iter().filter(is_for_shape))
        };
        wait_until("the code for shape 8", || {
            launch_code().iter().any(|path| path.ends_with("probe.so"))
        });
        assert_eq!(support::value_of(&program, context), 1);
        let times = launch_code()
            .into_iter()
            .map(|path| path.metadata().unwrap().modified().unwrap());
        assert_eq!(
            Vec::from_iter(times),
            [SystemTime::UNIX_EPOCH],
            "PoCL compiled"
        );
    });
}

/// A store with no conditions, on which the first two uploads both read before either writes.
fn racetrack() -> Mock {
    let (objects, uploads, both) = (Objects::default(), AtomicUsize::new(0), Barrier::new(2));
    Mock::start(move |request| {
        let is_upload = request.method() == "PUT" && !request.path().ends_with("index");
        let races = is_upload && uploads.fetch_add(1, SeqCst) < 2;
        races.then(|| both.wait());
        let answer = objects.answer(request);
        races.then(|| both.wait());
        answer
    })
}

#[test]
fn writers_that_overwrite_each_other_end_with_the_union() {
    let fleet = Fleet::new(Runtime::Pocl);
    let push: fn(&Lab, &str) -> Command = |node, _| node.clstash("push");
    for writer in [app, push] {
        let (store, nodes) = (
            racetrack(),
            ["8", "16"].map(|shape| (knowing(&fleet, shape), shape)),
        );
        let start =
            |(node, shape): &(Lab, &str)| start(fleet.writing(&store.url(), writer(node, shape)));
        for child in nodes.each_ref().map(start) {
            let run = Run::from(child.wait_with_output().unwrap());
            assert!(run.code == Some(0) && run.warnings().is_empty(), "{run:?}");
        }
        assert_eq!(fresh_compiles(&fleet, &store.url(), "8,16"), 0);
    }
}

/// A conflict is met by reading and merging again. So is any fault that hides the object once.
#[test]
fn no_passing_fault_makes_a_writer_replace_what_it_has_not_merged() {
    let fleet = Fleet::new(Runtime::Pocl);
    let (first, second) = (knowing(&fleet, "8"), knowing(&fleet, "16"));
    let faults = [
        ("PUT", aws_error(409, "ConditionalRequestConflict", "")),
        ("PUT", aws_error(412, "PreconditionFailed", "")),
        ("PUT", aws_error(404, "NoSuchKey", "")),
        ("PUT", aws_error(400, "RequestTimeout", "")),
        ("GET", aws_error(404, "NoSuchKey", "")),
        ("GET", aws_error(403, "AccessDenied", "")),
        ("GET", reply(200, &[], "<html>Sign in</html>")),
    ];
    let check = |(method, fault): (&'static str, Vec<u8>)| {
        let (objects, is_armed) = (Objects::default(), Arc::new(AtomicBool::new(false)));
        let flag = is_armed.clone();
        let s3 = Mock::start(move |request| {
            match request.method() == method && flag.swap(false, SeqCst) {
                true => fault.clone(),
                false => objects.answer_conditionally(request),
            }
        });
        let push = |node: &Lab| {
            let mut push = fleet.writing("s3://kernels", node.clstash("push"));
            push.env("AWS_ENDPOINT_URL", s3.url()).run()
        };
        push(&first);
        is_armed.store(true, SeqCst);
        push(&second);
        assert!(!is_armed.load(SeqCst));
        for put in s3.requests().iter().filter(|sent| sent.method() == "PUT") {
            assert!(
                put.header("if-match")
                    .or(put.header("if-none-match"))
                    .is_some(),
                "{}",
                put.head
            );
        }
        let node = fleet.node();
        let mut app = fleet.reading("s3://kernels", app(&node, "8,16"));
        app.env("AWS_ENDPOINT_URL", s3.url());
        assert_eq!(compiles(&node, app), 0);
    };
    std::thread::scope(|scope| _ = faults.map(|fault| scope.spawn(|| check(fault))));
}

#[test]
fn a_refresh_replaces_the_fleets_code_and_no_node_brings_the_old_back() {
    let (fleet, nginx) = (Fleet::new(Runtime::Pocl), Nginx::start());
    let (remote, [old, refresher]) = (nginx.url("dav"), [(); 2].map(|()| fleet.node()));
    fleet.writing(&remote, app(&old, "8,16")).run();
    let mut refresh = fleet.writing(&remote, app(&refresher, "32"));
    refresh.env("CLSTASH_MODE", "refresh").run().gives(1);
    assert_eq!(shapes_on(&fleet, &remote), 1);

    // The old node launches a new shape with its old entry, and takes the new entry in its place.
    fleet.writing(&remote, app(&old, "4")).run().gives(1);
    fleet.writing(&remote, old.clstash("push")).run();
    assert_eq!(compiles(&old, app(&old, "32")), 0);
    assert_eq!(fresh_compiles(&fleet, &remote, "8,16,32"), 2);
}

#[test]
fn the_next_run_mends_what_a_killed_writer_lost() {
    let (fleet, objects) = (Fleet::new(Runtime::Pocl), Objects::default());
    let forgets = Arc::new(AtomicBool::new(true));
    let is_forgetful = forgets.clone();
    let store = Mock::start(move |request| match request.method() {
        "PUT" if is_forgetful.load(SeqCst) && !request.path().ends_with("index") => {
            reply(200, &[], "")
        }
        _ => objects.answer(request),
    });
    let node = knowing(&fleet, "8");
    let mut writer = start(fleet.writing(&store.url(), app(&node, "8 --hold")));
    let uploads = || {
        store
            .requests()
            .iter()
            .filter(|sent| sent.body.len() > 1000)
            .count()
    };
    wait_until("a second upload", || uploads() >= 2);
    writer.kill().unwrap();
    writer.wait().unwrap();
    forgets.store(false, SeqCst);
    wait_until("the next run's upload", || {
        fleet.writing(&store.url(), app(&node, "8")).run().is("hit");
        shapes_on(&fleet, &store.url()) == 1
    });
}

#[test]
fn push_pull_import_and_bundles_in_place_all_merge() {
    let (fleet, nginx) = (Fleet::new(Runtime::Pocl), Nginx::start());
    let (remote, [a, b, c]) = (
        nginx.url("dav"),
        ["8", "16", "32"].map(|shape| knowing(&fleet, shape)),
    );
    let on = |node: &Lab, args: &str| {
        counts(
            fleet
                .writing(&remote, node.clstash(args))
                .arg("--json")
                .run(),
        )
    };
    let bundles = [&a, &c].map(|node| {
        on(node, "export own.clstash");
        node.path("own.clstash")
    });
    let reader = fleet.node();
    let mut in_place = app(&reader, "8,32");
    in_place.env("CLSTASH_READ_DIRS", std::env::join_paths(&bundles).unwrap());
    assert_eq!(compiles(&reader, in_place), 0);

    assert_eq!(
        [on(&a, "push"), on(&b, "push"), on(&a, "push")],
        [[1, 0, 0], [1, 0, 0], [0, 1, 0]]
    );
    assert_eq!([on(&a, "pull"), on(&a, "pull")], [[1, 0, 0], [0, 1, 0]]);
    fs::copy(&bundles[1], a.path("other.clstash")).unwrap();
    assert_eq!(on(&a, "import other.clstash"), [1, 0, 0]);
    assert_eq!(compiles(&a, app(&a, "8,16,32")), 0);
    assert_eq!(
        [on(&a, "push"), on(&b, "push --force")],
        [[1, 0, 0], [1, 0, 0]]
    );
    assert_eq!(shapes_on(&fleet, &remote), 1);
}

#[test]
fn a_strangers_code_is_never_signed() {
    let (fleet, strangers, nginx) = (
        Fleet::new(Runtime::Pocl),
        Fleet::new(Runtime::Pocl),
        Nginx::start(),
    );
    let (remote, stranger) = (nginx.url("dav"), knowing(&strangers, "16"));
    let plant = || {
        strangers
            .writing(&remote, stranger.clstash("push --force"))
            .run()
    };
    let with_trust = |trust: &str, command| {
        let mut command = fleet.writing(&remote, command);
        command.env("CLSTASH_TRUST", trust);
        command
    };

    // What it does not trust, a writer takes nothing from, and replaces only when told to.
    plant();
    let careful = fleet.node();
    let run = fleet.writing(&remote, app(&careful, "8")).run();
    assert!(
        run.is("miss")
            .gives(1)
            .warnings()
            .concat()
            .contains("push --force")
    );
    let mut unsigned = careful.clstash(&format!("push --trust any --remote {remote}"));
    fails(&mut unsigned, 1, "no key to sign with");
    assert_eq!(fresh_compiles(&strangers, &remote, "16"), 0);
    fleet
        .writing(&remote, careful.clstash("push --force"))
        .run();
    assert_eq!(fresh_compiles(&fleet, &remote, "8,16"), 1);

    // `any` lets code run here, but vouches for nothing.
    plant();
    let credulous = fleet.node();
    let run = with_trust("any", app(&credulous, "8,16"))
        .run()
        .is("hit")
        .gives(1);
    assert!(
        run.warnings().concat().contains("to merge with it"),
        "{run:?}"
    );
    fails(
        &mut with_trust("any", careful.clstash("push")),
        1,
        "to merge with it",
    );
    for args in ["push --force", "export own.clstash"] {
        fails(
            &mut with_trust("any", credulous.clstash(args)),
            1,
            "will not sign",
        );
    }
    assert_eq!(shapes_on(&strangers, &remote), 1);

    // A key that is listed is merged with. Once it is dropped, its code is not signed again.
    let both = format!("{},{}", fleet.public_key, strangers.public_key);
    with_trust(&both, careful.clstash("pull")).run();
    fails(
        &mut fleet.writing(&remote, careful.clstash("push")),
        1,
        &strangers.public_key,
    );
    with_trust(&both, careful.clstash("push")).run();
    assert_eq!(fresh_compiles(&fleet, &remote, "8,16"), 0);

    // So it is with a bundle that was taken on trust.
    stranger
        .clstash("export")
        .arg(careful.path("unsigned.clstash"))
        .run();
    careful.clstash("import unsigned.clstash --force").run();
    fails(
        &mut fleet.writing(&remote, careful.clstash("push --force")),
        1,
        "arrived unsigned",
    );
}

#[test]
fn a_node_goes_on_learning_after_a_keys_rotation() {
    let (old, new, nginx) = (
        Fleet::new(Runtime::Pocl),
        Fleet::new(Runtime::Pocl),
        Nginx::start(),
    );
    let (remote, node) = (nginx.url("dav"), old.node());
    old.writing(&remote, app(&old.publisher, "8")).run();
    old.writing(&remote, app(&node, "8")).run().is("hit");
    old.push(&remote)
        .env("CLSTASH_SIGNING_KEY", new.signing_key())
        .run();
    for shapes in ["8", "16"] {
        let run = new.writing(&remote, app(&node, shapes)).run();
        assert_eq!(run.warnings(), [""; 0]);
    }
    assert_eq!(fresh_compiles(&new, &remote, "8,16"), 0);
}
