//! The engine that the library, the command and the layer share. [`flow`] is the whole of a
//! build; each other file is one of its steps or parts.

mod ahead;
mod apps_options;
mod attempt;
mod built;
mod clock;
mod compile;
pub(crate) mod device_memory;
pub(crate) mod driver_file;
mod driver_questions;
mod first_entry;
mod flow;
pub(crate) mod given;
pub(crate) mod header_tree;
mod key_maker;
mod ledger;
pub(crate) mod leftovers;
mod live;
mod lookup;
mod machine;
mod miss;
mod missing_code;
mod moved_logs;
pub(crate) mod own_binaries;
mod parts;
pub(crate) mod presence;
pub(crate) mod read_ahead;
mod recorder;
mod replay;
mod request;
pub(crate) mod risk;
mod staging;
mod stored_recipe;
pub(crate) mod suspects;
pub(crate) mod taint;
mod unrepeated;
mod warm_up;

pub(crate) use crate::driver::Target;
#[cfg(feature = "layer")]
pub(crate) use apps_options::note_options_text;
pub(crate) use built::{BuildResult, BuiltProgram};
pub(crate) use first_entry::{fresh_entry, recipe_only, refresh_time};
pub(crate) use flow::obtain;
pub(crate) use key_maker::scan;
pub use ledger::Counters;
pub(crate) use parts::Engine;
pub(crate) use recorder::launches_of;
pub(crate) use replay::Replay;
pub(crate) use request::{Part, Request};
pub(crate) use unrepeated::Unrepeated;
pub(crate) use warm_up::wake_driver;
