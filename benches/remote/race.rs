//! Nodes with empty folders build one program against an empty remote, then launch all at once.
//!
//! Node N launches shape N modulo SHAPES. The first node of each shape exits at once, the second is
//! a server that is killed at the end, and the rest are killed within two seconds of their launch.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use crate::fleet::{Fleet, by_default, compiling};
use crate::servers::nginx::Nginx;
use crate::servers::seaweed::{BUCKET, Seaweed, WRITER};
use crate::support::{self, Finish, Lab, Runtime, files_under};
use crate::verdict;

struct Race<'a> {
    fleet: Fleet,
    remote: String,
    variables: &'a [(&'a str, &'a str)],
}

/// nginx has no conditional put, and this location no listing.
pub fn on_nginx([nodes, shapes]: [usize; 2]) -> bool {
    let nginx = Nginx::start();
    let race = Race {
        fleet: Fleet::new(Runtime::Pocl),
        remote: nginx.url("dav"),
        variables: &[],
    };
    println!("nginx");
    race.run(nodes, shapes);
    print_traffic(&nginx, "each node of the race", nodes);
    let (reader, writer) = (race.fleet.node(), race.fleet.node());
    let is_met = race.check(&reader, shapes);
    print_traffic(&nginx, "that node's first start", 1);
    let start = |label, mut app: Command| {
        app.run();
        print_traffic(&nginx, label, 1);
    };
    let read = || race.fleet.reading(&race.remote, app(&reader, [1]));
    let an_hour_later = || {
        for note in files_under(&reader.cache().join("v1/notes")) {
            support::set_time(note, SystemTime::now() - Duration::from_secs(3600));
        }
        read()
    };
    start("a later start", read());
    start("an hour later", an_hour_later());
    start("a writer's first start", race.writing(app(&writer, [1])));
    start(
        "that writer, with a new shape",
        race.writing(app(&writer, [shapes + 1])),
    );
    start("the first node, an hour after that", an_hour_later());
    is_met
}

pub fn on_seaweedfs([nodes, shapes]: [usize; 2]) -> bool {
    let s3 = Seaweed::start();
    let race = Race {
        fleet: Fleet::new(Runtime::Pocl),
        remote: format!("s3://{BUCKET}/fleet"),
        variables: &[
            ("AWS_ENDPOINT_URL", &s3.endpoint),
            ("AWS_ACCESS_KEY_ID", WRITER[0]),
            ("AWS_SECRET_ACCESS_KEY", WRITER[1]),
        ],
    };
    println!("SeaweedFS");
    race.run(nodes, shapes);
    race.check(&race.fleet.node(), shapes)
}

fn app(node: &Lab, shapes: impl IntoIterator<Item = usize>) -> Command {
    let mut command = node.command(std::env::current_exe().unwrap());
    command
        .arg("node")
        .args(shapes.into_iter().map(|shape| shape.to_string()));
    command
}

impl Race<'_> {
    fn writing(&self, mut command: Command) -> Command {
        command.envs(self.variables.iter().copied());
        by_default(self.fleet.writing(&self.remote, command))
    }

    fn run(&self, nodes: usize, shapes: usize) {
        let labs = Vec::from_iter((0..nodes).map(|_| self.fleet.node()));
        let all_built = Barrier::new(nodes);
        let live = |number: usize| -> (Child, Instant) {
            let mut app = self.writing(app(&labs[number], [1 + number % shapes]));
            let mut child = app
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap();
            let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
            lines.next();
            all_built.wait();
            writeln!(child.stdin.as_ref().unwrap()).unwrap();
            assert_eq!(lines.next().unwrap().unwrap(), "launched");
            let launched = Instant::now();
            match number / shapes {
                0 => assert!(child.wait().unwrap().success()),
                1 => {}
                _ => {
                    thread::sleep(Duration::from_millis(
                        fastrand::Rng::with_seed(number as u64).u64(..2000),
                    ));
                    child.kill().unwrap();
                }
            }
            (child, launched)
        };
        let lives: Vec<_> = thread::scope(|scope| {
            let threads =
                Vec::from_iter((0..nodes).map(|number| scope.spawn(move || live(number))));
            threads.into_iter().map(|own| own.join().unwrap()).collect()
        });
        let last_launch = lives.iter().map(|life| life.1).max().unwrap();
        for (mut child, _) in lives {
            let _ = child.kill();
            child.wait().unwrap();
        }
        println!(
            "  {nodes} nodes, {shapes} shapes: all had ended {:.1?} after the last launch, {} by SIGKILL",
            last_launch.elapsed(),
            nodes.saturating_sub(shapes),
        );
    }

    fn check(&self, node: &Lab, shapes: usize) -> bool {
        let mut app = by_default(self.fleet.reading(&self.remote, app(node, 1..=shapes)));
        let (run, compiles) = compiling(node, app.envs(self.variables.iter().copied()));
        let outcome = run.stdout.lines().next().unwrap();
        let is_met = outcome == "hit" && compiles == 0;
        println!(
            "  a fresh node launches every shape: {outcome}, {compiles} compiles; target 0: {}",
            verdict(is_met)
        );
        is_met
    }
}

/// With HTTP's headers.
fn print_traffic(nginx: &Nginx, label: &str, shares: usize) {
    let requests = nginx.take_requests();
    let column = |at| {
        let bytes = |line: &String| line.split(' ').nth(at).unwrap().parse::<usize>().unwrap();
        requests.iter().map(bytes).sum::<usize>() / shares
    };
    let puts = requests
        .iter()
        .filter(|line| line.starts_with("PUT"))
        .count();
    println!(
        "  {label}: {:.1} requests, {:.1} of them PUT; {} bytes sent, {} received",
        requests.len() as f64 / shares as f64,
        puts as f64 / shares as f64,
        column(3),
        column(4)
    );
}
