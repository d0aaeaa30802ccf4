//! Systems on which nothing is measured.

use super::Memory;

pub(crate) fn memory_of(_process: u32) -> Memory {
    Memory::default()
}

#[cfg(feature = "http")]
pub(crate) fn address_limit() -> u64 {
    usize::MAX as u64
}

#[cfg(feature = "cli")]
pub(crate) fn available_memory() -> Option<u64> {
    None
}

pub(crate) struct Starvation;

impl Starvation {
    pub fn new() -> Self {
        Self
    }

    pub fn is_starved(&mut self, _thread: &str) -> bool {
        false
    }
}
