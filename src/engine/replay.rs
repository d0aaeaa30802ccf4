//! From the recipe in an entry back to a request.

use std::path::{Component, Path};
use std::sync::Arc;
use std::time::SystemTime;

use super::compile::compile;
use super::engine::Engine;
use super::helper::order::Order;
use super::helper::tree::within;
use super::machine::machine;
use super::request::{Keyed, Request};
use crate::common::error::{Error, ErrorKind, Result};
use crate::common::outcome::Outcome;
use crate::driver;
use crate::driver::Target;
use crate::entry::{Entry, StoredRecipe};
use crate::opencl::{Api, Context, Device, Platform};
use crate::recipe::options::BuildOption;
use crate::store::folder::Wait;

/// How a stored recipe is to be repeated.
#[derive(Clone, Copy)]
pub(super) struct Replay<'a> {
    pub entry: &'a Entry,
    pub target: &'a Target,
    /// Where its headers were written out, if they are not to be read from where they were.
    pub tree: Option<&'a Path>,
    /// If set, its objects are compiled with this salt, and neither loaded nor stored.
    pub salt: Option<&'a str>,
}

impl<'a> Replay<'a> {
    pub fn new(entry: &'a Entry, target: &'a Target) -> Self {
        Self {
            entry,
            target,
            tree: None,
            salt: None,
        }
    }
}

impl Engine {
    /// The request that `stored` describes, with its objects built. Fails unless the request, as signed
    /// now, is the same program.
    pub(super) fn replay(&self, stored: &StoredRecipe, replay: Replay) -> Result<Request> {
        self.replay_signed(stored, replay)
            .map(|(request, _)| request)
    }

    /// The request of an order for `entry`. With a `salt`, its objects are compiled past the cache.
    pub(super) fn request_of(
        &self,
        order: &Order,
        entry: &Entry,
        salt: Option<&str>,
    ) -> Result<Request> {
        let target = match &order.devices {
            Some(indexes) => target_at(indexes)?,
            None => self.target_of(entry)?,
        };
        let tree = order.tree();
        let replay = Replay {
            tree: Some(&tree),
            salt,
            ..Replay::new(entry, &target)
        };
        self.replay(&entry.recipe()?, replay)
    }

    fn replay_signed(&self, stored: &StoredRecipe, replay: Replay) -> Result<(Request, Keyed)> {
        let mut request = Request::new(
            stored.name.clone(),
            stored.load(replay.entry)?,
            replay.target.clone(),
        );
        for option in &mut request.recipe.options {
            if let (BuildOption::IncludeDir(folder), Some(tree)) = (option, replay.tree)
                && starts_elsewhere(Path::new(folder))
            {
                *folder = within(tree, &Path::new(&stored.working_dir).join(&folder))
                    .to_string_lossy()
                    .into_owned();
            }
        }
        for part in &stored.parts {
            let (part, keyed) = self.replay_signed(part, replay)?;
            let part = Arc::new(part);
            request.parts.push(match replay.salt {
                None => {
                    self.obtain(&part, Wait::WhileAlive)
                        .map_err(|failed| failed.error)?
                        .built
                }
                salt => {
                    let (compiled, keyed) =
                        (compile(&self.tiers, &part, salt)?, Some(keyed.into()));
                    self.unstored(&part, keyed, compiled, Outcome::hit(""), SystemTime::now())
                        .built
                }
            });
        }
        let differs = |why: String| Error::new(ErrorKind::NotFound, why);
        let keyed = self
            .key_maker
            .make_key(&request)
            .map_err(|reason| differs(reason.text))?;
        match keyed.signature.program_digest() == stored.program_digest {
            true => Ok((request, keyed)),
            false if replay.tree.is_some() => {
                Err(differs(unrepeatable(stored, replay.entry, &keyed)))
            }
            false => Err(differs("its headers have changed since".into())),
        }
    }

    /// A new context on the devices here that have the identity, driver and variables of `entry`.
    pub fn target_of(&self, entry: &Entry) -> Result<Target> {
        let api = Api::loader()?;
        for platform in Platform::all(api)? {
            let available = platform.devices(api);
            let called = |name: &String| {
                available.iter().copied().find(|device| {
                    device
                        .identity(api)
                        .is_ok_and(|id| id.archive_name() == *name)
                })
            };
            let Some(devices) = entry
                .summary
                .devices
                .iter()
                .map(called)
                .collect::<Option<Vec<Device>>>()
            else {
                continue;
            };
            let target = Target::new(Arc::new(Context::create(api, &devices)?), None)?;
            let machine = machine(
                &self.tiers,
                &target,
                &driver::variables(target.driver.signs_variable),
            );
            if machine.is_ok_and(|fields| fields == entry.signature.machine()) {
                return Ok(target);
            }
        }
        let devices = entry.summary.devices.join(", ");
        Err(Error::new(
            ErrorKind::NoDevice,
            format!("its device and driver are not here: {devices}"),
        ))
    }
}

/// Whether `path` starts at a root or a drive. Windows calls it absolute only if it has both.
fn starts_elsewhere(path: &Path) -> bool {
    let start = path.components().next();
    matches!(start, Some(Component::RootDir | Component::Prefix(_)))
}

/// Why copies of the headers did not give the program that `stored` describes.
fn unrepeatable(stored: &StoredRecipe, entry: &Entry, now: &Keyed) -> String {
    let is_found = |member: &String| {
        let mut headers = now.includes.headers().iter();
        headers.any(|header| {
            entry
                .file(member)
                .is_ok_and(|bytes| header.digest == crate::key::includes::digest_of(bytes))
        })
    };
    match stored.files.iter().find(|(_, member)| !is_found(member)) {
        Some((path, _)) => {
            format!(
                "it reaches {path} by an absolute path or a link, and that file is gone or has changed"
            )
        }
        None if now.includes.uses_paths => {
            "it uses __FILE__, so its code depends on where its headers lay".into()
        }
        None => "its headers cannot be laid out as they were: they were reached through links, \
                 or a file has appeared at an absolute path that it names"
            .into(),
    }
}

/// A new context on these of all devices.
pub(super) fn target_at(indexes: &[usize]) -> Result<Target> {
    let api = Api::loader()?;
    let platforms = Platform::all(api)?.into_iter();
    let all: Vec<_> = platforms
        .flat_map(|platform| platform.devices(api))
        .collect();
    let devices: Option<Vec<_>> = indexes
        .iter()
        .map(|&index| all.get(index).copied())
        .collect();
    let devices = devices.ok_or_else(|| Error::new(ErrorKind::NoDevice, "a device has gone"))?;
    Target::new(Arc::new(Context::create(api, &devices)?), None)
}
