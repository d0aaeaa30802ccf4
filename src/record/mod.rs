//! Records: what an app asked for, in order. A record holds no code, so it outlives a driver.
//!
//! It is stored as an archive like an entry's, under a key that is made of the app's first source.
//! Apps that start with the same source share a record, and each has a [`Run`] of its own in it.

mod adapt;
mod archive;
mod program_id;
mod run;
#[cfg(feature = "http")]
mod shared;

pub(crate) use adapt::Manner;
#[cfg(feature = "cli")]
pub(crate) use adapt::adapt;
pub(crate) use archive::{MOST_BYTES, Program, Record};
pub(crate) use program_id::ProgramId;
pub(crate) use run::{Compile, KernelLaunch, MOST_COMPILES, Run};

/// An app is recognised by any of its first so many programs, since threads change their order.
pub(crate) const TELLING_PROGRAMS: usize = 8;
