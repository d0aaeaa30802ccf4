//! Looking after a cache: what it holds, what it did, and putting it right.

mod history;
mod listing;
mod pending;

pub use listing::EntryInfo;
pub use pending::PendingEntry;
