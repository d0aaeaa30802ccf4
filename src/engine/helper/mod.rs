//! Work done in a process of its own: `clstash helper`.
//!
//! A child can have the working folder and the variables that a compile needs, which a library
//! must not change for its app, and a driver that crashes in it takes nothing else down.

pub(super) mod order;
pub(super) mod process;
pub(super) mod protocol;
pub(super) mod tree;
