//! Plain data, which every other part may use.

pub(crate) mod digest;
pub mod duration;
pub(crate) mod error;
pub(crate) mod kernel_info;
pub(crate) mod options;
pub(crate) mod outcome;
pub mod pool;
pub(crate) mod recipe;
pub(crate) mod report;
pub(crate) mod shape;
pub(crate) mod spelling;
pub(crate) mod system;
pub(crate) mod user_file;
