//! A fleet on one machine, on PoCL, with its servers on loopback.
//!
//! `cargo bench --bench remote -- [hits | nginx | seaweedfs] [NODES SHAPES]` runs one part, or all.
//! So does `-- distance [PROGRAMS]`, and `-- quick-distance [PROGRAMS]` times only one writer.

mod distance;
#[path = "../../tests/fleet/mod.rs"]
mod fleet;
mod hits;
mod node;
mod race;
#[path = "../../tests/servers/mod.rs"]
mod servers;
#[path = "../../tests/support/mod.rs"]
mod support;

use std::process::ExitCode;

fn main() -> ExitCode {
    let args = Vec::from_iter(std::env::args().skip(1).filter(|arg| arg != "--bench"));
    let (numbers, words): (Vec<_>, Vec<_>) =
        (args.iter().map(String::as_str)).partition(|arg| arg.parse::<usize>().is_ok());
    let numbers = Vec::from_iter(numbers.iter().flat_map(|number| number.parse::<usize>()));
    let size = <[usize; 2]>::try_from(&numbers[..]).unwrap_or([64, 20]);
    let run = |part: &str| match part {
        "hits" => hits::measure(),
        "distance" => distance::measure(numbers.first().copied(), false),
        "quick-distance" => distance::measure(numbers.first().copied(), true),
        "nginx" => race::on_nginx(size),
        "seaweedfs" => race::on_seaweedfs(size),
        _ => panic!("there is no part {part:?}"),
    };
    let verdicts = match words[..] {
        ["download", url] => return hits::download(url),
        ["node"] => return node::launch(&numbers),
        [] => ["hits", "nginx", "seaweedfs", "distance"].map(run).to_vec(),
        _ => words.into_iter().map(run).collect(),
    };
    ExitCode::from(u8::from(verdicts.contains(&false)))
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "MISSED" }
}
