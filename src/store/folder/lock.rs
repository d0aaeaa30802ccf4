//! A lock for each key, among threads and processes, with a limit on every wait.

use std::cell::OnceCell;
use std::fs::File;
use std::io::{self, Read as _, Write as _};
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use super::heartbeat::Heartbeat;
use super::{At as _, Attempt, LockFile, Store, if_present, platform};
use crate::Key;
use crate::host::resources::Starvation;

/// The locks of a key, which are independent of each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Compile,
    Finish,
    /// Held from reading an entry to writing it back.
    Merge,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wait {
    No,
    /// Wait as long as the holder has a heartbeat, and take the lock over if it has none. It is
    /// also taken from a worker of low priority that gets no CPU.
    WhileAlive,
}

#[derive(Debug)]
#[must_use]
pub(crate) enum Lock {
    Held(#[cfg_attr(not(test), expect(dead_code, reason = "it acts when dropped"))] Guard),
    /// Somebody else holds it. Only with [`Wait::No`].
    Busy,
    /// Why no lock can be had. The caller goes on without one.
    Unavailable(String),
}

/// Holds a lock until it is dropped.
#[derive(Debug)]
pub(crate) struct Guard {
    // This field is dropped first, so that the thread ends before the lock does.
    _heartbeat: Heartbeat,
    _file: LockFile,
}

#[derive(Clone, Copy)]
pub(super) struct Timeouts {
    /// The time between two heartbeats.
    pub beat: Duration,
    /// How long a waiter goes without seeing a heartbeat before it takes over.
    pub silence: Duration,
    /// How old the last heartbeat must be before a caller that does not wait takes over. It is
    /// generous, because it compares the clocks of two hosts.
    pub abandoned: Duration,
    /// The longest wait of all. A holder whose driver hangs still has a heartbeat.
    pub longest: Duration,
}

pub(super) const TIMEOUTS: Timeouts = Timeouts {
    beat: Duration::from_millis(500),
    silence: Duration::from_secs(5),
    abandoned: Duration::from_secs(60),
    longest: Duration::from_secs(600),
};

/// Waiters poll, since a blocking lock cannot be given up. They sleep for a hundredth of the time
/// waited so far, within these bounds.
const SHORTEST_POLL: Duration = Duration::from_millis(1);
const LONGEST_POLL: Duration = Duration::from_millis(10);

impl Store {
    /// Locks a key. Whoever gets it should look again for the work's result before starting.
    pub fn lock(&self, key: &Key, purpose: Purpose, wait: Wait) -> Lock {
        match self.prepare() {
            Ok(()) => acquire(&self.layout.key_lock(key, purpose), wait, TIMEOUTS),
            Err(error) => Lock::Unavailable(error.to_string()),
        }
    }
}

pub(super) fn acquire(path: &Path, wait: Wait, timeouts: Timeouts) -> Lock {
    let acquired = match wait {
        Wait::No => take_if_free(path, timeouts),
        Wait::WhileAlive => wait_for(path, timeouts).map(Some),
    };
    let guard = acquired.and_then(|file| file.map(|file| hold(file, timeouts)).transpose());
    match guard.at("lock", path) {
        Ok(Some(guard)) => Lock::Held(guard),
        Ok(None) => Lock::Busy,
        Err(error) => Lock::Unavailable(error.to_string()),
    }
}

fn take_if_free(path: &Path, timeouts: Timeouts) -> io::Result<Option<LockFile>> {
    for _ in 0..2 {
        let theirs = match LockFile::try_acquire(path)? {
            Attempt::Held(file) => return Ok(Some(file)),
            Attempt::Busy(theirs) => theirs,
        };
        let last_beat = platform::modified(&theirs.metadata()?);
        if last_beat.elapsed().unwrap_or_default() < timeouts.abandoned {
            break;
        }
        take_over(&theirs, path)?;
    }
    Ok(None)
}

fn wait_for(path: &Path, timeouts: Timeouts) -> io::Result<LockFile> {
    let start = Instant::now();
    let mut last_beat: Option<(_, Instant)> = None;
    let (own, mut starvation) = (OnceCell::new(), Starvation::new());
    loop {
        // Opening afresh also makes NFS fetch the file's time again.
        let theirs = match LockFile::try_acquire(path)? {
            Attempt::Held(file) => return Ok(file),
            Attempt::Busy(theirs) => theirs,
        };
        let (holder, own) = (
            holder_of(&theirs),
            own.get_or_init(platform::thread_identity),
        );
        // An app that uses the library under the loader layer asks for one key twice on one stack.
        if own.as_ref() == Some(&holder) {
            return Err(io::Error::other("this thread holds it already"));
        }
        let thread = own.as_ref().and_then(|own| thread_beside(own, &holder));
        if thread.is_some_and(|thread| starvation.is_starved(thread)) {
            take_over(&theirs, path)?;
        }
        if last_beat.is_none() && crate::host::holds_linker_lock() {
            return Err(io::Error::other(
                "its holder may be waiting for this plugin to be loaded",
            ));
        }
        let beat = (
            platform::file_id(&theirs)?,
            platform::modified(&theirs.metadata()?),
        );
        match &last_beat {
            Some((last, seen)) if *last == beat => {
                if seen.elapsed() >= timeouts.silence {
                    take_over(&theirs, path)?;
                }
            }
            _ => last_beat = Some((beat, Instant::now())),
        }
        let waited = start.elapsed();
        if waited >= timeouts.longest {
            let message = format!("it is still held after {} s", waited.as_secs());
            return Err(io::Error::new(io::ErrorKind::TimedOut, message));
        }
        thread::sleep((waited / 100).clamp(SHORTEST_POLL, LONGEST_POLL));
    }
}

/// Takes a lock from a holder that gets nowhere, by deleting its file. The waiters then compete for
/// a new one. Two may both get here and both go on to hold: that costs one spare compile.
fn take_over(theirs: &File, path: &Path) -> io::Result<()> {
    if platform::is_at(theirs, path) {
        tracing::debug!(target: "clstash", "taking over {}: its holder has stopped", path.display());
        if_present(platform::remove(path))?;
    }
    Ok(())
}

fn holder_of(theirs: &File) -> String {
    io::read_to_string(theirs.take(1024)).unwrap_or_default()
}

/// The thread that the identity `holder` names, if it is on the same machine as our `own`.
fn thread_beside<'a>(own: &str, holder: &'a str) -> Option<&'a str> {
    let (machine, thread) = holder.rsplit_once(' ')?;
    (own.rsplit_once(' ')?.0 == machine).then(|| thread.trim().trim_matches('"'))
}

fn hold(lock: LockFile, timeouts: Timeouts) -> io::Result<Guard> {
    let mut file = lock.file().get()?;
    if let Some(identity) = platform::thread_identity() {
        platform::check_file_size(identity.len() as u64)?;
        // The file may still have the name of a holder that died.
        if file.metadata()?.len() > 0 {
            file.set_len(0)?;
        }
        file.write_all(identity.as_bytes())?;
    }
    Ok(Guard {
        _heartbeat: Heartbeat::start(lock.file().clone(), timeouts.beat)?,
        _file: lock,
    })
}
