//! A fleet on one machine: 64 fresh nodes start from one push to nginx on loopback, on PoCL.
//! Then the cost of a remote hit, against a local hit and a bare download of the same object.

#[path = "../tests/fleet/mod.rs"]
mod fleet;
#[path = "../tests/servers/mod.rs"]
mod servers;
#[path = "../tests/support/mod.rs"]
mod support;

use std::fs;
use std::process::{Command, ExitCode};
use std::time::Instant;

use fleet::Fleet;
use servers::nginx::Nginx;
use support::{Finish, Lab, Run, Runtime, files_under, fixture};

const NODES: usize = 64;
const ROUNDS: usize = 101;
/// Each is built together with `1.cl`, whose kernel is launched and checked.
const PROGRAMS: [&str; 2] = ["blur.cl", "heavy.cl"];

struct Bench {
    fleet: Fleet,
    nginx: Nginx,
}

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args().skip(1).collect();
    if let [mode, url] = &args[..]
        && mode == "download"
    {
        download(url);
        return ExitCode::SUCCESS;
    }
    let bench = Bench {
        fleet: Fleet::new(Runtime::Pocl),
        nginx: Nginx::start(),
    };
    let publish = |program| {
        app(&bench.fleet.publisher, program)
            .run()
            .gives(1)
            .text("key")
    };
    let keys = PROGRAMS.map(publish);
    bench.fleet.push(&bench.nginx.url("dav")).run();
    bench.print_traffic("one push", 1);

    let mut is_met = bench.start_nodes();
    for (program, key) in PROGRAMS.iter().zip(&keys) {
        is_met &= bench.time_hits(program, key);
    }
    ExitCode::from(u8::from(!is_met))
}

/// The least that a new process can do to have the object: connect, ask, and save it.
fn download(url: &str) {
    let started = Instant::now();
    let mut answer = servers::agent().get(url).call().unwrap();
    assert_eq!(answer.status(), 200);
    fs::write("downloaded", answer.body_mut().read_to_vec().unwrap()).unwrap();
    println!("{}", started.elapsed().as_secs_f64() * 1e3);
}

fn app(node: &Lab, program: &str) -> Command {
    let mut command = node.app("1.cl");
    command.arg(fixture(program));
    command
}

impl Bench {
    fn reader(&self, node: &Lab, program: &str) -> Command {
        self.fleet
            .reading(&self.nginx.url("static"), app(node, program))
    }

    fn start_nodes(&self) -> bool {
        let mut compiles = 0;
        for _ in 0..NODES {
            let node = self.fleet.node();
            for program in PROGRAMS {
                let mut app = self.reader(&node, program);
                app.env("POCL_LEAVE_KERNEL_COMPILER_TEMP_FILES", "1");
                // The publisher lends its spy, which would otherwise be compiled for each node.
                let (run, calls) = self.fleet.publisher.spy(&mut app);
                run.gives(1);
                compiles += calls
                    .iter()
                    .filter(|call| call.contains("WithSource"))
                    .count();
            }
            let left_by_pocl = files_under(&node.driver_cache());
            compiles += left_by_pocl
                .iter()
                .filter(|file| file.ends_with("parallel.bc"))
                .count();
        }
        self.print_traffic("each node", NODES);
        println!(
            "{NODES} nodes: {compiles} compiles, at the build or at a launch; target 0: {}",
            verdict(compiles == 0)
        );
        compiles == 0
    }

    fn print_traffic(&self, label: &str, shares: usize) {
        let requests = self.nginx.take_requests();
        let column = |at| {
            let bytes = |line: &String| line.split(' ').nth(at).unwrap().parse::<usize>().unwrap();
            requests.iter().map(bytes).sum::<usize>() / shares
        };
        println!(
            "{label}: {} requests for {} programs, {} bytes sent, {} received",
            requests.len() as f64 / shares as f64,
            PROGRAMS.len(),
            column(3),
            column(4)
        );
    }

    /// Every time is taken inside a new process, and each hit has an empty driver's cache.
    fn time_hits(&self, program: &str, key: &str) -> bool {
        let node = self.fleet.node();
        let hit = |place| -> Run {
            node.empty_driver_cache();
            self.reader(&node, program)
                .run()
                .is("hit")
                .because(place)
                .gives(1)
        };
        let time = |run: Run| run.json()["build_ms"].as_f64().unwrap();
        let entry = hit("the remote").entry();
        let url = format!("{}/v1-{key}", self.nginx.url("static"));
        let mut bare = node.command(std::env::current_exe().unwrap());
        bare.args(["download", &url]);
        let mut round = |_| {
            fs::remove_file(&entry).unwrap();
            let (remote, local) = (time(hit("the remote")), time(hit("the local cache")));
            [remote, local, bare.run().json().as_f64().unwrap()]
        };
        let rounds: Vec<_> = (0..ROUNDS).map(&mut round).collect();
        let [remote, local, bare] = [0, 1, 2].map(|column| {
            let mut times: Vec<_> = rounds.iter().map(|round| round[column]).collect();
            times.sort_by(f64::total_cmp);
            times[ROUNDS / 2]
        });
        let size = |path: &std::path::Path| path.metadata().unwrap().len();
        let ratio = remote / (local + 2.0 * bare);
        println!(
            "{program}: an object of {} bytes, an entry of {}",
            size(&self.nginx.object(key)),
            size(&entry)
        );
        println!(
            "  medians of {ROUNDS}: remote hit {remote:.2} ms, local hit {local:.2} ms, bare download {bare:.2} ms"
        );
        println!(
            "  remote / (local + 2 downloads) = {ratio:.2}; target at most 1: {}",
            verdict(ratio <= 1.0)
        );
        ratio <= 1.0
    }
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "MISSED" }
}
