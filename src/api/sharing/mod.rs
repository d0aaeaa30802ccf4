//! Moving entries between machines: in a bundle, or through a remote.

mod bundles;
mod records;
#[cfg(feature = "http")]
mod remote;
mod report;
mod transfer;

pub use report::{Rejected, TransferReport};
pub use transfer::Transfer;
