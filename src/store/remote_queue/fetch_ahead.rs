//! Fetching an app's entries before it asks for them, by its record on the remote.
//!
//! A predicted key only ever decides what is downloaded. A build makes its own.

use std::collections::BTreeSet;
use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, Weak};
use std::thread::{Builder, sleep};
use std::time::{Duration, Instant};

use super::room_for_transfers;
use crate::common::digest::{Digest, Key};
use crate::common::pool;
use crate::host::{self, mutex::lock};
use crate::key::signature::Signature;
use crate::record::Record;
use crate::store::folder::{Lock, Purpose, Wait};
use crate::store::tiers::Tiers;

/// A server takes one request at a time on a connection, so this many make one round trip.
const DOWNLOADS_AT_ONCE: u64 = 64;
/// A user's timeout ends each request, so fewer may share the bandwidth.
const DOWNLOADS_UNDER_A_TIMEOUT: u64 = 8;

const POLL: Duration = Duration::from_millis(1);

/// The records that one process has asked the remote for.
#[derive(Default)]
pub(crate) struct RecordRequests(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// Each is a machine's digest and a source.
    asked: BTreeSet<(Digest, Digest)>,
    /// The machines for which a record has been found.
    served: BTreeSet<Digest>,
    /// What a request's thread holds until it has an answer, and how long that is waited for.
    open: Vec<(Weak<()>, Instant)>,
}

impl RecordRequests {
    /// Has the record of the apps that start with `source` fetched, and then its entries, for the
    /// machine on which a program has just been `missed`. It does not wait.
    pub fn ask(&self, tiers: &Arc<Tiers>, source: Digest, missed: &Signature) -> Option<()> {
        let remote = tiers.remote().filter(|own| own.trust.is_some())?;
        let most = (remote.timeout).map_or(DOWNLOADS_AT_ONCE, |_| DOWNLOADS_UNDER_A_TIMEOUT);
        let at_once = room_for_transfers(most)?;
        let (machine, open) = (missed.machine_digest(), Arc::new(()));
        let mut state = lock(&self.0);
        (!state.served.contains(&machine) && state.asked.insert((machine, source))).then_some(())?;
        let end = Instant::now() + remote.wait_budget.allowance();
        state.open.push((Arc::downgrade(&open), end));
        drop(state);

        let (tiers, state, missed) = (tiers.clone(), self.0.clone(), missed.clone());
        let open = Mutex::new(Some(open));
        let fetch = move || {
            // Of ranks that start together, one fetches for all.
            let turn = Key::of(format!("fetching {source} for {machine}"));
            let turn = tiers.writable()?.lock(&turn, Purpose::Compile, Wait::No);
            matches!(turn, Lock::Held(_)).then_some(())?;
            let record = tiers.download_record(Record::key_for(source))?;
            let predicted = record.predict(host::app_name(), &missed);
            drop(record);
            lock(&state).served.insert(machine);
            lock(&open).take();
            fetch_all(&tiers, predicted, at_once)
        };
        let work = move || {
            host::with_own_descriptors(|| drop(catch_unwind(AssertUnwindSafe(&fetch))));
        };
        host::spawn(Builder::new().name("clstash".into()), work)
            .ok()
            .map(drop)
    }

    /// Waits for the records that are on their way, as long as a silent remote may cost.
    pub fn wait(&self) {
        let open = std::mem::take(&mut lock(&self.0).open);
        for (request, end) in open {
            while request.strong_count() > 0 && Instant::now() < end {
                sleep(POLL);
            }
        }
    }
}

/// Downloads, side by side and in order, the entries that this machine lacks. Each key comes with
/// its compile's milliseconds.
///
/// A build that wants one of them meanwhile waits at the key's lock, and then finds it here.
fn fetch_all(tiers: &Tiers, mut keys: Vec<(Key, u32)>, at_once: NonZero<usize>) -> Option<()> {
    let (remote, store) = tiers.remote().zip(tiers.writable())?;
    keys.retain(|(key, _)| !tiers.is_on_this_machine(*key));
    let compiling = Duration::from_millis(keys.iter().map(|(_, ms)| u64::from(*ms)).sum());
    remote.wait_budget.while_saving(compiling, || {
        pool::map(Some(at_once), keys, |(key, _)| {
            let lock = store.lock(&key, Purpose::Compile, Wait::No);
            if !matches!(lock, Lock::Busy) && !tiers.is_on_this_machine(key) {
                tiers.download_ahead(key);
            }
        })
    });
    Some(())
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
        let tiers = Tiers::new(&settings);
        let fetch = |keys: &[Key]| {
            let keys = keys.iter().map(|key| (*key, 100)).collect();
            fetch_all(&tiers, keys, NonZero::new(8).unwrap())
        };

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
            scope.spawn(|| fetch(&keys));
            for stream in listener.incoming().take(keys.len()) {
                scope.spawn(|| answer(stream.unwrap()));
            }
        });
        assert!(tiers.local_entry(Kind::Entry, held).is_some());

        // Nor is a key asked for that has just been found absent, by a build either.
        fetch(&keys);
        assert!(tiers.download(keys[0]).is_err());
        listener.set_nonblocking(true).unwrap();
        assert!(listener.accept().is_err());
    }
}
