//! Finishing an entry from what is stored, in the helper. It needs neither the app nor its program.

use std::path::Path;

use serde::de::IgnoredAny;

use super::Finisher;
use crate::common::digest::Key;
use crate::common::error::{Error, ErrorKind, Result};
use crate::engine::helper::order::Order;
use crate::engine::helper::process::Helper;
use crate::engine::helper::protocol::Task;
use crate::engine::kernel_code;
use crate::entry::{Entry, EntryState};
use crate::launch_code::kernels;
use crate::store::folder::Kind;
use crate::store::remote_queue;

impl Finisher {
    /// Finishes what is stored under `key`, with no program at hand, and gives the state that it
    /// reached.
    pub fn finish_stored(&self, key: Key) -> Result<EntryState> {
        let missing = || {
            Error::new(
                ErrorKind::NotFound,
                format!("there is no sound entry {key:.12}"),
            )
        };
        let stored = self.recipe_or_entry(key).ok_or_else(missing)?;
        let may_get_native = stored.has_limits()
            && stored.summary.note.is_none()
            && stored
                .summary
                .devices
                .iter()
                .any(|own| stored.native(own).is_none());
        if stored.summary.state <= EntryState::Unfinished
            || may_get_native
            || !stored.lacking().is_empty()
        {
            self.finish_in_helper(key)?;
        }
        remote_queue::entry_grew(&self.tiers, key);
        remote_queue::send_waiting(&self.tiers);
        let finished = self.tiers.local_entry(Kind::Entry, key);
        Ok(finished.ok_or_else(missing)?.summary.state)
    }

    pub(in crate::engine) fn recipe_or_entry(&self, key: Key) -> Option<Entry> {
        let read = |kind| self.tiers.local_entry(kind, key);
        read(Kind::Pending).or_else(|| read(Kind::Entry))
    }

    /// Has the helper generate what the entry under `key` lacks, in the working folder and with
    /// the variables of the build that stored it.
    pub(super) fn finish_in_helper(&self, key: Key) -> Result<()> {
        // Somebody else has just finished and removed it.
        let Some(recipe) = self.recipe_or_entry(key) else {
            return Ok(());
        };
        let stored = || self.tiers.local_entry(Kind::Entry, key);
        let mut helper = Helper::new(&self.settings, &self.tiers)?;
        helper.repeat_variables(&recipe);
        let working_dir = recipe.recipe()?.working_dir;
        // Looking at `.` inside the folder also checks that it may be entered.
        if Path::new(&working_dir).is_absolute() && Path::new(&working_dir).join(".").is_dir() {
            helper.command.current_dir(working_dir);
        }
        if let Some(kernels) = recipe.metadata.wanted.get(kernels::WANTED) {
            kernel_code::order(&self.tiers, &mut helper, key, kernels)?;
            // The app may have created others meanwhile.
            let is_done = kernel_code::awaited(&self.tiers, key).is_subset(kernels);
            return if is_done { self.unmark(key) } else { Ok(()) };
        }
        let wanted = stored().as_ref().unwrap_or(&recipe).lacking();
        match helper.run_for(wanted.keys(), &Task::Finish(key)) {
            // Apps delete the headers that they unpacked. The recipe has copies.
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let scratch = self.tiers.require_writable()?.temp_dir()?;
                let order = Order::lay_out(&recipe, scratch.path(), &mut helper.command)?;
                helper.run::<IgnoredAny>(&Task::Rebuild(order))?;
            }
            // The helper may have crashed while it tried the native code. It has then left a
            // marker, which makes a second try do without that code.
            Err(error) if error.kind() == ErrorKind::Store && recipe.has_limits() => {
                helper.run::<()>(&Task::Finish(key))?;
            }
            result => result?,
        }
        self.unmark(key)
    }
}
