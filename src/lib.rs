//! ccache for OpenCL.

mod bundle;
mod digest;
mod includes;
mod journal;
mod options;
mod outcome;
#[cfg(feature = "http")]
mod remote;
mod signature;
mod signing;
mod store;

pub use digest::{Key, ParseKeyError};
pub use outcome::{Cause, Outcome, OutcomeKind};
