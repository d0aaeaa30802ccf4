//! A shared library with one symbol and no code, which PoCL takes for a kernel's.

use crate::host::empty_library::EmptyLibrary;
pub(super) use crate::host::empty_library::HEADER_SIZE;

/// A library that exports `symbol`, for the machine of the loaded library whose header is `like`.
pub(super) fn library(like: &[u8; HEADER_SIZE], symbol: &str) -> Vec<u8> {
    let library = EmptyLibrary {
        symbol: Some(symbol),
        ..Default::default()
    };
    library.bytes(like)
}
