//! A writer and a new node with default settings, at several distances from their remote.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::fleet::{Fleet, by_default};
use crate::servers::distance::{BYTES_A_SECOND, Distance};
use crate::servers::nginx::Nginx;
use crate::servers::seaweed::{BUCKET, Seaweed, WRITER};
use crate::support::{self, Finish, Lab, Runtime, files_under, probe};
use crate::verdict;

/// Each is a round trip in milliseconds, and the share of requests that fail.
const LINKS: [(u64, f64); 5] = [(0, 0.0), (30, 0.0), (120, 0.0), (300, 0.0), (120, 0.05)];

/// One app: its files, and the seconds that it takes with no cache.
struct Workload {
    name: String,
    files: Vec<PathBuf>,
    uncached: f64,
}

/// A remote that is still empty, behind its relay.
struct Remote {
    address: String,
    variables: Vec<(&'static str, String)>,
    distance: Distance,
}

/// With a `count`, only that many small programs are built. Otherwise 300 are, and darktable's.
pub fn measure(count: Option<usize>) -> bool {
    let (fleet, s3) = (Fleet::new(Runtime::Pocl), Seaweed::start());
    let write = |n: usize| {
        fleet
            .publisher
            .write(format!("p{n}.cl"), probe(&n.to_string()))
    };
    let small = Vec::from_iter((0..count.unwrap_or(300)).map(write));
    let apps = [
        ("small", Some(small)),
        ("darktable", count.is_none().then(darktable)),
    ];
    let mut is_met = true;
    for (name, files) in apps {
        let Some(files) = files else { continue };
        let workload = Workload::new(&fleet, name, files);
        for (number, (round_trip, losses)) in LINKS.into_iter().enumerate() {
            let (round_trip, nginx) = (Duration::from_millis(round_trip), Nginx::start_with_tls());
            let remotes = [
                ("nginx", on_nginx(&nginx, round_trip, losses)),
                (
                    "SeaweedFS",
                    on_seaweedfs(&s3, &format!("{name}{number}"), round_trip, losses),
                ),
            ];
            for (server, remote) in remotes {
                let failing = losses * 100.0;
                println!(
                    "{}, {server}, {round_trip:?}, {failing}% failing",
                    workload.name
                );
                is_met &= workload.run(&fleet, &remote, round_trip, losses > 0.0);
            }
        }
    }
    is_met
}

/// Its failures are answers of 503.
fn on_nginx(nginx: &Nginx, round_trip: Duration, losses: f64) -> Remote {
    let url = nginx.url(if losses > 0.0 { "flaky" } else { "dav" });
    let distance = Distance::to(&url, round_trip);
    Remote {
        address: distance.url(&url),
        variables: vec![("SSL_CERT_FILE", nginx.authority().display().to_string())],
        distance,
    }
}

/// Its failures are cut connections.
fn on_seaweedfs(s3: &Seaweed, folder: &str, round_trip: Duration, losses: f64) -> Remote {
    let distance = Distance::to(&s3.endpoint, round_trip);
    distance.lose(losses);
    Remote {
        address: format!("s3://{BUCKET}/{folder}"),
        variables: vec![
            ("AWS_ENDPOINT_URL", distance.url(&s3.endpoint)),
            ("AWS_ACCESS_KEY_ID", WRITER[0].into()),
            ("AWS_SECRET_ACCESS_KEY", WRITER[1].into()),
        ],
        distance,
    }
}

/// The programs that darktable lists in `programs.conf`.
fn darktable() -> Vec<PathBuf> {
    let mut files = files_under(&support::fetch("darktable")).into_iter();
    let list = files.find(|file| file.ends_with("programs.conf")).unwrap();
    let text = std::fs::read_to_string(&list).unwrap();
    let names = text
        .lines()
        .filter_map(|line| line.split_whitespace().next());
    let names = names.filter(|name| !name.starts_with('#'));
    names.map(|name| list.with_file_name(name)).collect()
}

/// The seconds that `app` takes, and how many of its programs were hits.
fn time(mut app: Command) -> (f64, usize) {
    let started = Instant::now();
    let lines = app.run().lines();
    let hits = lines.iter().filter(|line| line["outcome"] == "hit").count();
    (started.elapsed().as_secs_f64(), hits)
}

impl Workload {
    fn new(fleet: &Fleet, name: &str, files: Vec<PathBuf>) -> Self {
        let mut workload = Self {
            name: format!("{} {name} programs", files.len()),
            files,
            uncached: 0.0,
        };
        let node = fleet.node();
        let mut app = workload.app(&node);
        app.env("CLSTASH_MODE", "off");
        workload.uncached = time(app).0;
        workload
    }

    fn app(&self, node: &Lab) -> Command {
        let mut app = node.app("--each --local 0");
        app.args(&self.files);
        app
    }

    fn run(&self, fleet: &Fleet, remote: &Remote, round_trip: Duration, is_failing: bool) -> bool {
        let (writer, reader) = (fleet.node(), fleet.node());
        let set_up = |app: Command| {
            let mut app = by_default(app);
            app.envs(remote.variables.iter().cloned());
            app
        };
        let (first_run, _) = time(set_up(fleet.writing(&remote.address, self.app(&writer))));
        remote.distance.take_connections();
        let (start, hits) = time(set_up(fleet.reading(&remote.address, self.app(&reader))));
        let connections = remote.distance.take_connections();
        reader.empty_driver_cache();
        let (warm, _) = time(self.app(&reader));

        // A bundle is compressed as a remote's objects are.
        let export = writer.clstash("export all.clstash --json").run();
        let transfer = export.json()["bytes"].as_f64().unwrap() / f64::from(BYTES_A_SECOND);
        let slack = if is_failing { 2.0 } else { 1.0 };
        let first_target = slack * (1.1 * self.uncached + 2.0);
        let start_target = slack * (warm + 8.0 * round_trip.as_secs_f64() + transfer);
        let verdicts = [
            first_run <= first_target,
            hits == self.files.len(),
            start <= start_target,
        ];
        let [for_writer, for_hits, for_start] = verdicts.map(verdict);
        println!(
            "  the writer's first run: {first_run:.2} s, and {:.2} s with no cache; target {first_target:.2} s: {for_writer}",
            self.uncached
        );
        println!("  a new node: {hits} hits on {connections} connections; target all: {for_hits}");
        println!(
            "  its start: {start:.2} s, and {warm:.2} s when warm; target {start_target:.2} s: {for_start}"
        );
        !verdicts.contains(&false)
    }
}
