//! The ways in, as their users meet them: the C API, the Python package, the examples and the
//! manual.

#![cfg(target_os = "linux")]

mod c_api;
#[path = "../layer/edited_loaders.rs"]
#[allow(dead_code, reason = "the layer's tests use the rest")]
mod edited_loaders;
mod examples;
mod installed;
mod manual;
mod python;
#[path = "../servers/mod.rs"]
mod servers;
mod shared_keys;
#[path = "../support/mod.rs"]
mod support;

/// How often PoCL generated code, by its own account. It gives that with `POCL_DEBUG=general`.
fn compiles(log: &str) -> usize {
    log.matches("Linking final module").count()
}
