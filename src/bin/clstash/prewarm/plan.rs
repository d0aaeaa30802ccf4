//! From a manifest to tasks: one for each program and platform.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::Context as _;
use clstash::opencl3::context::Context;
use clstash::{DeviceInfo, DeviceSelector, ErrorKind, Manifest, ManifestProgram};

pub struct Task<'a> {
    pub program: &'a ManifestProgram,
    /// Of one platform.
    pub devices: Vec<DeviceInfo>,
    pub label: String,
}

#[derive(Default)]
pub struct Plan<'a> {
    pub tasks: Vec<Task<'a>>,
    pub without_device: Vec<(&'a ManifestProgram, clstash::Error)>,
}

/// `forced` stands in for the devices of every program.
pub fn plan<'a>(
    manifest: &'a Manifest,
    forced: Option<&DeviceSelector>,
) -> clstash::Result<Plan<'a>> {
    let mut plan = Plan::default();
    let runs: Vec<_> = manifest
        .programs()
        .chunk_by(|a, b| forced.is_some() || a.devices() == b.devices())
        .collect();
    for &programs in &runs {
        let platforms = match forced.unwrap_or(programs[0].devices()).select() {
            Ok(devices) => DeviceInfo::by_platform(&devices),
            Err(error) if error.kind() == ErrorKind::NoDevice && runs.len() > 1 => {
                plan.without_device
                    .extend(programs.iter().map(|own| (own, error.clone())));
                continue;
            }
            Err(error) => return Err(error),
        };
        for program in programs {
            plan.tasks.extend(platforms.iter().map(|devices| Task {
                program,
                devices: devices.clone(),
                label: match platforms.len() {
                    1 => program.to_string(),
                    _ => format!("{program} on {}", devices[0].platform),
                },
            }));
        }
    }
    Ok(plan)
}

impl Task<'_> {
    pub fn device_indexes(&self) -> Vec<usize> {
        self.devices.iter().map(|device| device.index).collect()
    }

    /// The best guess at how long it takes that costs no compile.
    pub fn weight(&self) -> u64 {
        let sizes = self.program.files().iter().flat_map(std::fs::metadata);
        let passes = 1 + self.program.shapes().len() as u64;
        sizes
            .map(|file| file.len())
            .sum::<u64>()
            .saturating_mul(passes)
    }
}

/// A context for each set of devices, made once.
#[derive(Default)]
pub struct Contexts(HashMap<Vec<usize>, Context>);

impl Contexts {
    pub fn on(&mut self, indexes: Vec<usize>) -> anyhow::Result<&Context> {
        Ok(match self.0.entry(indexes) {
            Entry::Occupied(made) => made.into_mut(),
            Entry::Vacant(place) => {
                let mut devices = DeviceInfo::all()?;
                devices.retain(|device| place.key().contains(&device.index));
                let context = DeviceInfo::contexts(&devices)?.pop();
                place.insert(context.context("its device is no longer here")?)
            }
        })
    }
}
