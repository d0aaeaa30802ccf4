//! The two processes that clstash starts: the worker, which carries out jobs, and the runner,
//! which hands it the jobs that apps have left in the cache folder.

mod ahead;
mod compare;
mod deliver;
mod jobs;
mod recipes;
mod run_end;
mod runner;
mod state;
mod targets;

pub use jobs::serve;
pub use run_end::RunEnd;
pub use runner::run_queue;
