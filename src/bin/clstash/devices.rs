//! `clstash devices`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use clstash::{DeviceInfo, DeviceSelector};

use crate::args::{DeviceArgs, Global};
use crate::output::{self, Row, clean};

/// List the OpenCL devices, and how each is cached
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  clstash devices\n  clstash devices --device gpu --write-config devices.toml"
)]
#[command(mut_arg("device", |arg| arg.help("List only these: a type, an index, or part of a name")))]
pub struct Args {
    #[command(flatten)]
    devices: DeviceArgs,
    /// Write the listed devices as a configuration for --device-config; `-` prints it
    #[arg(long, value_name = "FILE")]
    write_config: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long, requires = "write_config")]
    force: bool,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<ExitCode> {
    let devices = args
        .devices
        .selector()?
        .map_or_else(|| "all".parse(), Ok)?
        .select()?;
    if let Some(path) = &args.write_config {
        let text = DeviceSelector::configuration(&devices);
        if path.as_os_str() == "-" {
            output::bytes(text.as_bytes());
            return Ok(ExitCode::SUCCESS);
        }
        write_config(path, &text, args.force)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    output::list(&devices)?;
    for device in devices.iter().filter(|_| !global.json) {
        if let Some(why) = device.unidentified {
            let index = device.index;
            output::line(format_args!(
                "\nThe compiler of device {index} is not fully identified: {why}."
            ));
        }
    }
    Ok(ExitCode::SUCCESS)
}

impl Row for DeviceInfo {
    const TITLES: &[&str] = &[">#", "Device", "Type", "Platform", "Driver", "Cached as"];

    fn cells(&self) -> impl IntoIterator<Item = String> {
        [
            self.index.to_string(),
            clean(&self.name),
            clean(self.device_type),
            clean(&self.platform),
            clean(&self.driver_version),
            clean(&self.caching),
        ]
    }
}

/// People edit this file, and may mistype its name as that of another.
fn write_config(path: &Path, text: &str, replaces: bool) -> anyhow::Result<()> {
    let has_content = path
        .metadata()
        .is_ok_and(|old| old.is_file() && old.len() > 0);
    let is_same = || std::fs::read(path).is_ok_and(|old| old == text.as_bytes());
    anyhow::ensure!(
        replaces || !has_content || is_same(),
        "it exists and holds something else; --force replaces it"
    );
    Ok(std::fs::write(path, text)?)
}
