//! Starts one kernel in three ways, twice each, and then an app after an upgrade of its driver.
//! Every start is a new process that finds the driver's own cache empty, as in a fresh container.

mod start;

use std::error::Error;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use clstash::{DeviceInfo, DeviceSelector};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const WAYS: [(&str, &str); 3] = [
    ("source", "no cache"),
    ("plain", "a plain saved binary"),
    ("clstash", "clstash"),
];

/// How many programs the app of the second part has.
const PROGRAMS: u32 = 10;

const NEXT: &str = "\
Try it on your own work:
  cargo install --locked --path . && clstash install-layer
  clstash run -- ./my-app        any OpenCL app; its second run compiles nothing
  clstash bench my-kernel.cl     this comparison, for your kernel";

fn main() -> Result<()> {
    let device = DeviceSelector::default().select()?.remove(0);
    if let [_, way, programs, folder] = &Vec::from_iter(std::env::args_os())[..] {
        let programs = programs.to_string_lossy().parse()?;
        let time = start::run(&way.to_string_lossy(), programs, folder.as_ref(), &device)?;
        println!("{}", time.as_secs_f64());
        return Ok(());
    }
    show_later_starts(&device)?;
    show_upgrade(&device)?;
    println!("\nEvery result was right.\n\n{NEXT}");
    Ok(())
}

fn show_later_starts(device: &DeviceInfo) -> Result<()> {
    println!(
        "Time to the first result of fixtures/heavy.cl on {}.",
        device.name
    );
    println!(
        "Each start is a new process with the driver's cache empty, as in a fresh container.\n"
    );
    println!("{:20}{:>14}{:>14}", "", "first start", "later starts");
    let (kept, mut later) = (tempfile::tempdir()?, Vec::new());
    for (way, label) in WAYS {
        show(format!("{label:20}"))?;
        let first = start_anew(way, 1, kept.path(), device)?;
        show(format!("{first:>14.1?}"))?;
        let second = start_anew(way, 1, kept.path(), device)?;
        show(format!("{second:>14.1?}\n"))?;
        later.push(second.as_secs_f64());
    }
    let [source, plain] = [0, 1].map(|way| later[way] / later[2]);
    println!(
        "\nLater starts with clstash are {source:.1}× as fast as with no cache, and {plain:.1}× as"
    );
    println!("fast as with the binary that hand-made caches keep.");
    Ok(())
}

fn show_upgrade(device: &DeviceInfo) -> Result<()> {
    println!(
        "\nAn app with {PROGRAMS} programs runs once. Then its driver is upgraded, so that no entry"
    );
    println!("serves any more. These are whole starts after that, to the exit.\n");
    let kept = tempfile::tempdir()?;
    start_anew("clstash", PROGRAMS, kept.path(), device)?;
    let cache = start::cache_in(kept.path())?;
    for entry in cache.entries()? {
        cache.remove_entry(entry.key)?;
    }
    let mut times = Vec::new();
    for (way, label) in [WAYS[0], WAYS[2]] {
        show(format!("{label:20}"))?;
        let started = Instant::now();
        start_anew(way, PROGRAMS, kept.path(), device)?;
        times.push(started.elapsed());
        show(format!("{:>14.1?}\n", started.elapsed()))?;
    }
    let (gain, cores) = (
        times[0].div_duration_f64(times[1]),
        std::thread::available_parallelism()?,
    );
    println!(
        "\nclstash knew what would come, and compiled it ahead on {cores} cores: {gain:.1}× as fast."
    );
    Ok(())
}

fn show(text: String) -> std::io::Result<()> {
    print!("{text}");
    std::io::stdout().flush()
}

/// Only the folder `kept` outlasts the process.
fn start_anew(way: &str, programs: u32, kept: &Path, device: &DeviceInfo) -> Result<Duration> {
    let empty = tempfile::tempdir()?;
    let mut command = Command::new(std::env::current_exe()?);
    command
        .args([way, &programs.to_string()])
        .arg(kept)
        .stderr(Stdio::inherit());
    command.envs(device.cache_variable.map(|name| (name, empty.path())));
    let output = command.output()?;
    if !output.status.success() {
        return Err(format!("a start failed ({})", output.status).into());
    }
    let seconds = String::from_utf8(output.stdout)?.trim().parse()?;
    Ok(Duration::from_secs_f64(seconds))
}
