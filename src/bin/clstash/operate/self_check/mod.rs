//! `clstash doctor --drivers`: what a hit is worth on each device, found by trying one.

mod check;
mod trial;

use clstash::DeviceInfo;
use console::style;
use serde::Serialize;

use crate::args::{Global, setting};
use crate::output::{self, Report, Row, clean, clean_lines, human_ms};
use check::{Check, Checker};
pub use trial::serve;

/// The user's settings that decide what is stored. All others are left out of the check.
const SETTINGS: [&str; 2] = ["native_code", "broken_drivers"];

/// It leaves out the user's settings and caches, so that it can be sent to others.
#[derive(Serialize)]
struct CheckedDevices {
    version: &'static str,
    devices: Vec<CheckedDevice>,
}

#[derive(Serialize)]
struct CheckedDevice {
    #[serde(flatten)]
    device: DeviceInfo,
    #[serde(flatten)]
    check: Check,
}

/// Whether every device gave the right result after a hit.
pub fn run(global: &Global) -> anyhow::Result<bool> {
    let cache = global.cache()?;
    let settings = SETTINGS.map(|name| (name.into(), setting(&cache, name)));
    let devices = DeviceInfo::all()?;
    anyhow::ensure!(
        !devices.is_empty(),
        "no driver has a device; see `clstash doctor`"
    );
    let checker = Checker::new(&devices, settings.into())?;
    let progress = output::progress(devices.len() as u64, "Checking");
    let row = |device: DeviceInfo| {
        progress.set_message(clean(&device.name));
        let check = checker.check(&device)?;
        progress.inc(1);
        Ok(CheckedDevice { device, check })
    };
    let report = CheckedDevices {
        version: env!("CARGO_PKG_VERSION"),
        devices: devices
            .into_iter()
            .map(row)
            .collect::<anyhow::Result<_>>()?,
    };
    progress.finish_and_clear();
    output::report(&report)?;
    Ok(report.devices.iter().all(|row| row.check.problem.is_none()))
}

impl Row for CheckedDevice {
    const TITLES: &[&str] = &[
        ">#",
        "Device",
        "Driver",
        "After a hit",
        "Left to compile",
        ">Miss",
        ">Hit",
    ];

    fn cells(&self) -> impl IntoIterator<Item = String> {
        let Self { device, check } = self;
        let result = match check.right_after_hit {
            Some(true) => style("right").green(),
            Some(false) => style("wrong").red(),
            None => style("no result").red(),
        };
        let left = match check.left_to_compile {
            Some(false) => style("nothing").green(),
            Some(true) => style("some").yellow(),
            None => style("unknown"),
        };
        [
            device.index.to_string(),
            clean(&device.name),
            clean(format_args!("{} {}", device.driver, device.driver_version)),
            result.to_string(),
            left.to_string(),
            check.miss_ms.map(human_ms).unwrap_or_default(),
            check.hit_ms.map(human_ms).unwrap_or_default(),
        ]
    }
}

impl Report for CheckedDevices {
    fn print(&self) {
        output::table(&self.devices);
        for CheckedDevice { device, check } in &self.devices {
            let remark = |text: &str| {
                output::line(format!("\nDevice {}: {}", device.index, clean_lines(text)));
            };
            if let Some(problem) = &check.problem {
                remark(problem);
            }
            if let Some(evidence) = &check.evidence
                && check.left_to_compile != Some(false)
            {
                let (caching, reason) = (&device.caching, check.reason.as_deref().unwrap_or(""));
                remark(&format!(
                    "{evidence}\n  cached as: {caching}\n  the hit: {reason}"
                ));
            }
            if let Some(why) = device.unidentified {
                remark(&format!("its compiler is not fully identified: {why}"));
            }
        }
    }
}
