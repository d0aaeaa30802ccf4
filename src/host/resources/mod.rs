//! Measuring memory, and whether a thread gets its share of a CPU.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "not_linux.rs")]
mod system;

pub(crate) use system::*;

/// The bytes that one process holds. Both are 0 where the system does not tell.
#[derive(Clone, Copy, Default)]
pub(crate) struct Memory {
    pub resident: u64,
    /// The most that has ever been resident.
    pub peak: u64,
}
