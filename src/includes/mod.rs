//! Finds every header that a build may read.
