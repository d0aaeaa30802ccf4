//! The loader layer as a shared library. Its code is in `clstash`, behind the `layer` feature.

extern crate clstash;
