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

/// A variable that is `signed` and whose value in the driver is unknown, because the app changed it.
/// Drivers differ on when they read each one. Those in `late` are read until they are found.
pub(crate) fn changed_variable(signed: impl Fn(&str) -> bool, late: &[&str]) -> Option<String> {
    environment::changes()
        .into_iter()
        .find_map(|(name, change)| {
            let name = picked(&name, &signed)?;
            let is_read_in_time = change == Change::Added && late.contains(&&*name);
            (!is_read_in_time).then_some(name)
        })
}

impl Driver {
    /// Whether a worker needs this variable in order to repeat a compile.
    pub fn reads_variable(&self, name: &str) -> bool {
        let own = &self.variables;
        (own.is_signed)(name) || own.prefixes.iter().any(|start| name.starts_with(start))
    }

    /// A signed variable that the app has changed. Nothing that is compiled then may be stored.
    pub fn changed_variable(&self) -> Option<String> {
        changed_variable(self.variables.is_signed, self.variables.read_late)
    }

    /// Whether a signature may hold this value as text. One that we do not know could be a secret,
    /// unless it is as short as a switch or a count.
    pub fn may_show_variable(&self, name: &str, value: &str) -> bool {
        const LONGEST_SWITCH: usize = "false".len();
        value.len() <= LONGEST_SWITCH
            || self.variables.with_options.contains(&name)
            || (self.variables.is_known)(name)
    }
}
