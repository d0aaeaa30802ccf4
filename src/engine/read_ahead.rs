//! Loading a warm start's next programs side by side.
//!
//! A note lists the entries that an app used, in order. When the app asks for one of them, those
//! that follow are read, verified, restored and loaded too, on all cores. Every thread ends before
//! the app's call returns, so the driver is never at work behind the app's back.
//!
//! Each program's key is still made when the app asks for it. So a header that has changed in
//! between gives another key, and what was loaded goes unused.

use std::collections::HashMap;
use std::num::NonZero;
use std::sync::{Arc, Mutex, Weak};
use std::time::SystemTime;

use super::parts::Engine;
use super::request::{Keyed, Request};
use crate::common::digest::{Digest, Key};
use crate::driver::{Target, bases};
use crate::host::{self, SideWork, mutex::lock};
use crate::launch_code::load::{Loaded, load};
use crate::store::folder::{Kind, Store};
use crate::store::tiers::{Found, Reach};

/// A note lists no more of an app's entries than this.
const MOST_LISTED: usize = 1024;
const MOST_AT_ONCE: usize = 32;
const MOST_THREADS: usize = 8;
/// The addresses that a thread takes for its stack, and for its part of the heap.
const ROOM_FOR_A_THREAD: usize = 160 << 20;

/// A thread maps no more than this of its heap ahead of a load.
const MOST_HEAP: usize = 8 << 20;

/// It is never waited for: a thread that finds it busy loads its own program.
static FORECAST: Mutex<Forecast> = Mutex::new(Forecast {
    asked: Vec::new(),
    keys: None,
    loaded: 0,
    used: 0,
    batch: Weak::new(),
});

struct Forecast {
    /// The keys of this process's programs so far. The first names the note.
    asked: Vec<Key>,
    /// What the note lists, less what has been loaded. It is read at the second build.
    keys: Option<Vec<Key>>,
    loaded: usize,
    /// How many of those that were loaded the app has asked for.
    used: usize,
    batch: Weak<Batch>,
}

/// Programs that wait to be asked for. The programs that were served from it keep it alive, so it
/// never holds a context that the app has finished with.
pub(super) struct Batch {
    /// What a driver has compiled for these programs, it has written since then.
    pub began: SystemTime,
    engine: Arc<Engine>,
    target: Target,
    ready: Mutex<HashMap<Key, Ready>>,
}

pub(super) struct Ready {
    pub found: Found,
    pub loaded: Loaded,
    stamp: Stamp,
}

/// The size and time of the local entry's file.
type Stamp = Option<(u64, SystemTime)>;

/// Does the load of an entry, unless that is unsafe, in such a way that a later process can tell
/// if this one died of it.
pub(super) type Guard = Arc<dyn Fn(Key, &mut dyn FnMut()) + Send + Sync>;

/// The program for `request`, if it has been loaded ahead or is loaded now with those that follow.
pub(super) fn take(
    engine: &Arc<Engine>,
    (request, keyed): (&Request, &Keyed),
    guard: Guard,
) -> Option<(Ready, Arc<Batch>)> {
    let (target, key) = (&request.target, keyed.key());
    let is_allowed = target.driver.quirks.loads_in_parallel
        && request.recipe.is_executable()
        && engine.is_in_app();
    let mut forecast = is_allowed.then(|| FORECAST.try_lock().ok())??;
    if forecast.asked.len() == MOST_LISTED || forecast.asked.contains(&key) {
        return None;
    }
    forecast.asked.push(key);
    if forecast.asked.len() == 1 {
        return None;
    }
    let is_for_this = |own: &Arc<Batch>| {
        Arc::ptr_eq(&own.engine, engine)
            && own.target.context.raw() == target.context.raw()
            && own.target.devices == target.devices
            && lock(&own.ready).contains_key(&key)
    };
    let batch = match forecast.batch.upgrade().filter(is_for_this) {
        Some(batch) => batch,
        None => forecast.load_next(engine, target, keyed, guard)?,
    };
    let ready = lock(&batch.ready).remove(&key)?;
    forecast.used += 1;
    // The entry may have grown, or been replaced or cleared. The driver's cache may be gone.
    let is_current = ready.stamp == stamp(engine, key)
        && (ready.loaded.places.iter()).all(|own| own.folder.root().exists());
    is_current.then_some((ready, batch))
}

/// Releases the programs that wait, since the driver may count them among a context's references.
#[cfg(feature = "layer")]
pub(crate) fn discard() {
    let batch = FORECAST.try_lock().ok().and_then(|own| own.batch.upgrade());
    batch.inspect(|own| lock(&own.ready).clear());
}

