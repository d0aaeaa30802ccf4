//! The loader layer as a shared library, which is also the code of the forwarding loader. All of
//! it is in `clstash`, behind the `layer` feature.

#[cfg(any(target_os = "linux", windows))]
clstash::export_layer!();
