//! What signing costs, against reading and hashing the same bytes, and as the input grows.
//!
//! Run it with `cargo bench --bench signature`. It fails if a target is missed.

use std::collections::BTreeSet;
use std::fs;
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::time::Instant;

use clstash::scanner::{scan_includes, sign_source};
use sha2::{Digest, Sha256};

/// With this and a program's path and options, the benchmark signs once and prints the time.
const ONCE: &str = "--sign-once";
const ROUNDS: usize = 31;

struct Program {
    path: PathBuf,
    options: String,
}

impl Program {
    fn sign(&self) {
        let source: Arc<[u8]> = fs::read(&self.path).unwrap().into();
        black_box(sign_source(&source, &self.options).expect("it was bypassed"));
    }

    fn files(&self) -> BTreeSet<PathBuf> {
        let options = Vec::from_iter(self.options.split(' ').map(str::to_owned));
        let headers = scan_includes(&fs::read(&self.path).unwrap(), &options, &[]).files();
        headers.into_iter().chain([self.path.clone()]).collect()
    }
}

fn main() -> ExitCode {
    if let [_, flag, path, options] = &Vec::from_iter(std::env::args())[..]
        && flag == ONCE
    {
        let program = Program {
            path: path.into(),
            options: options.clone(),
        };
        println!("{}", milliseconds(|| program.sign()));
        return ExitCode::SUCCESS;
    }
    let kernel = median_hashcat_kernel();
    let files = kernel.files();
    let (name, megabytes) = (kernel.path.file_name().unwrap(), size(&files) as f64 / 1e6);
    println!(
        "hashcat's {}: {} files, {megabytes:.1} MB",
        name.display(),
        files.len()
    );
    let read_and_hash = || {
        for path in &files {
            black_box(Sha256::digest(fs::read(path).unwrap()));
        }
    };
    let mut met = compare(
        "signing, over reading and hashing",
        4.0,
        || kernel.sign(),
        read_and_hash,
    );

    let scratch = tempfile::tempdir().unwrap();
    let [one, ten] = [1, 10].map(|count| copies(&kernel, count, scratch.path()));
    met &= compare("ten times the files", 12.0, || ten.sign(), || one.sign());
    let [one, ten] = [200, 2000].map(|count| small_headers(count, scratch.path()));
    met &= compare(
        "ten times as many small headers",
        12.0,
        || ten.sign(),
        || one.sign(),
    );

    darktable();
    if met {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

/// Times the two in turns, and takes the best of each: other work on the machine only adds.
fn compare(what: &str, target: f64, measured: impl Fn(), baseline: impl Fn()) -> bool {
    let rounds = (0..ROUNDS).map(|_| (milliseconds(&measured), milliseconds(&baseline)));
    let (measured, baseline): (Vec<_>, Vec<_>) = rounds.unzip();
    let [measured, baseline] =
        [measured, baseline].map(|times| times.into_iter().fold(f64::MAX, f64::min));
    let ratio = measured / baseline;
    let verdict = if ratio <= target { "met" } else { "MISSED" };
    println!(
        "{what}: {measured:.2} ms / {baseline:.2} ms = {ratio:.2}x (at most {target}x: {verdict})"
    );
    ratio <= target
}

fn median_hashcat_kernel() -> Program {
    let folder = fetch("hashcat");
    let macros = "-DKERNEL_STATIC -DXM2S(x)=#x -DM2S(x)=XM2S(x) -DINCLUDE_PATH";
    let mut kernels = programs(&folder, &format!("{macros}={}", folder.display()));
    kernels.sort_by_cached_key(|kernel| size(&kernel.files()));
    kernels.swap_remove(kernels.len() / 2)
}

/// A program that includes several copies of a kernel's files, each with bytes of its own.
fn copies(kernel: &Program, count: usize, scratch: &Path) -> Program {
    let mut source = String::new();
    for copy in 0..count {
        let folder = scratch.join(format!("copy{copy}"));
        fs::create_dir_all(&folder).unwrap();
        for file in kernel.files() {
            let text = fs::read_to_string(&file).unwrap();
            let text = text.replace("(INCLUDE_PATH/", &format!("(INCLUDE_PATH/copy{copy}/"));
            fs::write(
                folder.join(file.file_name().unwrap()),
                format!("{text}// {copy}\n"),
            )
            .unwrap();
        }
        let name = kernel.path.file_name().unwrap();
        source += &format!("#include \"{}\"\n", folder.join(name).display());
    }
    let (macros, _) = kernel.options.rsplit_once('=').unwrap();
    let path = scratch.join(format!("copies{count}.cl"));
    fs::write(&path, source).unwrap();
    Program {
        path,
        options: format!("{macros}={}", scratch.display()),
    }
}

fn small_headers(count: usize, scratch: &Path) -> Program {
    let mut source = String::new();
    for number in 0..count {
        let text = format!("#include \"{}.h\"\n#define M{number} 1\n", number / 2);
        fs::write(scratch.join(format!("{number}.h")), text).unwrap();
        source += &format!("#include <{number}.h>\n");
    }
    let path = scratch.join(format!("small{count}.cl"));
    fs::write(&path, source).unwrap();
    Program {
        path,
        options: format!("-I{}", scratch.display()),
    }
}

/// A hit signs once, in a new process, where page faults weigh most.
fn darktable() {
    let folder = fetch("darktable");
    let time = |program: &Program| {
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.arg(ONCE).arg(&program.path).arg(&program.options);
        median(
            (0..5)
                .map(|_| output(&mut child).parse().unwrap())
                .collect(),
        )
    };
    let programs = programs(&folder, &format!("-I{}", folder.display()));
    let times = Vec::from_iter(programs.iter().map(time));
    let most = times.iter().copied().fold(0.0, f64::max);
    let (count, median) = (times.len(), median(times));
    println!(
        "darktable's {count} programs, a new process each: median {median:.3} ms, most {most:.3} ms"
    );
}

fn programs(folder: &Path, options: &str) -> Vec<Program> {
    let names = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().file_name());
    let names: BTreeSet<_> = names.map(|name| name.into_string().unwrap()).collect();
    let names = names
        .iter()
        .filter(|name| name.ends_with(".cl") && !name.starts_with("inc_"));
    names
        .map(|name| Program {
            path: folder.join(name),
            options: options.to_owned(),
        })
        .collect()
}

fn fetch(name: &str) -> PathBuf {
    output(Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/fetch")).arg(name)).into()
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout)
        .unwrap()
        .trim_end()
        .to_owned()
}

fn size(files: &BTreeSet<PathBuf>) -> u64 {
    files
        .iter()
        .map(|path| fs::metadata(path).unwrap().len())
        .sum()
}

fn milliseconds(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64() * 1e3
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
