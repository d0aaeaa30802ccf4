//! Telling the entries of a driver that is gone from those of a driver that is only out of sight.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::Cache;
use crate::common::error::Result;
use crate::driver::Target;
use crate::engine::driver_file;
use crate::entry::{DriverFile, Entry};
use crate::key::signature::Field;
use crate::opencl::{Api, Context, Platform};
use crate::store::folder::{Listed, Store};

/// What has become of the driver that built an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Whereabouts {
    /// The loader finds it.
    Here,
    /// The loader does not find it, but its library is unchanged.
    Installed,
    /// It was on this host, and has been removed or replaced by another release.
    Gone,
    /// The entry is from another host, or does not say where its driver was.
    Unknown,
}

/// The drivers that the loader finds.
pub(super) struct Drivers {
    /// For each, the fields that its entries have, whatever their devices and variables.
    releases: Vec<Vec<Field>>,
    libraries: Vec<PathBuf>,
    /// For each device, all that a signature made here would say of the machine.
    pub machines: Vec<Vec<Field>>,
}

impl Drivers {
    pub fn find(cache: &Cache) -> Result<Self> {
        let api = Api::loader()?;
        let (mut releases, mut libraries, mut machines) = (Vec::new(), Vec::new(), Vec::new());
        for platform in Platform::all(api)? {
            let identity = platform.identity(api)?;
            let library = driver_file::of_platform(platform, &identity.extensions);
            libraries.extend(library.and_then(|file| Path::new(&file.path).canonicalize().ok()));
            let name_alone = vec![Field::new("platform", "name", identity.name)];
            let devices = platform.devices(api);
            // A variable may be hiding its devices, so any entry may be for this release.
            releases.extend(devices.is_empty().then(|| name_alone.clone()));
            for device in devices {
                let context = Context::create(api, &[device]);
                let target = context.and_then(|own| Target::new(own.into(), None)).ok();
                let fields = target.and_then(|own| cache.engine.key_maker.machine(&own).ok());
                machines.extend(fields.clone());
                let mut fields = fields.unwrap_or_else(|| name_alone.clone());
                fields.retain(tells_the_release);
                releases.push(fields);
            }
        }
        Ok(Self {
            releases,
            libraries,
            machines,
        })
    }

    /// `None` if the entry cannot be read.
    pub fn whereabouts(&self, store: &Store, listed: &Listed) -> Option<Whereabouts> {
        let open = || Some(store.open(listed.kind, &listed.key).ok()??.file);
        let fields = Entry::read_signature(open()?, listed.key).ok()?.machine();
        let matches = |release: &Vec<Field>| release.iter().all(|field| fields.contains(field));
        if self.releases.iter().any(matches) {
            return Some(Whereabouts::Here);
        }
        let file = Entry::read(open()?, listed.key).ok()?.metadata.driver;
        Some(match file.filter(driver_file::is_from_this_host) {
            Some(file) => self.look_for(&file, listed),
            None => Whereabouts::Unknown,
        })
    }

    fn look_for(&self, file: &DriverFile, entry: &Listed) -> Whereabouts {
        let path = Path::new(&file.path);
        match path.metadata() {
            // The loader has this very library, and it did not match.
            Ok(_)
                if path
                    .canonicalize()
                    .is_ok_and(|own| self.libraries.contains(&own)) =>
            {
                return Whereabouts::Gone;
            }
            Ok(now) if now.len() == file.size => return Whereabouts::Installed,
            Err(error) if error.kind() != ErrorKind::NotFound => return Whereabouts::Unknown,
            _ => {}
        }
        // An entry that was used after its library went has found a copy in some other place.
        let mut folders = path.ancestors().skip(1);
        match folders.find_map(|folder| folder.metadata().ok()?.modified().ok()) {
            Some(changed) if entry.used <= changed => Whereabouts::Gone,
            _ => Whereabouts::Unknown,
        }
    }
}

/// Variables can change a device's name, version and extensions, but none of these.
fn tells_the_release(field: &Field) -> bool {
    let place = (field.tag.as_str(), field.subject.as_str());
    matches!(
        place,
        ("platform", "name") | ("device", "driver") | ("compiler", _)
    )
}
