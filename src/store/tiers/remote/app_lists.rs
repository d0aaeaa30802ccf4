//! The remote's list of each app's entries, by which a machine that has never run the app can pull
//! just those. It is not signed, since it only picks among entries that are.

use std::collections::BTreeSet;

use super::{Caller, RemoteTier};
use crate::common::digest::Key;
use crate::store::remote::{Extent, Failure, MayReplace};

impl RemoteTier {
    pub fn keys_of_app(&self, app: &str) -> Result<BTreeSet<Key>, Failure> {
        let list = self.ask(Caller::Bulk, |backend, time_limit| {
            backend.get(&object_name(app), Extent::Latest, time_limit)
        })?;
        let text = String::from_utf8(list.map(|own| own.bytes).unwrap_or_default());
        let text = text.unwrap_or_default();
        Ok(text.lines().filter_map(|line| line.parse().ok()).collect())
    }

    /// Of two pushes at one moment, one may lose its additions until it is repeated.
    pub fn add_keys_of_app(&self, app: &str, keys: &[Key]) -> Result<(), Failure> {
        let mut all = self.keys_of_app(app)?;
        if keys.iter().all(|key| all.contains(key)) {
            return Ok(());
        }
        all.extend(keys);
        let text = String::from_iter(all.iter().map(|key| format!("{key}\n")));
        let (name, anything) = (object_name(app), MayReplace::Anything);
        self.ask(Caller::Bulk, |backend, time_limit| {
            backend.put(&name, text.as_bytes(), &anything, time_limit)
        })
        .map(drop)
    }
}

fn object_name(app: &str) -> String {
    format!("v1-app-{}", Key::of(app))
}
