//! Whether an entry was compiled with the headers and bitcode that its driver has now.
//!
//! They are no part of the key: it would have to hold their content, which takes far longer to read
//! than all the rest of a hit. An entry records them instead, and a hit compares sizes and times.

use std::fs::Metadata;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::file_ids::{content_id, seconds};
use crate::common::digest::Digest;
use crate::entry::BuiltIns;
use crate::host::changed_at;
use crate::store::tiers::Tiers;

/// The files of one package get their times within this span.
const ONE_PACKAGE: Duration = Duration::from_secs(120);
/// Files that were unpacked together were last changed within this span.
const ONE_UNPACKING: Duration = Duration::from_secs(1);

/// A driver's headers and bitcode, as the file system describes them at one moment.
pub(super) struct Listing {
    paths: Vec<PathBuf>,
    stamp: String,
    newest: Option<SystemTime>,
}

impl Listing {
    pub fn of(paths: &[PathBuf]) -> Self {
        let files = paths
            .iter()
            .filter_map(|path| Some((path, path.metadata().ok()?)));
        let files: Vec<(_, Metadata)> = files.collect();
        let unpacked = files.iter().filter_map(|(_, file)| changed_at(file)).min();
        let line = |(path, file): &(&PathBuf, Metadata)| {
            // An edit can keep a file's size and time. It then stands out from its neighbours.
            let edited =
                changed_at(file).filter(|at| unpacked.is_some_and(|all| *at > all + ONE_UNPACKING));
            let name = path.file_name().unwrap_or_default().display();
            format!("{name} {} {} {edited:?}\n", file.len(), seconds(file))
        };
        Self {
            stamp: format!(
                "{:.32}",
                Digest::of(String::from_iter(files.iter().map(line)))
            ),
            newest: files.iter().flat_map(|(_, file)| file.modified()).max(),
            paths: files.into_iter().map(|(path, _)| path.clone()).collect(),
        }
    }

    /// What an entry that is compiled now records. `None` if the driver has no such files.
    pub fn record(&self, tiers: &Tiers) -> Option<BuiltIns> {
        let content = || {
            content_id(
                tiers,
                &format!("built-ins {:?} {}", self.paths, self.stamp),
                &self.paths,
            )
        };
        (!self.paths.is_empty()).then(|| BuiltIns {
            stamp: self.stamp.clone(),
            content: content().unwrap_or_else(|_| self.stamp.clone()),
        })
    }

    /// `libraries` are the compiler's. An entry with no record passes unless a file is newer than
    /// all of those, and so was not shipped with them.
    pub fn matches(
        &self,
        tiers: &Tiers,
        recorded: Option<&BuiltIns>,
        libraries: &[PathBuf],
    ) -> bool {
        // An image may leave out what only a compile needs.
        let Some(newest) = self.newest else {
            return true;
        };
        match recorded {
            Some(recorded) if recorded.stamp == self.stamp => true,
            Some(recorded) => self
                .record(tiers)
                .is_some_and(|now| now.content == recorded.content),
            None => {
                let mut shipped = libraries
                    .iter()
                    .flat_map(|path| path.metadata()?.modified());
                shipped.any(|time| newest <= time + ONE_PACKAGE)
            }
        }
    }
}
