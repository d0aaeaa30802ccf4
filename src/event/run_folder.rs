//! The folder in which an app's processes and its workers tell `clstash run` what they did.
//!
//! The journal would not do for that: it has other apps' events too, and none at all if the cache
//! cannot be written. Each thread writes a file of its own, so no two writes can meet.

use std::cell::Cell;
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::store::folder::platform::{self, Access};

/// A process belongs to a run if this variable names the run's folder.
pub const VARIABLE: &str = "CLSTASH_RUN_DIR";

const SUFFIX: &str = ".jsonl";

/// The folder of the run that this process belongs to.
pub fn current() -> Option<&'static Path> {
    static FOLDER: LazyLock<Option<PathBuf>> =
        LazyLock::new(|| crate::host::environment::get(VARIABLE).map(PathBuf::from));
    FOLDER.as_deref().filter(|folder| folder.is_absolute())
}

/// Adds a line to this thread's file. The file is opened each time, because apps close
/// descriptors that they do not know.
pub(super) fn append(folder: &Path, line: &[u8]) -> io::Result<()> {
    thread_local! {
        // Process ids alone would not do, since they repeat among containers.
        static THREAD: Cell<u64> = const { Cell::new(0) };
    }
    let open = |is_new| {
        if is_new {
            THREAD.set(getrandom::u64().map_err(io::Error::other)?);
        }
        let name = format!("{}-{:016x}{SUFFIX}", std::process::id(), THREAD.get());
        platform::open(&folder.join(name), Access::CreateOrAppend)
    };
    // An app that has dropped its privileges can no longer write the file that it began.
    let mut file = open(THREAD.get() == 0).or_else(|_| open(true))?;
    // The app may have become another user, whose umask would hide the file from `run`.
    let _ = platform::let_anyone_read(&file);
    crate::host::quietly(|| file.write_all(line))
}

/// What the processes of a run have reported.
#[cfg(feature = "cli")]
#[derive(Default)]
pub struct Reported {
    /// The events, oldest first.
    pub events: Vec<super::Event>,
    /// Whether a process could not write all of its events, for want of space.
    pub is_incomplete: bool,
}

/// Reads the files of all processes.
#[cfg(feature = "cli")]
pub fn read(folder: &Path) -> Reported {
    let mut reported = Reported::default();
    let children = crate::store::folder::children(folder).unwrap_or_default();
    for (_, child) in children.iter().filter(|(name, _)| name.ends_with(SUFFIX)) {
        let mut bytes = Vec::new();
        let _ = platform::open(&child.path(), Access::Read)
            .and_then(|mut file| io::Read::read_to_end(&mut file, &mut bytes));
        reported.is_incomplete |= bytes.is_empty();
        for event in super::format::parse_lines(&bytes) {
            reported.is_incomplete |= event.is_none();
            reported.events.extend(event);
        }
    }
    reported.events.sort_by_key(|event| event.time);
    reported
}
