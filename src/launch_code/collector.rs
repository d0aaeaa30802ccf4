//! The thread that collects while an app runs, and the last look at drop and at exit.
//!
//! The thread exists only while some program can gain code, takes no signal, and is joined at
//! exit. All collecting passes one gate, which `fork` waits at, so a child inherits no
//! lock of ours. The child has no thread until its next build, and collects at drop and exit.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, Once};
use std::thread::{self, Builder, JoinHandle};
use std::time::{Duration, Instant};

use super::watch::{Look, Watch};
use crate::host;
use crate::host::{lock_unless_in_dlopen, mutex::lock};
use crate::opencl::Handle;
use crate::store::remote_queue;

/// The pause between two looks is 100 times their length, within these bounds.
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_millis(1500);
/// How many dropped programs stay watched, because the driver still held them for somebody.
const MOST_LINGERING: usize = 1024;

/// The gate. It is held during all collecting, and over `fork`.
static GATE: Mutex<()> = Mutex::new(());
static STATE: Mutex<State> = Mutex::new(State {
    watched: BTreeMap::new(),
    next_id: 0,
    collector: None,
    is_collecting: false,
    is_exiting: false,
});

struct State {
    watched: BTreeMap<u64, Watched>,
    next_id: u64,
    collector: Option<JoinHandle<()>>,
    /// False once that thread has decided to end.
    is_collecting: bool,
    is_exiting: bool,
}

#[derive(Clone)]
struct Watched {
    /// Locked only inside the gate.
    watch: Arc<Mutex<Watch>>,
    /// Whether code can still arrive.
    is_open: bool,
    is_dropped: bool,
    /// A dropped program, kept while others use it, since the driver deletes its files with it.
    kept: Option<Arc<Handle>>,
}

type Locks = (MutexGuard<'static, ()>, MutexGuard<'static, State>);

thread_local! {
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Does `work` while it holds the gate. `None` if it panics, or if this thread holds the gate
/// already, as when a signal handler calls `exit`, or may not wait for it.
fn inside<T>(work: impl FnOnce() -> T) -> Option<T> {
    if IS_INSIDE.replace(true) {
        return None;
    }
    let result = catch_unwind(AssertUnwindSafe(|| {
        let _gate = lock_unless_in_dlopen(&GATE)?;
        Some(work())
    }));
    IS_INSIDE.set(false);
    result.ok()?
}

/// A program's handle on its [`Watch`], which the thread shares.
pub(crate) struct WatchHandle {
    id: u64,
    watch: Arc<Mutex<Watch>>,
}

/// Starts to watch.
pub(crate) fn watch(watch: Watch) -> WatchHandle {
    set_hooks();
    let (is_open, watch) = (watch.is_open(), Arc::new(Mutex::new(watch)));
    let mut state = lock(&STATE);
    let id = state.next_id;
    state.next_id += 1;
    let watched = Watched {
        watch: watch.clone(),
        is_open,
        is_dropped: false,
        kept: None,
    };
    state.watched.insert(id, watched);
    if is_open && !state.is_collecting && !state.is_exiting {
        state.is_collecting = true;
        drop(state);
        let builder = Builder::new().name("clstash".into());
        match host::spawn(builder, collect_while_watched) {
            Ok(thread) => lock(&STATE).collector = Some(thread),
            // Without a thread there is still the drop and the exit.
            Err(_) => lock(&STATE).is_collecting = false,
        }
    }
    WatchHandle { id, watch }
}

impl WatchHandle {
    /// Does `work` on the watch. `None` if it panics, or interrupts this thread's own collecting.
    pub fn with<T>(&self, work: impl FnOnce(&mut Watch) -> T) -> Option<T> {
        inside(|| work(&mut lock(&self.watch)))
    }

    /// Takes a last look, as the program is dropped. One that is `in_use`, by launches under way
    /// or through a raw handle, stays watched.
    pub fn end(&self, program: Option<Handle>, in_use: bool) {
        let is_transient = self.with(|watch| {
            if watch.is_open() {
                watch.collect_or_warn(Look::Thorough);
            }
            watch.places.iter().any(|own| own.folder.is_transient())
        });
        let mut program = program.map(Arc::new);
        let mut state = lock(&STATE);

        let ended = match state.watched.get_mut(&self.id) {
            Some(own) if in_use && own.is_open => {
                own.is_dropped = true;
                own.kept = program.take_if(|_| is_transient == Some(true));
                let mut lingering = state.watched.iter().filter(|(_, own)| own.is_dropped);
                lingering.nth_back(MOST_LINGERING).map(|(id, _)| *id)
            }
            _ => Some(self.id),
        };
        let ended = ended.and_then(|id| state.watched.remove(&id));
        drop(state);
        drop(ended);
    }
}

fn collect_while_watched() {
    let mut pause = SHORTEST_PAUSE;
    loop {
        thread::park_timeout(pause);
        let started = Instant::now();
        let mut state = lock(&STATE);
        let open = state.watched.iter().filter(|(_, own)| own.is_open);
        let open = Vec::from_iter(open.map(|(id, own)| (*id, own.clone())));
        if open.is_empty() || state.is_exiting {
            state.is_collecting = false;
            return;
        }
        drop(state);
        let is_unused = |program: &Handle| !matches!(program.reference_count(), Ok(2..));
        let (over, going_on): (Vec<_>, Vec<_>) = open
            .into_iter()
            .partition(|(_, own)| own.kept.as_deref().is_some_and(is_unused));
        host::with_own_descriptors(|| {
            for (_, watched) in &going_on {
                inside(|| lock(&watched.watch).poll());
            }
            for (_, watched) in &over {
                inside(|| lock(&watched.watch).collect_or_warn(Look::Thorough));
            }
        });
        for (id, _watched) in over {
            lock(&STATE).watched.remove(&id);
        }
        pause = (started.elapsed() * 100).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
    }
}

/// Handlers that are set after this run before the collector's.
pub(crate) fn set_hooks() {
    static SET: Once = Once::new();
    SET.call_once(|| {
        remote_queue::install_hooks();
        host::at_exit(end);
        host::hold_over_fork!(Locks, lock_for_fork, reset_in_child);
    });
}

/// Stops our thread and takes a last look. It may run several times.
pub(crate) extern "C" fn end() {
    if IS_INSIDE.get() || !host::can_work_at_exit() {
        return;
    }
    let _ = catch_unwind(|| {
        let mut state = lock(&STATE);
        state.is_exiting = true;
        let thread = state.collector.take().inspect(|own| own.thread().unpark());
        drop(state);
        if let Some(thread) = thread.filter(|_| host::threads_can_start()) {
            let _ = thread.join();
        }
        let watched = Vec::from_iter(lock(&STATE).watched.values().cloned());
        for own in watched.iter().filter(|own| own.is_open) {
            inside(|| lock(&own.watch).collect_or_warn(Look::Thorough));
        }
    });
}

fn lock_for_fork() -> Option<Locks> {
    let gate = (!IS_INSIDE.get()).then(|| lock_unless_in_dlopen(&GATE))??;
    Some((gate, lock(&STATE)))
}

/// The thread stays with the parent, and only the parent reports on what it built.
fn reset_in_child((_gate, mut state): Locks) {
    std::mem::forget(state.collector.take());
    state.is_collecting = false;
    for watched in state.watched.values_mut() {
        let mut watch = lock(&watched.watch);
        std::mem::forget((watch.listener.take(), watched.kept.take()));
    }
}
