//! The one queue for all that is traded with the remote behind an app.
//!
//! A task is one *exchange* about one entry: it takes the code that is new on the remote, and sends
//! the code that is new here. An entry that the remote may lack is also marked on disk, until it has
//! been read back. So whatever one process cannot send, the next one does.
//!
//! With no remote, every function here does nothing. All may be called on any thread.

mod task;
mod thread;
mod waiting;

use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use self::task::Task;
pub(crate) use self::thread::times_gained;
pub(crate) use self::waiting::flush_at_exit;
use crate::common::digest::Key;
use crate::common::pool;
use crate::entry::Entry;
use crate::host;
use crate::store::folder::{Lock, Purpose, Wait};
use crate::store::tiers::Tiers;
use crate::store::tiers::remote::Due;

/// New code waits this long for more, since an app's first launches come together.
const GATHERING: Duration = Duration::from_secs(1);

/// A server takes one request at a time on a connection, so this many make one round trip.
const DOWNLOADS_AT_ONCE: Option<NonZero<usize>> = NonZero::new(64);

/// To be called when the local entry under `key` has been stored or has gained code.
///
/// A node with a signing key sends it. Any other looks whether the fleet knows more, since having
/// to compile is a sign of that.
pub(crate) fn entry_grew(tiers: &Arc<Tiers>, key: Key) {
    if !tiers.exchanges_unasked() {
        tiers.mark_unsent(key);
        return;
    }
    let inherited = unsent_by_others(tiers);
    let task = Task::new(tiers, key, tiers.mark_unsent(key), GATHERING);
    add(inherited.chain([task]));
}

/// To be called on a hit with its `entry`, and now and then for a live program. It reads one small
/// file, and queues an exchange if one is due.
pub(crate) fn entry_used(tiers: &Arc<Tiers>, key: Key, entry: Option<&Entry>) {
    if !tiers.exchanges_unasked() {
        return;
    }
    let task = tiers.due(key, entry).map(|due| {
        let sends = due == Due::ByChange && tiers.mark_unsent(key);
        Task::new(tiers, key, sends, Duration::ZERO)
    });
    add(unsent_by_others(tiers).chain(task));
}

/// Sends all that is marked as unsent, whichever process marked it, and waits for that. A failure
/// is a warning, and leaves the marks.
pub(crate) fn send_waiting(tiers: &Arc<Tiers>) {
    add(unsent(tiers));
    waiting::until_sent(tiers);
}

/// Downloads, side by side, those of `keys` that this machine lacks. The first keys go first.
///
/// A build that wants one of them meanwhile waits at the key's lock, and then finds it here.
#[allow(dead_code, reason = "for fetching an app's programs ahead")]
pub(crate) fn fetch_all(tiers: &Arc<Tiers>, keys: &[Key]) {
    let Some((_, store)) = tiers.remote().zip(tiers.writable()) else {
        return;
    };
    let lacking = keys.iter().filter(|key| !tiers.is_on_this_machine(**key));
    pool::map(DOWNLOADS_AT_ONCE, lacking, |&key| {
        let lock = store.lock(&key, Purpose::Compile, Wait::No);
        if !matches!(lock, Lock::Busy) && !tiers.is_on_this_machine(key) {
            // The download has warned of any trouble, and the key's build gives it as a reason.
            let _ = tiers.download(key);
        }
    });
}

/// Sets the handlers for exit and `fork`. Whoever calls this module while it holds a lock that it
/// also takes over `fork` must call this before setting its own, which then run first.
pub(crate) fn install_hooks() {
    static SET: std::sync::Once = std::sync::Once::new();
    SET.call_once(|| {
        host::at_exit(flush_at_exit);
        thread::hold_over_fork();
    });
}

fn add(tasks: impl Iterator<Item = Task>) {
    let tasks = Vec::from_iter(tasks);
    if !tasks.is_empty() {
        install_hooks();
        thread::add(tasks);
    }
}

fn unsent(tiers: &Arc<Tiers>) -> impl Iterator<Item = Task> {
    let keys = tiers.unsent().into_iter();
    keys.map(|key| Task::new(tiers, key, true, Duration::ZERO))
}

/// What earlier processes have left unsent. Only a cache's first call finds any.
fn unsent_by_others(tiers: &Arc<Tiers>) -> impl Iterator<Item = Task> {
    let is_first = tiers.remote().is_some_and(|own| own.is_first_use());
    is_first.then(|| unsent(tiers)).into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::{TcpListener, TcpStream};
    use std::sync::Barrier;

    use super::*;
    use crate::store::folder::Kind;
    use crate::store::settings::Settings;
    use crate::store::signing::Trust;

    #[test]
    fn many_keys_are_fetched_side_by_side_and_only_if_they_are_lacking() {
        let samples = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/golden/v1/remote");
        let mut samples = std::fs::read_dir(samples).unwrap().map(Result::unwrap);
        let with_key = |file: std::fs::DirEntry| {
            let key: Key = file
                .file_name()
                .to_str()?
                .strip_prefix("v1-")?
                .parse()
                .ok()?;
            Some((key, std::fs::read(file.path()).unwrap()))
        };
        let (held, object) = samples.find_map(with_key).unwrap();
        let mut keys = Vec::from_iter((1..8).map(|number| Key::of(number.to_string())));
        keys.push(held);

        let (listener, folder) = (
            TcpListener::bind("127.0.0.1:0").unwrap(),
            tempfile::tempdir().unwrap(),
        );
        let mut settings = Settings::default();
        settings.dir = Some(folder.path().join("cache"));
        settings.remote = format!("http://{}", listener.local_addr().unwrap())
            .parse()
            .ok();
        (settings.trust, settings.remote_timeout) =
            (Some(Trust::any()), Some(Duration::from_secs(30)));
        let tiers = Arc::new(Tiers::new(&settings));

        // No answer goes out before every request has come in.
        let all_asked = Barrier::new(keys.len());
        let answer = |mut stream: TcpStream| {
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let head = String::from_iter(lines.take_while(|line| !line.is_empty()));
            all_asked.wait();
            let is_held = head.contains(&held.to_string());
            let (status, body) = if is_held {
                (200, &object[..])
            } else {
                (404, &[][..])
            };
            write!(
                stream,
                "HTTP/1.1 {status} X\r\ncontent-length: {}\r\n\r\n",
                body.len()
            )
            .unwrap();
            stream.write_all(body).unwrap();
        };
        std::thread::scope(|scope| {
            scope.spawn(|| fetch_all(&tiers, &keys));
            for stream in listener.incoming().take(keys.len()) {
                scope.spawn(|| answer(stream.unwrap()));
            }
        });
        assert!(tiers.local_entry(Kind::Entry, held).is_some());

        fetch_all(&tiers, &[held]);
        listener.set_nonblocking(true).unwrap();
        assert!(listener.accept().is_err());
    }
}
