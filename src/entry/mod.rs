//! Archives: JavaCL's container, and the entry that we keep in it.

mod container;
mod javacl;
mod launch_code;
mod members;
mod merge;
mod metadata;
mod stored_recipe;

pub(crate) use container::{Damage, Level};
pub use javacl::Archive;
pub(crate) use launch_code::{Launch, LaunchFile, MOST_LAUNCH_BYTES, MOST_LAUNCH_FILES};
pub(crate) use members::Entry;
pub use metadata::EntryState;
pub(crate) use metadata::{BuiltIns, DriverFile, Metadata, Origin, Summary, Variants};
pub(crate) use stored_recipe::StoredRecipe;

const SIGNATURE: &str = "SIGNATURE";
const SOURCE: &str = "SOURCE";
/// What follows the binaries, and what JavaCL has no use for, is named with this prefix.
const OURS: &str = "clstash/";
const NATIVE: &str = "clstash/native/";
/// Files of the driver's own cache, as `DEVICE_INDEX/PATH`.
const LAUNCH: &str = "clstash/launch/";
/// Such files from before a refresh, which stored entries may hold. They are stale, and never read.
const EARLIER: &str = "clstash/earlier/";
