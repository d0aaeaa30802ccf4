//! The files of a driver's own cache that an entry holds, and its lists of what they are for.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::LAUNCH;
use super::members::Entry;
use super::metadata::{EntryState, Variants};
use crate::recipe::shape::Shape;

/// An entry takes no launch code past these. A small kernel's code for one shape is about 14 KB.
pub(crate) const MOST_LAUNCH_FILES: usize = 8192;
pub(crate) const MOST_LAUNCH_BYTES: usize = 256 << 20;

/// A whole file of one program's, from the driver's cache.
pub(crate) struct LaunchFile {
    /// The index of its kind of device.
    pub device: usize,
    pub name: String,
    pub bytes: Arc<Vec<u8>>,
    /// `None` if the driver's code does not depend on the launch.
    pub launch: Option<Launch>,
}

/// One kernel, launched in one way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Launch {
    pub kernel: String,
    /// The driver's name for this kind of launch.
    pub variant: String,
    /// `None` for code that serves any shape.
    pub shape: Option<Shape>,
}

/// The room that an entry has left for launch code.
pub(super) struct Room {
    files: usize,
    bytes: usize,
}

impl Room {
    pub fn take(&mut self, size: usize) -> bool {
        let left = self.files.checked_sub(1).zip(self.bytes.checked_sub(size));
        left.map(|left| (self.files, self.bytes) = left).is_some()
    }
}

impl Entry {
    /// The files for the driver's cache on the summary's device at `device`, by their names there.
    pub fn launch_files(&self, device: usize) -> impl Iterator<Item = (&str, &[u8])> {
        let start = format!("{LAUNCH}{device}/");
        let members = self.members.range(start.clone()..);
        members.map_while(move |(name, bytes)| Some((name.strip_prefix(&start)?, &bytes[..])))
    }

    pub fn has_launch_file(&self, device: usize, name: &str) -> bool {
        self.members
            .contains_key(&format!("{LAUNCH}{device}/{name}"))
    }

    pub(super) fn room(&self) -> Room {
        let members = self.members.iter();
        let sizes = members.filter_map(|(name, own)| name.starts_with(LAUNCH).then_some(own.len()));
        Room {
            files: MOST_LAUNCH_FILES.saturating_sub(sizes.clone().count()),
            bytes: MOST_LAUNCH_BYTES.saturating_sub(sizes.sum()),
        }
    }

    /// Adds the files that it lacks, and says whether there was room for all.
    pub fn add_launch_files(&mut self, files: &[LaunchFile]) -> bool {
        let (mut room, mut has_all) = (self.room(), true);
        for file in files {
            let member = format!("{LAUNCH}{}/{}", file.device, file.name);
            if !self.members.contains_key(&member) && !room.take(file.bytes.len()) {
                has_all = false;
                continue;
            }
            self.members.entry(member).or_insert(file.bytes.clone());
            match &file.launch {
                Some(launch) => self.list_launch(file.device, launch),
                None if self.summary.state == EntryState::GenericOnly => {}
                None => self.summary.state = EntryState::Finished,
            }
        }
        self.forget_granted_wishes();
        has_all
    }

    /// Notes that the entry holds the code of `launch`.
    pub fn list_launch(&mut self, device: usize, launch: &Launch) {
        let kernels = self.metadata.variants.entry(launch.variant.clone());
        let kernel = format!("{device}/{}", launch.kernel);
        kernels.or_default().insert(kernel);
        if let Some(shape) = launch.shape {
            self.summary.shapes.insert(shape);
            self.summary.state = EntryState::Finished;
        }
    }

    pub fn has_variant(&self, variant: &str, kernel: &str) -> bool {
        self.metadata.variants.get(variant).is_some_and(|have| {
            (0..self.summary.devices.len())
                .all(|device| have.contains(&format!("{device}/{kernel}")))
        })
    }

    /// The kernels that have code in each variant, or are wanted in it, on any device.
    pub fn launches(&self) -> Variants {
        let mut launches = self.metadata.wanted.clone();
        for (variant, kernels) in &self.metadata.variants {
            let names = kernels.iter().filter_map(|own| own.split_once('/'));
            let own = launches.entry(variant.clone()).or_default();
            own.extend(names.map(|(_, name)| name.to_owned()));
        }
        launches
    }

    /// Notes that these kernels should have code in these variants, on every device.
    pub fn want(&mut self, launches: impl IntoIterator<Item = (String, BTreeSet<String>)>) {
        for (variant, kernels) in launches {
            let wanted = &mut self.metadata.wanted;
            if wanted.len() < MOST_LAUNCH_FILES {
                wanted.entry(variant).or_default().extend(kernels);
            }
        }
        self.forget_granted_wishes();
    }

    pub(super) fn forget_granted_wishes(&mut self) {
        let mut wanted = std::mem::take(&mut self.metadata.wanted);
        wanted.retain(|variant, kernels| {
            kernels.retain(|kernel| !self.has_variant(variant, kernel));
            !kernels.is_empty()
        });
        self.metadata.wanted = wanted;
    }
}
