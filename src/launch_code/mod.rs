//! How an entry comes to leave nothing to compile.
//!
//! A driver's launch code is [collected](collector) while the app runs, and [restored](restore)
//! on a hit. What no app has made the driver compile is generated, when the [plan] says so.

pub mod child;
pub(crate) mod collector;
pub(crate) mod grow;
pub(crate) mod kernels;
pub(crate) mod load;
pub(crate) mod native;
pub(crate) mod place;
pub(crate) mod plan;
pub(crate) mod restore;
pub(crate) mod shapes;
pub(crate) mod start_up;
pub(crate) mod watch;
