//! An app that works without clstash works the same with it, whatever it does to its process.

#![cfg(target_os = "linux")]

mod differential;
mod eviction;
#[path = "../fake_driver/mod.rs"]
mod fake_driver;
mod loaders;
mod options;
mod plugins;
mod process;
mod remote;
#[path = "../layer/runs.rs"]
#[allow(dead_code, reason = "the layer's own tests use the rest")]
mod runs;
#[path = "../servers/mod.rs"]
mod servers;
#[path = "../support/mod.rs"]
mod support;
mod users;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use support::Finish;

/// `host.c`.
static HOST: LazyLock<PathBuf> = LazyLock::new(|| compile("guest/host.c"));

fn compile(source: &str) -> PathBuf {
    let built = Path::new(env!("CARGO_TARGET_TMPDIR")).join(source.replace(['/', '.'], "-"));
    // Another run may be using the last one.
    let new = built.with_extension(std::process::id().to_string());
    Command::new("cc")
        .arg(Path::new("tests").join(source))
        .args(["-g", "-pthread", "-lOpenCL", "-ldl", "-o"])
        .arg(&new)
        .run();
    std::fs::rename(new, &built).unwrap();
    built
}
