//! Where entries are kept, and in what form. Nothing here knows OpenCL.

pub(crate) mod bundle;
pub(crate) mod folder;
#[cfg(feature = "http")]
pub(crate) mod remote;
#[cfg_attr(not(feature = "http"), path = "no_remote_queue.rs")]
pub(crate) mod remote_queue;
pub(crate) mod settings;
pub(crate) mod signing;
pub(crate) mod tiers;
