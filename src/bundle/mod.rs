//! Many entries in one file.
