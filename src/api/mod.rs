//! The library's face: it turns an app's request into a request for the engine.

mod builder;
mod building;
mod cache;
mod cache_builder;
mod devices;
#[cfg(feature = "cli")]
mod floor;
mod headers;
#[cfg(feature = "cli")]
mod in_worker;
mod kernel;
mod macros;
pub(crate) mod maintenance;
pub(crate) mod manifest;
mod many;
mod object;
mod program;
mod request;
#[cfg(feature = "cli")]
mod run_end;
mod selector;
pub(crate) mod sharing;
mod sources;

pub use builder::ProgramBuilder;
pub use building::Prediction;
pub use cache::Cache;
pub use cache_builder::CacheBuilder;
pub use devices::DeviceInfo;
#[cfg(feature = "http")]
pub use headers::HttpResolver;
pub use headers::{Include, Resolver};
pub use kernel::{Argument, Kernel};
pub(crate) use macros::Macro;
pub use object::Object;
pub use program::Program;
pub use selector::DeviceSelector;