/// Notes the entries that this process has used, for its app's next start.
pub(super) fn save(store: &Store) -> Option<()> {
    let keys = std::mem::take(&mut FORECAST.try_lock().ok()?.asked);
    let (first, rest) = keys.split_first().filter(|(_, rest)| rest.len() > 1)?;
    if listed(store, *first).is_none_or(|own| own != rest) {
        let text = String::from_iter(rest.iter().map(|key| format!("{key}\n")));
        (store.write(Kind::Note, &note(*first), text.as_bytes())).ok()?;
    }
    Some(())
}

impl Forecast {
    fn load_next(
        &mut self,
        engine: &Arc<Engine>,
        target: &Target,
        keyed: &Keyed,
        guard: Guard,
    ) -> Option<Arc<Batch>> {
        let (first, key) = (self.asked[0], keyed.key());
        let read = || engine.tiers.folders().find_map(|own| listed(own, first));
        let keys = self.keys.get_or_insert_with(|| read().unwrap_or_default());
        let start = keys.iter().position(|own| *own == key)?;
        let threads = thread_count(engine);
        if threads < 2 || self.loaded > 2 * self.used {
            keys.clear();
            return None;
        }
        // A batch is about as large as all that was used before it, which bounds the work wasted.
        let size = (self.used + 2 * threads).min(MOST_AT_ONCE);
        let next = Vec::from_iter(keys.drain(..keys.len().min(start + size)).skip(start));
        let batch = Arc::new(Batch {
            began: SystemTime::now(),
            engine: engine.clone(),
            target: target.clone(),
            ready: Mutex::default(),
        });
        batch.fill(next, keyed.signature.machine_digest(), threads, guard);
        self.loaded += lock(&batch.ready).len();
        self.batch = Arc::downgrade(&batch);
        Some(batch)
    }
}

/// How many threads may load, with the app's own.
fn thread_count(engine: &Engine) -> usize {
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    let allowed = (engine.settings.jobs).map_or(MOST_THREADS, |jobs| jobs.saturating_add(1));
    let count = cores.min(allowed).min(MOST_THREADS);
    let has_room = host::check_room(count * ROOM_FOR_A_THREAD).is_ok();
    match has_room && !host::holds_linker_lock() {
        true => count,
        false => 1,
    }
}

impl Batch {
    fn fill(self: &Arc<Self>, mut keys: Vec<Key>, machine: Digest, threads: usize, guard: Guard) {
        // The largest are taken first, so that the threads end together.
        keys.sort_by_cached_key(|key| stamp(&self.engine, *key).map(|(size, _)| size));
        let (helpers, queue) = (threads.min(keys.len()) - 1, Arc::new(Mutex::new(keys)));
        let batch = self.clone();
        let work_through = move || {
            for key in std::iter::from_fn(|| lock(&queue).pop()) {
                let mut ready = None;
                guard(key, &mut || ready = batch.load(key, machine));
                lock(&batch.ready).extend(ready.map(|own| (key, own)));
            }
        };
        let start = |_| SideWork::start("clstash", work_through.clone());
        let _helpers = Vec::from_iter((0..helpers).flat_map(start));
        work_through();
    }

    /// Any trouble is left for the app's own lookup to find and report.
    fn load(&self, key: Key, machine: Digest) -> Option<Ready> {
        let engine = &self.engine;
        let found = engine.tiers.find(key, Reach::ThisMachine, Ok).ok()?;
        let (entry, stamp) = (&found.entry, stamp(engine, key));
        let recipe = entry.recipe().ok()?.load(entry).ok()?;
        (entry.signature.machine_digest() == machine && recipe.is_executable()).then_some(())?;
        // Another thread has the driver's lock now, so the page faults are taken before the wait.
        let size: usize = bases(entry, &self.target)
            .ok()?
            .iter()
            .map(|own| own.len())
            .sum();
        let heap = size.saturating_mul(self.target.driver.quirks.heap_under_lock);
        let _heap = host::populate_heap(heap.min(MOST_HEAP));
        let loaded = load(entry, &recipe, &self.target, &engine.settings).ok()?;
        Some(Ready {
            found,
            loaded,
            stamp,
        })
    }
}

fn stamp(engine: &Engine, key: Key) -> Stamp {
    let file = (engine.tiers.local()?.path(Kind::Entry, &key).metadata()).ok()?;
    Some((file.len(), file.modified().ok()?))
}

fn listed(store: &Store, first: Key) -> Option<Vec<Key>> {
    let text = std::io::read_to_string(store.open(Kind::Note, &note(first)).ok()??.file).ok()?;
    let lines = text.lines().take(MOST_LISTED);
    lines.map(|line| line.parse().ok()).collect()
}

fn note(first: Key) -> Key {
    Key::of(format!("entries of {} after {first}", host::app_name()))
}
