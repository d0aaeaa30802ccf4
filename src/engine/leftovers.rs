//! Collecting for processes that were killed or crashed before their last look.

use super::account::{self, Watched};
use super::engine::Engine;
use crate::common::digest::Key;
use crate::driver;
use crate::launch_code::place::Place;
use crate::launch_code::watch::Watch;
use crate::store::folder::Wait;

impl Engine {
    /// Collects from the folders that `account` names, and gives the keys of the entries that grew.
    pub fn collect_leftovers(&self, account: &str) -> Vec<Key> {
        let left = account::left_behind(account).into_iter();
        left.filter_map(|own| self.collect_from(&own)).collect()
    }

    fn collect_from(&self, left: &Watched) -> Option<Key> {
        let entry = self.tiers.nearby(left.key)?;
        let base = entry.binary(entry.summary.devices.get(left.device)?)?;
        let (driver, folder) = driver::all().find_map(|driver| {
            Some((driver, (driver.launches()?.folder_at)(&left.folder, base)?))
        })?;
        let inside = (driver.launches()?.files_in)(base).into_iter();
        let known = inside.chain(entry.launch_files(left.device));
        let place = Place::new(left.device, folder, known.map(|(name, _)| name));
        let mut watch = Watch::new(self.tiers.clone(), &entry, driver, vec![place], left.began);
        watch.refreshed = left.refreshed;
        let listener = || {
            self.ledger
                .listener(&entry.summary.name, left.key, left.began)
        };
        watch.listener = left.is_hit.then(listener);
        watch.collect_or_warn(Wait::WhileAlive).then_some(left.key)
    }
}
