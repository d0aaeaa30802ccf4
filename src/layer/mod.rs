//! The loader layer.
