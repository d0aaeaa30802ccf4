//! Having the helper make [machine code for kernels](crate::launch_code::kernels). Both the parent's
//! side and the helper's are here.

use std::collections::BTreeSet;
use std::path::Path;

use super::helper::process::Helper;
use super::helper::protocol::Task;
use crate::common::digest::Key;
use crate::common::error::{Error, ErrorKind, Result};
use crate::driver::Target;
use crate::driver::{self, Driver};
use crate::entry::Entry;
use crate::launch_code::kernels::{self, WANTED};
use crate::launch_code::{grow, start_up};
use crate::store::folder::{Kind, Purpose, Wait};
use crate::store::tiers::Tiers;

/// The kernels that the pending record of `key` waits for.
pub(super) fn awaited(tiers: &Tiers, key: Key) -> BTreeSet<String> {
    let pending = tiers.local_entry(Kind::Pending, key);
    let wanted = pending.and_then(|mut own| own.metadata.wanted.remove(WANTED));
    wanted.unwrap_or_default()
}

/// Has `helper` add the code of `kernels`, with an empty driver's cache of its own.
pub(super) fn order(
    tiers: &Tiers,
    helper: &mut Helper,
    key: Key,
    kernels: &BTreeSet<String>,
) -> Result<()> {
    let scratch = tiers.require_writable()?.temp_dir()?;
    for shaders in driver::all().filter_map(Driver::shaders) {
        (shaders.isolate)(&mut helper.command, scratch.path());
        start_up::give(tiers, shaders, scratch.path());
    }
    helper.run(&Task::Kernels(key, kernels.clone(), scratch.path().into()))
}

/// The helper's side. `entry` is the one that `target` was found for.
pub(super) fn carry_out(
    tiers: &Tiers,
    entry: &Entry,
    target: &Target,
    wanted: &BTreeSet<String>,
    folder: &Path,
) -> Result<()> {
    let (store, key) = (tiers.require_writable()?, entry.key());
    let _lock = store.lock(&key, Purpose::Finish, Wait::WhileAlive);
    let Some((entry, shaders)) = tiers.nearby(key).zip(target.driver.shaders()) else {
        return Ok(());
    };
    let wanted = wanted & &kernels::lacking(&entry, target, shaders);
    if wanted.is_empty() {
        return Ok(());
    }
    let recipe = entry.recipe()?.load(&entry)?;
    let files = kernels::generate(tiers, (&entry, &recipe), (target, shaders), &wanted, folder)?;
    let mut fits = true;
    tiers.update(key, Wait::WhileAlive, |now| {
        if now.metadata.refreshed == entry.metadata.refreshed {
            fits = grow::add_files(now, &files, None);
        }
    })?;
    let full = || Error::new(ErrorKind::Store, "its entry has no room for more code");
    fits.then_some(()).ok_or_else(full)
}
