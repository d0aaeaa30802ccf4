//! A driver's variables, as this process has them.

use std::collections::BTreeMap;
use std::ffi::OsStr;

use super::Driver;
use crate::common::system;
use crate::host::environment::{self, Change};

/// The variables of this process that `wanted` picks.
pub(crate) fn variables(wanted: impl Fn(&str) -> bool) -> BTreeMap<String, String> {
    // Of two with one name, `getenv` gives the first.
    let all = environment::all().into_iter().rev();
    all.filter_map(|(name, value)| Some((picked(&name, &wanted)?, text_of(&value))))
        .collect()
}

/// `name`, spelt so that `wanted` picks it.
fn picked(name: &OsStr, wanted: impl Fn(&str) -> bool) -> Option<String> {
    let name = name.to_str()?;
    let upper = system::VARIABLES_IGNORE_CASE.then(|| name.to_uppercase());
    upper
        .filter(|upper| wanted(upper))
        .or_else(|| wanted(name).then(|| name.into()))
}

/// A value that is not UTF-8 is followed by its bytes, so that no two give the same text.
fn text_of(value: &OsStr) -> String {
    match value.to_str() {
        Some(text) => text.into(),
        None => format!(
            "{} {}",
            value.display(),
            hex::encode(value.as_encoded_bytes())
        ),
    }
}

impl Driver {
    /// A signed variable whose value in the driver is unknown, because the app changed it. Drivers
    /// differ on when they read each one, so nothing that they compile from then on may be stored.
    pub fn changed_variable(&self) -> Option<String> {
        environment::changes()
            .into_iter()
            .find_map(|(name, change)| {
                let name = picked(&name, self.signs_variable)?;
                let is_read_in_time =
                    change == Change::Added && self.late_variables.contains(&&*name);
                (!is_read_in_time).then_some(name)
            })
    }
}
