//! What happened in a cache folder: events and statistics.
