//! Plain data, which every other part may use.

pub(crate) mod digest;
pub mod duration;
pub(crate) mod error;
pub(crate) mod outcome;
pub mod pool;
pub(crate) mod report;
pub(crate) mod system;
pub(crate) mod user_file;
