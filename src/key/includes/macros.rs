//! Every definition that each macro may have, anywhere in a program.

use std::collections::{HashMap, HashSet};

use super::limits::Budget;
use super::outline::Outline;
use super::tokens::split_word;
use super::unsettled;
use crate::common::outcome::Reason;

#[derive(Default)]
pub(super) struct Macros<'a> {
    by_name: HashMap<&'a [u8], Meanings<'a>>,
    seen: HashSet<(&'a [u8], &'a [u8])>,
}

/// What one name may stand for.
#[derive(Default)]
pub(super) struct Meanings<'a> {
    /// What follows the name in each distinct definition.
    pub definitions: Vec<&'a [u8]>,
    /// Set by an option and never undefined.
    pub always_defined: bool,
}

impl<'a> Macros<'a> {
    /// `preset` names the macros that options define, and `outlines` includes those options'.
    pub fn collect(
        outlines: impl Iterator<Item = &'a Outline> + Clone,
        preset: impl Iterator<Item = &'a [u8]>,
        budget: &mut Budget,
    ) -> Result<Self, Reason> {
        let mut macros = Self::default();
        for line in outlines.clone().flat_map(|outline| outline.defines.iter()) {
            let (name, definition) = split_word(line);
            budget.spend(name.len() + definition.len() / 16)?;
            if definition.starts_with(b"\\") {
                return Err(unsettled("may use a macro with an escape in its name"));
            }
            if macros.seen.insert((name, definition)) {
                let meanings = macros.by_name.entry(name).or_default();
                meanings.definitions.push(definition);
            }
        }
        for name in preset {
            macros.set_always_defined(name, true);
        }
        for line in outlines.flat_map(|outline| outline.undefines.iter()) {
            budget.spend(line.len())?;
            macros.set_always_defined(split_word(line).0, false);
        }
        Ok(macros)
    }

    fn set_always_defined(&mut self, name: &[u8], always: bool) {
        if let Some(meanings) = self.by_name.get_mut(name) {
            meanings.always_defined = always;
        }
    }

    pub fn get(&self, name: &[u8]) -> Option<(&'a [u8], &Meanings<'a>)> {
        let (name, meanings) = self.by_name.get_key_value(name)?;
        Some((name, meanings))
    }
}
