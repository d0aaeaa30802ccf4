//! The apps that use a cache folder now. Each process keeps a locked file of JSON lines in
//! `v1/running`, and removes it as it exits. A file that nobody holds is a dead process's.
//!
//! Process ids would not do: they are reused, and mean nothing in another container.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::common::digest::Key;
use crate::host;
use crate::record::{KernelLaunch, Manner, ProgramId};
use crate::store::folder::platform::{self, Access};
use crate::store::folder::{Store, WorkFolder, open_own, read_own};

const SUFFIX: &str = ".app";

/// One thing that a process tells those who may have to clear up after it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Line {
    Started {
        /// The id of the process that started it, where the system tells.
        parent: u32,
        /// The name under which its programs are recorded. The command's own are not.
        app: Option<String>,
        /// The folder of the `clstash run` that it belongs to.
        run: Option<OsString>,
        /// False where the system lets no handler of ours run at the exit.
        removes_its_file: bool,
    },
    /// It is about to hand this entry to the driver.
    Loading(Key),
    /// The driver has done with it, and the app does not use it yet.
    Survived(Key),
    /// It has found no entry on this machine.
    Asks(Asked),
    /// It has compiled this program itself, well or not.
    Compiled(ProgramId),
    Uses(Use),
    /// The driver has compiled for a launch, and was done at this time.
    Launched {
        key: Key,
        launch: KernelLaunch,
        time: SystemTime,
    },
    /// The bytes that its compiles have taken so far, and the most that it has held in all.
    Memory {
        compiles: u64,
        peak: u64,
    },
    /// It has asked for its record to be replayed, in the job with this name.
    Follows {
        job: String,
        process: u32,
        cpus: Vec<usize>,
    },
    /// It is about to allocate more of a GPU's memory than workers leave free.
    NeedsDevice,
    /// It has reported that the driver compiled after the hit on this entry.
    Reported(Key),
    /// It has started the runner with this id, or found it running.
    Served(String),
}

impl Line {
    /// The program that the process has turned to, if this line tells of one.
    pub fn program(&self) -> Option<ProgramId> {
        match self {
            Self::Asks(asked) => Some(asked.program),
            Self::Uses(used) => used.program,
            _ => None,
        }
    }
}

/// A program that the process has missed, with what tells how it will ask for others.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Asked {
    pub program: ProgramId,
    pub key: Key,
    pub manner: Manner,
    /// The folders that it searches for headers, or reads them from, by their absolute paths.
    pub folders: BTreeSet<String>,
}

/// A program that the process has built or loaded.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Use {
    pub key: Key,
    /// `None` for an app's own binaries.
    pub program: Option<ProgramId>,
    pub is_hit: bool,
    pub began: SystemTime,
    pub ended: SystemTime,
    /// The entry's `refreshed` at that time.
    pub refreshed: u64,
    /// Where the driver puts its launch code, by the index of the kind of device.
    pub folders: Vec<(usize, OsString)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct AppFile {
    pub name: String,
    path: PathBuf,
}

impl AppFile {
    /// A file for this process. `None` if it cannot be written, or the file system has no locks.
    pub fn create(store: &Store, first: &Line) -> Option<Self> {
        let mut file = store.new_work_file(WorkFolder::Running, SUFFIX).ok()?;
        platform::try_lock_shared(file.as_file()).ok()?;
        write_line(file.as_file_mut(), first).ok()?;
        let (file, path) = file.keep().ok()?;
        let name = path.file_name()?.to_string_lossy().into_owned();
        let own = Self { name, path };
        let held = host::hold_until_exit(file).inspect_err(|_| own.remove());
        held.ok().map(|()| own)
    }

    pub fn named(store: &Store, name: &str) -> Option<Self> {
        name.ends_with(SUFFIX).then(|| Self {
            name: name.into(),
            path: store.work_folder(WorkFolder::Running).join(name),
        })
    }

