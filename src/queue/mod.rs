//! The queue of jobs, and the worker processes that carry them out.
//!
//! Whatever an entry lacks becomes a [`Job`]. An app leaves its jobs in the cache folder, and starts
//! a *runner*: a process that loads no driver, and hands each job to a worker. A command that waits
//! for its jobs hands them to workers of its own.

mod adding;
pub mod child;
mod command;
mod job;
mod job_file;
pub(crate) mod running;
mod surroundings;
mod workers;

pub(crate) use adding::{Queue, Start};
#[cfg(feature = "cli")]
pub(crate) use adding::{SETTINGS_VARIABLE, SHORTEST_RUNNER_LIFE};
pub(crate) use command::{COMMAND_VARIABLE, NO_COMMAND};
pub use job::Done;
pub(crate) use job::{Ahead, Assignment, Compared, Devices, Failure, Gpu, Headers, Job, Task};
pub(crate) use job_file::JobFile;
#[cfg(feature = "cli")]
pub(crate) use job_file::Waiting;
pub(crate) use surroundings::Surroundings;
pub use workers::Patience;
#[cfg(feature = "cli")]
pub(crate) use workers::Workers;
