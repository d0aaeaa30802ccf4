//! The engine that the library, the command and the layer share. [`flow`] is the whole of a
//! build; each other file is one of its steps or parts.

mod account;
mod built;
mod clock;
mod compile;
pub(crate) mod driver_file;
mod driver_questions;
mod engine;
mod finisher;
mod first_entry;
mod flow;
mod given;
mod helper;
mod kernel_code;
mod key_maker;
mod ledger;
#[cfg(feature = "cli")]
mod leftovers;
mod lookup;
mod machine;
mod miss;
#[cfg(feature = "layer")]
mod own_binaries;
mod rebuild;
mod recompile;
mod replay;
mod request;
mod serve;
mod staging;
mod stored_recipe;
mod taint;
mod waking;

pub(crate) use crate::driver::Target;
pub(crate) use built::{BuildResult, BuiltProgram};
pub(crate) use engine::Engine;
pub(crate) use key_maker::scan;
pub use ledger::Counters;
pub(crate) use request::{Part, Request};
pub(crate) use serve::serve;
pub(crate) use waking::wake_driver;
