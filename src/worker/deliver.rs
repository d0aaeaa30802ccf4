//! Handing new launch code to the apps that are running, so that they need not compile it.

use std::path::Path;

use crate::driver::Code;
use crate::entry::Entry;
use crate::launch_code::restore::restore;
use crate::queue::running::{self, AppFile};
use crate::store::folder::Store;

/// Restores the code of `entry` to the driver's cache of each app that has loaded it.
pub(super) fn to_running_apps(store: &Store, code: &dyn Code, entry: &Entry) {
    for lines in AppFile::all(store).iter().map(AppFile::lines) {
        let uses = running::uses(&lines)
            .filter(|own| own.key == entry.key() && own.refreshed == entry.metadata.refreshed);
        for (device, root) in uses.flat_map(|own| &own.folders) {
            let base = entry
                .summary
                .devices
                .get(*device)
                .and_then(|own| entry.binary(own));
            let root = Some(Path::new(root)).filter(|root| root.is_dir());
            if let Some(folder) = root
                .zip(base)
                .and_then(|(root, base)| code.folder_at(root, base))
            {
                let _ = restore(&*folder, entry.launch_files(*device));
            }
        }
    }
}