    pub fn all(store: &Store) -> Vec<Self> {
        let names = store.work_files(WorkFolder::Running);
        let files = names.iter().filter_map(|name| Self::named(store, name));
        files.collect()
    }

    /// The file is opened each time, because apps close descriptors that they do not know.
    pub fn append(&self, line: &Line) {
        if let Ok(mut file) = platform::open(&self.path, Access::Append) {
            let _ = write_line(&mut file, line);
        }
    }

    /// Its lines so far. It has none if it is another user's.
    pub fn lines(&self) -> Vec<Line> {
        self.lines_from(&mut 0)
    }

    /// Its whole lines from the byte at `offset` on, which is moved past them.
    pub fn lines_from(&self, offset: &mut u64) -> Vec<Line> {
        let mut bytes = Vec::new();
        if let Some(mut file) = open_own(&self.path, Access::Read) {
            let _ =
                (file.seek(SeekFrom::Start(*offset))).and_then(|_| file.read_to_end(&mut bytes));
        }
        bytes.truncate(memchr::memrchr(b'\n', &bytes).map_or(0, |end| end + 1));
        *offset += bytes.len() as u64;
        let lines = bytes.split(|byte| *byte == b'\n');
        lines.flat_map(serde_json::from_slice).collect()
    }

    pub fn is_alive(&self) -> bool {
        let file = self.open_if_written();
        file.is_some_and(|own| matches!(platform::try_lock(&own), Err(TryLockError::WouldBlock)))
    }

    /// Locks the file of a process that has died, so that only one other clears up after it.
    pub fn claim_if_dead(&self) -> Option<File> {
        let file = self.open_if_written()?;
        (platform::try_lock(&file).is_ok() && platform::is_at(&file, &self.path)).then_some(file)
    }

    /// An empty one is about to be locked by the process that has just made it.
    fn open_if_written(&self) -> Option<File> {
        let file = open_own(&self.path, Access::Update)?;
        file.metadata()
            .is_ok_and(|own| own.len() > 0)
            .then_some(file)
    }

    pub fn remove(&self) {
        let _ = platform::remove(&self.path);
    }
}

/// How often a process died with one entry loaded. It is kept as `v1/running/KEY.suspect`.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Suspicion {
    pub deaths: u32,
    /// Those of the deaths that came while the driver was loading the entry.
    pub deaths_in_load: u32,
}

impl Suspicion {
    /// The key of the entry that a file of this name is about.
    pub fn key_in(name: &str) -> Option<Key> {
        name.strip_suffix(".suspect")?.parse().ok()
    }

    pub fn read(store: &Store, key: Key) -> Self {
        let bytes = read_own(&Self::path(store, key)).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    pub fn write(&self, store: &Store, key: Key) {
        let bytes = serde_json::to_vec(self).unwrap_or_default();
        let _ = store.write_work_file(WorkFolder::Running, &format!("{key}.suspect"), &bytes);
    }

    pub fn remove(store: &Store, key: Key) {
        let _ = platform::remove(&Self::path(store, key));
    }

    fn path(store: &Store, key: Key) -> PathBuf {
        store
            .work_folder(WorkFolder::Running)
            .join(format!("{key}.suspect"))
    }
}

/// The name of the app that wrote `lines`, if its programs are to be recorded.
pub(crate) fn app_name(lines: &[Line]) -> Option<&str> {
    match lines.first()? {
        Line::Started { app, .. } => app.as_deref(),
        _ => None,
    }
}

/// The programs among `lines`.
pub(crate) fn uses(lines: &[Line]) -> impl Iterator<Item = &Use> {
    lines.iter().filter_map(|line| match line {
        Line::Uses(own) => Some(own),
        _ => None,
    })
}

fn write_line(file: &mut File, line: &Line) -> io::Result<()> {
    let mut bytes = serde_json::to_vec(line)?;
    bytes.push(b'\n');
    host::quietly(|| file.write_all(&bytes))
}
