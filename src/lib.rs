//! ccache for OpenCL: compile a program once, and start with nothing left to compile.
//!
//! ```
//! use clstash::opencl3::context::Context;
//!
//! # let folder = tempfile::tempdir()?;
//! let device = clstash::DeviceSelector::default().select()?.remove(0);
//! let context = Context::from_device(&device.device())?;
//!
//! let cache = clstash::Cache::new();
//! # let cache = clstash::Cache::builder().dir(folder.path()).build();
//! let program = cache
//!     .program(&context)
//!     .source_file("fixtures/blur.cl")
//!     .define("RADIUS", 4)
//!     .build()?;
//! let blur = program.kernel("blur")?;
//! println!("{}", program.outcome()); // miss: first build of this program
//! # assert_eq!(blur.num_args()?, 4);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Cache`] is the place to start, [`ProgramBuilder`] lists what a build can be made from, and
//! [`Program`] is the result. The cache makes four promises, in this order:
//!
//! 1. **Never stale.** A hit behaves as a source build of today's inputs would.
//! 2. **Never fatal.** Trouble in the cache never fails a build that works without it.
//! 3. **Nothing left to compile.** An entry gains whatever the driver compiles: see [`Program`].
//! 4. **Never silent.** Every miss and bypass has a reason: see [`Outcome`].
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `cli` (default) | the `clstash` command, and `s3` |
//! | `signing` | signed bundles |
//! | `http` | `signing`, a remote tier on HTTP, and headers from a URL |
//! | `s3` | `http`, and a remote tier on S3 |
//! | `include_dir` | headers from a folder that `include_dir!` embedded |
//!
//! # Stability
//!
//! What is documented here is kept in later releases, which may add items, fields and variants.
//! That covers the serde form of the types that have one, but not the wording of messages.

// The worker and the layer use parts of every module. A build with all features finds dead code.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

// First, since its macros make the OpenCL calls of the others.
#[macro_use]
mod opencl;

mod api;
mod engine;

mod common;
mod driver;
mod entry;
mod event;
mod host;
mod key;
mod launch_code;
#[cfg(feature = "layer")]
mod layer;
mod queue;
mod recipe;
mod record;
mod store;
#[cfg(feature = "cli")]
mod worker;

#[cfg(feature = "http")]
pub use api::HttpResolver;
pub use api::maintenance::{
    AppInfo, Collected, Comparison, Diagnosis, DiskUsage, EntryDetails, EntryInfo, Finding,
    GcRules, Inspection, PendingEntry, Rebuilder, Rebuilt, RecipeInfo, Severity,
};
pub use api::manifest::{Manifest, ManifestProgram};
pub use api::sharing::{Rejected, Transfer, TransferReport};
pub use api::{
    Argument, Cache, CacheBuilder, DeviceInfo, DeviceSelector, Include, Kernel, Object, Prediction,
    Program, ProgramBuilder, Resolver,
};
pub use common::digest::Key;
pub use common::error::{BuildLog, Error, ErrorKind, Result};
pub use common::outcome::{Cause, Outcome, OutcomeKind};
pub use common::report::LogLevel;
pub use engine::Counters;
pub use entry::{Archive, EntryState};
pub use event::{EventFilter, LoggedBuild as Event, Stats};
#[doc(hidden)]
pub use host::command as child_command;
#[cfg(feature = "include_dir")]
pub use include_dir;
#[doc(hidden)]
pub use key::includes::internals as scanner;
#[cfg(all(feature = "layer", any(target_os = "linux", windows)))]
#[doc(hidden)]
pub use layer::exports;
#[cfg(all(feature = "layer", target_os = "linux"))]
#[doc(hidden)]
pub use layer::linux_exports;
pub use opencl3;
pub use recipe::kernel_info::{ArgumentInfo, KernelInfo};
pub use recipe::shape::Shape;
pub use store::settings::{Finishing, Mode, Setting};
pub use store::signing::PublicKey;
#[cfg(feature = "signing")]
pub use store::signing::SigningKey;

/// What the `clstash` command shares with the library. Not a stable API.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod plumbing {
    pub use crate::common::report::printable;
    pub use crate::common::{duration, json, pool};
    pub use crate::engine::own_binaries::NAMELESS_BINARY;
    #[cfg(target_os = "linux")]
    pub use crate::host::empty_library;
    pub use crate::host::mutex;
    pub use crate::host::{name_by_number, wait_for_other_threads};
    pub use crate::key::signature::ONLY_NUMBERS;
    pub use crate::launch_code::watch::ANY_SHAPE;
    pub use crate::queue::{Done, Patience, child};
    #[cfg(target_os = "linux")]
    pub use crate::store::settings::{MACHINE_CONFIG_FOLDER, exclusion_marker, user_config_folder};
    pub use crate::store::settings::{absolute_path_variables, parse_size};
    pub use crate::store::tiers::remote::REMOTE_UNREAD;
    pub use crate::worker::{RunEnd, run_queue, serve as serve_jobs};

    /// What `run` reads of its app and its workers.
    pub mod event {
        pub use crate::event::{Build, Event, Kind, run_folder};
    }

    /// Gives the drivers of an app that is about to be started their caches in `folder`.
    pub fn move_driver_caches(app: &mut std::process::Command, folder: &std::path::Path) {
        let names = crate::driver::all().filter_map(|driver| driver.cache.variable);
        app.envs(names.map(|name| (name, folder)));
    }

    /// Sets up the drivers' own caches for an app that is about to be started, and names the
    /// command to it.
    pub fn prepare_app(cache: &crate::Cache, app: &mut std::process::Command) {
        let command = cache.engine.settings.helper.iter();
        app.envs(command.map(|path| (crate::queue::COMMAND_VARIABLE, path)));
        crate::launch_code::start_up::prepare_app(&cache.engine.tiers, app);
    }
}
