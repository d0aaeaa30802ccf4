//! Unmodified apps through the layer: they see what they would without it, and they hit.

#![cfg(target_os = "linux")]

mod always_on;
mod answers;
mod command;
mod edited_loaders;
mod extensions;
mod lives;
mod loaders;
mod piglit;
mod proving;
mod pyopencl;
mod runs;
mod sharing;
mod signals;
#[path = "../support/mod.rs"]
mod support;
