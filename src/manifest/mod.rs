//! `clstash.toml`.
