//! Looking after a cache: what it holds, what it did, and putting it right.

mod absent_drivers;
mod apps;
mod collect;
mod doctor;
mod history;
mod inspect;
mod listing;
mod pending;
mod rebuild;
mod records;
mod verify;

pub use apps::AppInfo;
pub use collect::{Collected, DiskUsage, GcRules};
pub use doctor::{Diagnosis, Finding, Severity};
pub use inspect::{EntryDetails, Inspection};
pub use listing::EntryInfo;
pub use pending::PendingEntry;
pub use rebuild::{Rebuilder, Rebuilt};
pub use records::RecipeInfo;
pub use verify::Comparison;
