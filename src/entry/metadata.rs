//! What an entry says about itself: `clstash/summary.json` and `clstash/metadata.json`.
//!
//! These types are the stored format, so a field is never renamed or given another meaning.
//! Readers skip fields that they do not know.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::recipe::shape::Shape;

/// How much compiling an entry still leaves to the driver, from most to least.
///
/// In JSON the names are in lower case, as in `generic-only`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum EntryState {
    /// Only the recipe is stored. There is nothing to load until it is finished.
    Pending,
    /// It holds intermediate code, such as NVIDIA's PTX or Rusticl's SPIR-V, and waits to be finished.
    Unfinished,
    /// It holds intermediate code for good, because native code was in doubt.
    Intermediate,
    /// It holds no code for any work-group shape yet, so PoCL will compile at the first launch.
    GenericOnly,
    /// It holds final code. On PoCL that is for the shapes launched or named so far, and grows.
    Finished,
}

impl fmt::Display for EntryState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pending => "pending",
            Self::Unfinished => "unfinished",
            Self::Intermediate => "intermediate",
            Self::GenericOnly => "generic only",
            Self::Finished => "finished",
        })
    }
}

/// What a listing shows. A copy in the gzip header spares it the unpacking.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Summary {
    /// The program's name.
    pub name: String,
    pub state: EntryState,
    /// Why an intermediate entry has no native code.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// The shapes that at least one kernel has code for, such as `64x1x1`.
    pub shapes: BTreeSet<Shape>,
    /// The distinct devices, by the names of their binaries.
    pub devices: Vec<String>,
    /// How long the source build took: what a hit saves.
    pub compile_ms: f64,
}

/// Kernels, under the driver's name for each kind of code.
pub(crate) type Variants = BTreeMap<String, BTreeSet<String>>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Metadata {
    /// The XXH3-128 of every other member, as 32 hex digits. Packing fills it in.
    pub digests: BTreeMap<String, String>,
    /// The build log of each of the summary's devices.
    pub logs: Vec<String>,
    /// The value of `CLSTASH_SALT`, the macro that kept this compile apart in the driver's own cache.
    pub salt: String,
    /// For each variant, the kernels that have its code, as `DEVICE_INDEX/KERNEL`. A variant is
    /// PoCL's name for one kind of launch; a shape has several.
    pub variants: Variants,
    /// For each variant, the kernels whose code is yet to be generated.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub wanted: Variants,
    /// When the code was last replaced on purpose, in milliseconds since 1970; else 0. Code from
    /// entries that differ in this is never mixed.
    pub refreshed: u64,
    /// Set on the replacement of an entry that the driver refused. A second refusal stores no third.
    pub follows_refusal: bool,
    /// Whose code came into it from other machines. Never sent on.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub origins: BTreeSet<Origin>,
    /// Where the driver that built it was found. That is no part of the key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub driver: Option<DriverFile>,
    /// The driver's own headers and bitcode at the compile. Code from entries that differ in their
    /// content is never mixed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub built_ins: Option<BuiltIns>,
}

/// A driver's own library.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct DriverFile {
    /// The absolute path by which it was loaded. Links are not followed, so this may name a
    /// later release by now.
    pub path: String,
    /// Its size in bytes at the time.
    pub size: u64,
    /// A digest that stands for the machine or container where the path holds.
    pub host: String,
}

/// Two digests of the files that a driver's compiler reads unasked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct BuiltIns {
    /// Of their names, sizes and times. If it is the same, so is their content.
    pub stamp: String,
    pub content: String,
}

/// An object or a bundle that an entry took code from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Origin {
    /// The public key that signed it.
    pub signer: Option<String>,
    /// Whether it came from a remote, and not from a signer that was listed then.
    pub is_from_anyone: bool,
}
