//! Small types and helpers that every other part may use.

pub(crate) mod digest;
pub mod duration;
pub(crate) mod error;
pub mod json;
pub(crate) mod outcome;
pub mod pool;
pub(crate) mod report;
pub(crate) mod system;
pub(crate) mod user_file;
