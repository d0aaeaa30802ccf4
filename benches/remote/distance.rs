//! A writer and a new node with default settings, at several distances from their remote.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::fleet::{Fleet, by_default};
use crate::servers::distance::Distance;
use crate::servers::nginx::Nginx;
use crate::servers::seaweed::{BUCKET, Seaweed, WRITER};
use crate::support::{self, Finish, Lab, Runtime, files_under, probe};
use crate::verdict;

/// Each is a round trip in milliseconds, and the share of requests that fail.
const LINKS: [(u64, f64); 5] = [(300, 0.0), (120, 0.0), (30, 0.0), (0, 0.0), (120, 0.05)];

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
    round_trip: Duration,
    /// Failing requests may double each time.
    slack: f64,
    /// The address and the variables that lead past the relay and its failures.
    direct: (String, Vec<(&'static str, String)>),
}

impl Remote {
    fn set_up(&self, app: Command) -> Command {
        let mut app = by_default(app);
        app.env_remove("CLSTASH_JOBS");
        app.envs(self.variables.iter().cloned());
        app
    }

    fn fill(&self, fleet: &Fleet, writer: &Lab) {
        let push = self.set_up(writer.clstash("push"));
        let (address, variables) = self.direct.clone();
        fleet.writing(&address, push).envs(variables).run();
    }
}

fn slack(losses: f64) -> f64 {
    if losses > 0.0 { 2.0 } else { 1.0 }
}

/// With a `count`, only that many small programs are built. Otherwise 300 are, and darktable's.
///
/// A writer takes far longer than a new node. So a run that `is_quick` times only the first, on
/// the longest link, and fills the other remotes by `push`. It uses rusticl, which compiles faster.
pub fn measure(count: Option<usize>, is_quick: bool) -> bool {
    let runtime = if is_quick {
        Runtime::Rusticl
    } else {
        Runtime::Pocl
    };
    let (fleet, s3) = (Fleet::new(runtime), Seaweed::start());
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
        let mut writer = None;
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
                match writer.as_ref().filter(|_| is_quick) {
                    Some(writer) => remote.fill(&fleet, writer),
                    None => is_met &= workload.write(&fleet, &remote, writer.insert(fleet.node())),
                }
                is_met &= workload.read(&fleet, &remote);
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
        round_trip,
        slack: slack(losses),
        direct: (nginx.url("dav"), Vec::new()),
    }
}

/// Its failures are cut connections.
fn on_seaweedfs(s3: &Seaweed, folder: &str, round_trip: Duration, losses: f64) -> Remote {
    let distance = Distance::to(&s3.endpoint, round_trip);
    distance.lose(losses);
    let address = format!("s3://{BUCKET}/{folder}");
    Remote {
        address: address.clone(),
        variables: vec![
            ("AWS_ENDPOINT_URL", distance.url(&s3.endpoint)),
            ("AWS_ACCESS_KEY_ID", WRITER[0].into()),
            ("AWS_SECRET_ACCESS_KEY", WRITER[1].into()),
        ],
        distance,
        round_trip,
        slack: slack(losses),
        direct: (address, vec![("AWS_ENDPOINT_URL", s3.endpoint.clone())]),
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

    fn write(&self, fleet: &Fleet, remote: &Remote, writer: &Lab) -> bool {
        let (first_run, _) = time(remote.set_up(fleet.writing(&remote.address, self.app(writer))));
        let target = remote.slack * (1.1 * self.uncached + 2.0);
        println!(
            "  the writer's first run: {first_run:.2} s, and {:.2} s with no cache; target {target:.2} s: {}",
            self.uncached,
            verdict(first_run <= target)
        );
        let unsent = files_under(&writer.cache().join("v1/unsent")).len();
        println!("  at its end, {unsent} uploads had not been read back");
        first_run <= target
    }

    fn read(&self, fleet: &Fleet, remote: &Remote) -> bool {
        let reader = fleet.node();
        remote.distance.take_connections();
        remote.distance.take_time_for_downloads();
        let (start, hits) = time(remote.set_up(fleet.reading(&remote.address, self.app(&reader))));
        let connections = remote.distance.take_connections();
        let transfer = remote.distance.take_time_for_downloads().as_secs_f64();
        reader.empty_driver_cache();
        let (warm, _) = time(self.app(&reader));

        let target = remote.slack * (warm + 8.0 * remote.round_trip.as_secs_f64() + transfer);
        let verdicts = [hits == self.files.len(), start <= target];
        let [for_hits, for_start] = verdicts.map(verdict);
        println!("  a new node: {hits} hits on {connections} connections; target all: {for_hits}");
        println!(
            "  its start: {start:.2} s, {warm:.2} s when warm, and {transfer:.2} s for the bytes; target {target:.2} s: {for_start}"
        );
        !verdicts.contains(&false)
    }
}
