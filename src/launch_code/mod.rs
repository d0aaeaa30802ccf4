//! The code that a driver compiles after the build, and keeps in its own cache.
//!
//! It is [collected](collector) into the entry while the app runs, and [restored](restore) on a hit.

pub(crate) mod collector;
pub(crate) mod load;
pub(crate) mod place;
pub(crate) mod restore;
pub(crate) mod start_up;
pub(crate) mod watch;
