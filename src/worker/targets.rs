//! Finding a job's devices. Each context is kept, since making one can take half a second.

use std::path::Path;
use std::sync::Arc;

use crate::common::error::{Error, ErrorKind, Result};
use crate::driver::Target;
use crate::engine::Engine;
use crate::entry::Entry;
use crate::launch_code::start_up;
use crate::opencl::{Api, Context, Device, Platform};
use crate::queue::Devices;

#[derive(Default)]
pub(super) struct Targets(Vec<Target>);

impl Targets {
    /// The devices that have the identity, the driver and the variables of `entry`.
    pub fn of_entry(&mut self, engine: &Engine, cache: &Path, entry: &Entry) -> Result<Target> {
        let machine = entry.signature.machine();
        let of_platform = |subject: &str| {
            let field = machine
                .iter()
                .find(|own| own.tag == "platform" && own.subject == subject);
            field.map(|own| own.value.clone()).unwrap_or_default()
        };
        let devices = Devices {
            platform: (of_platform("name"), of_platform("version")),
            kinds: entry
                .summary
                .devices
                .iter()
                .map(|name| (name.clone(), 0))
                .collect(),
        };
        let fits = |own: &Target| {
            engine
                .key_maker
                .machine(own)
                .is_ok_and(|own| own == machine)
        };
        self.find(engine, cache, &devices, fits)
    }

    /// The first of the `devices` here that `fits`. The drivers' caches lie at `cache`.
    pub fn find(
        &mut self,
        engine: &Engine,
        cache: &Path,
        devices: &Devices,
        fits: impl Fn(&Target) -> bool,
    ) -> Result<Target> {
        let api = Api::loader()?;
        for platform in Platform::all(api)? {
            let Some(chosen) = choose(api, platform, devices) else {
                continue;
            };
            let target = match self.0.iter().find(|own| own.devices == chosen) {
                Some(known) => known.clone(),
                None => self.start(engine, cache, api, &chosen)?,
            };
            if fits(&target) {
                return Ok(target);
            }
        }
        let names = Vec::from_iter(devices.kinds.iter().map(|(name, _)| name.as_str()));
        let message = format!("its device and driver are not here: {}", names.join(", "));
        Err(Error::new(ErrorKind::NoDevice, message))
    }

    fn start(
        &mut self,
        engine: &Engine,
        cache: &Path,
        api: Api,
        devices: &[Device],
    ) -> Result<Target> {
        let target = Target::new(Arc::new(Context::create(api, devices)?), None)?;
        let is_first = (self.0.iter()).all(|own| own.driver.name != target.driver.name);
        if let Some(code) = target.code().start_up_code(cache).filter(|_| is_first) {
            if code.is_written_late {
                crate::host::wait_for_other_threads();
            }
            start_up::keep(&engine.tiers, &code, std::time::UNIX_EPOCH);
        }
        self.0.push(target.clone());
        Ok(target)
    }
}

/// One device of each kind, at its usual place if it is still there. Other platforms are not
/// asked for their devices, which would start their drivers.
fn choose(api: Api, platform: Platform, wanted: &Devices) -> Option<Vec<Device>> {
    let identity = platform.identity(api).ok()?;
    let (name, version) = &wanted.platform;
    let is_wanted = identity.name == *name && (version.is_empty() || identity.version == *version);
    let all = is_wanted.then(|| platform.devices(api))?;
    if wanted.kinds.is_empty() {
        return Some(vec![*all.first()?]);
    }
    let of_kind = |(name, place): &(String, usize)| {
        let is_kind = |own: &&Device| {
            own.identity(api)
                .is_ok_and(|own| own.archive_name() == *name)
        };
        all.get(*place)
            .into_iter()
            .chain(&all)
            .find(is_kind)
            .copied()
    };
    wanted.kinds.iter().map(of_kind).collect()
}
