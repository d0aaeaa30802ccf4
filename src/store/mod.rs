//! A folder of files named by keys.
