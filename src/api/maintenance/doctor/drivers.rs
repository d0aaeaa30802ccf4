//! The loader, the drivers, and what the drivers need.

use std::path::{Path, PathBuf};

use super::Findings;
use super::folders::check_writable;
use crate::common::error::Result;
use crate::driver::{self, Driver, Support};
use crate::opencl::{Api, Platform};
use crate::{Cache, DeviceInfo};

pub(super) fn check(cache: &Cache, findings: &mut Findings) {
    super::vendor_files::check(findings.about("loader"));
    if let Err(error) = check_platforms(cache, findings) {
        let fix = error.first_hint().unwrap_or("reinstall the driver");
        findings.error(error.message(), fix);
    }
}

fn check_platforms(cache: &Cache, findings: &mut Findings) -> Result<()> {
    let api = Api::loader()?;
    let platforms = Platform::all(api)?;
    let identities = platforms.iter().map(|platform| platform.identity(api));
    let identities = identities.collect::<Result<Vec<_>>>()?;
    let names: Vec<_> = identities
        .iter()
        .map(|platform| platform.name.as_str())
        .collect();
    findings.ok(format_args!("it finds {}", names.join(", ")));
    let has_nvidia = identities
        .iter()
        .any(|platform| driver::of(platform).name == "NVIDIA");
    if Path::new("/dev/nvidiactl").exists() && !has_nvidia {
        findings.warning(
            "an NVIDIA GPU is here, but its OpenCL driver is not found",
            "write libnvidia-opencl.so.1 into /etc/OpenCL/vendors/nvidia.icd",
        );
    }
    let devices = DeviceInfo::all()?;
    findings.about("driver");
    if devices.is_empty() {
        findings.error(
            "no driver has a device",
            "check that the hardware is visible here, or install PoCL for the CPU",
        );
    }
    for platform in &identities {
        let driver = driver::of(platform);
        let own: Vec<_> = devices
            .iter()
            .filter(|device| device.platform == platform.name)
            .collect();
        own.iter()
            .for_each(|device| check_device(cache, driver, device, findings));
        // PoCL hides its devices if it cannot make its cache.
        let moved = moved_cache(driver);
        let folder = match driver.code.required_cache() {
            Some(usual) => moved.or(Some(usual)),
            None => moved.filter(|_| !own.is_empty()),
        };
        folder.inspect(|folder| check_driver_cache(driver, folder, findings));
        if let Some(tool) = driver.code.missing_tool() {
            let name = driver.name;
            findings.warning(
                format_args!("{name}: `{tool}` is not on the PATH, and is needed for any shape that an entry lacks"),
                "install binutils, or prewarm every shape that the app launches",
            );
        }
        let signed = Vec::from_iter(driver::variables(driver.variables.is_signed).into_keys());
        if !signed.is_empty() && !own.is_empty() {
            let (name, signed) = (driver.name, signed.join(", "));
            findings.ok(format_args!(
                "{name}: keys hold the value of {signed}, so apps need the same to hit"
            ));
        }
    }
    Ok(())
}

fn check_device(cache: &Cache, driver: &Driver, device: &DeviceInfo, findings: &mut Findings) {
    let DeviceInfo {
        name,
        driver_version,
        caching,
        ..
    } = device;
    let text = format!("{name} ({} {driver_version}): {caching}", device.driver);
    let settings = &cache.engine.settings;
    match driver.support {
        Support::Broken(_) if !settings.broken_drivers => {
            findings.warning(
                text,
                "upgrade the driver, or set CLSTASH_BROKEN_DRIVERS=on to cache all the same",
            );
        }
        Support::Untested => {
            findings.warning(
                text,
                "run `clstash doctor --drivers`, and check your programs' results on a hit",
            );
        }
        _ if caching.starts_with("plain") => {
            findings.warning(
                text,
                "keep the `clstash` command where apps find it, or run `clstash finish` after them",
            );
        }
        _ => findings.ok(text),
    }
    if let Some(why) = device.unidentified {
        findings.warning(
            format_args!("{name}: its compiler is not fully identified: {why}"),
            "clstash signs all that the driver's libraries name; send us `clstash doctor --drivers --json` to have the driver described",
        );
    }
}

fn moved_cache(driver: &Driver) -> Option<PathBuf> {
    let folder = crate::host::environment::get(driver.cache.variable?)?;
    (!folder.is_empty()).then(|| folder.into())
}

fn check_driver_cache(driver: &Driver, folder: &Path, findings: &mut Findings) {
    let (name, shown) = (driver.name, folder.display());
    let Err(error) = check_writable(folder) else {
        return findings.ok(format_args!("{name}: its own cache is {shown}"));
    };
    let text = format!("{name}: cannot write its own cache {shown}: {error}");
    let fix = format!(
        "set {} to a folder that can be written",
        driver.cache.variable.unwrap_or_default()
    );
    match driver.code.required_cache() {
        // Such a driver unpacks every binary there.
        Some(_) => findings.error(text, fix),
        None => findings.warning(text, fix),
    }
}
