//! Looking after a cache folder.
